"""The one training loop."""

import contextlib
import dataclasses
import math
import statistics
import time
from typing import Any

import jax
import jax.numpy as jnp

from dialogue_core.errors import UserError
from dialogue_core.trainable import Params, Trainable
from launch import terminal
from launch.checkpoints import Checkpoints
from launch.mesh import make_mesh
from launch.run import Run
from launch.settings import Hardware
from launch.step import State, Stepper

_SECONDS_TO_TIME = 3


class Diverged(UserError):
    """Training met a value that is not finite."""


@dataclasses.dataclass(frozen=True)
class Stage:
    name: str
    learning_rate: float
    steps: int
    minutes: float | None = None
    """If given, it takes the place of `steps`."""
    warmup: float = 0.05
    """The share of the steps in which the rate climbs. It then falls in a line to 0."""

    def rate(self, step: int, steps: int) -> float:
        climb = max(1, round(self.warmup * steps))
        return self.learning_rate * min((step + 1) / climb, (steps - step) / (steps - climb + 1))


def train(run: Run, stage: Stage, part: Trainable, hardware: Hardware, seed: int) -> Params:
    """Trains a part, from its last checkpoint if it has one."""
    stepper = Stepper(part, make_mesh(hardware.mesh), hardware.microbatch, seed)
    with contextlib.closing(Checkpoints(run.folder / "checkpoints" / stage.name)) as checkpoints:
        if done := checkpoints.latest:
            state = checkpoints.restore(stepper.abstract_state())
            terminal.say(f"{stage.name}: resuming after step {done}")
        else:
            state = stepper.initial_state()
        if (steps := run.steps_of(stage.name)) is None:
            steps = stage.steps
            if stage.minutes is not None:
                state, seconds = _time_a_step(stepper, state)
                steps = max(1, round(60 * stage.minutes / seconds))
            run.record_steps(stage.name, steps)
        if done < steps:
            run.rewind(done)
            state = _Steps(run, stage, part, checkpoints, steps).take(stepper, state, hardware)
    run.steps_before_stage += steps
    # Off the mesh, so that the next stage or the model folder is free to place them.
    return jax.device_put(state.params, jax.local_devices()[0])


def _time_a_step(stepper: Stepper, state: State) -> tuple[State, float]:
    """Steps at a rate of 0, which changes no weight. The first is slow, and left out."""
    stepper.compile(state)
    times: list[float] = []
    while sum(times[1:]) < _SECONDS_TO_TIME:
        start = time.perf_counter()
        state, _ = jax.block_until_ready(stepper(state, len(times), 0.0))
        times.append(time.perf_counter() - start)
    return stepper.restart(state), statistics.median(times[1:])


@dataclasses.dataclass(frozen=True)
class _Steps:
    run: Run
    stage: Stage
    part: Trainable
    checkpoints: Checkpoints
    steps: int

    def take(self, stepper: Stepper, state: State, hardware: Hardware) -> State:
        done = self.checkpoints.latest
        extra = self._validate(state, "initial_valid") if done == 0 else {}
        saved_at = time.monotonic()
        pending: list[tuple[int, dict[str, Any]]] = []
        with terminal.progress(self.stage.name, done, self.steps) as show:
            for step in range(done, self.steps):
                state, metrics = stepper(state, step, self.stage.rate(step, self.steps))
                pending.append((step + 1, metrics | extra))
                extra = {}
                is_last = step + 1 == self.steps
                saving = is_last or time.monotonic() - saved_at >= 60 * hardware.checkpoint_minutes
                # Metrics are fetched a step late, so that the device never waits for the host.
                while len(pending) > (0 if saving else 1):
                    number, values = pending.pop(0)
                    show(number, self._log(number, values, state))
                if saving:
                    if not _is_finite(state):
                        raise self._diverged(step + 1, "the weights are")
                    self.checkpoints.save(step + 1, state)
                    saved_at = time.monotonic()
        return state

    def _log(self, number: int, metrics: dict[str, Any], state: State) -> str:
        values = {name: float(value) for name, value in jax.device_get(metrics).items()}
        for name in ("loss", "gradient_norm"):
            if not math.isfinite(values[name]):
                raise self._diverged(number, f"the {name.replace('_', ' ')} is")
        if number == self.steps:
            values |= self._validate(state, "valid")
        self.run.log(self.stage.name, number, self.part.unit, values)
        return f"loss {values['loss']:.3f}"

    def _validate(self, state: State, prefix: str) -> dict[str, float]:
        if self.part.validate is None:
            return {}
        scores = self.part.validate(jax.device_put(state.params, jax.local_devices()[0]))
        scores = {f"{prefix}_{name}": float(value) for name, value in scores.items()}
        terminal.say(f"{self.stage.name}: {terminal.figures(scores)}")
        return scores

    def _diverged(self, number: int, what: str) -> Diverged:
        latest = self.checkpoints.latest
        kept = f"The checkpoint of step {latest} is kept" if latest else "Nothing was saved yet"
        return Diverged(
            f"{what} not finite at step {number} of {self.stage.name}, so {self.run.folder} has "
            f"stopped. {kept}. A lower learning rate may help."
        )


@jax.jit
def _is_finite(state: State) -> jax.Array:
    return jnp.stack([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(state)]).all()
