"""The one training loop."""

import contextlib
import dataclasses
import functools
import statistics
import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from dialogue_core.errors import Stopped, UserError
from dialogue_core.trainable import Params, Trainable
from launch import checkpoints as saved
from launch import terminal
from launch.cluster import leaders
from launch.mesh import gather, make_mesh, spread_over
from launch.metrics_log import best_step
from launch.run import Run
from launch.settings import Hardware
from launch.step import Metrics, Seeds, State, Stepper
from launch.stopping import Votes
from launch.throughput import matmul_rate, throughput

_SECONDS_TO_TIME = 3


class Diverged(UserError):
    """Training met a value that is not finite."""


@dataclasses.dataclass(frozen=True)
class Stage:
    name: str
    learning_rate: float | np.ndarray
    """One for each seed, where several runs train together."""
    steps: int
    minutes: float | None = None
    """If given, it takes the place of `steps`."""
    warmup: float = 0.05
    """The share of the steps in which the rate climbs. It then falls in a line to 0."""

    def rate(self, step: int, steps: int) -> float | np.ndarray:
        climb = max(1, round(self.warmup * steps))
        return self.learning_rate * min((step + 1) / climb, (steps - step) / (steps - climb + 1))


def train(run: Run, stage: Stage, part: Trainable, hardware: Hardware, seed: Seeds) -> Params:
    """Trains a part, from its last good checkpoint if it has one. The weights come as NumPy."""
    stepper = Stepper(part, make_mesh(hardware.mesh), hardware.microbatch, seed)
    checkpoints = saved.Checkpoints(
        run.folder / saved.FOLDER / stage.name,
        hardware.keep_checkpoints,
        lambda: best_step(run.metrics.lines, stage.name),
    )
    with contextlib.closing(checkpoints):
        state = checkpoints.restore(stepper.abstract_state) or stepper.initial_state()
        if (steps := run.steps_of(stage.name)) is None:
            steps = stage.steps
            if stage.minutes is not None:
                state, seconds = _time_a_step(stepper, state)
                steps = max(1, round(60 * stage.minutes / seconds))
            run.record_steps(stage.name, steps)
        if (done := checkpoints.latest) < steps:
            if done:
                terminal.say(f"{stage.name}: resuming after step {done}")
            run.metrics.rewind(run.steps_before_stage + done)
            state = _Steps(run, stage, stepper, checkpoints, hardware, steps).take(state)
    run.steps_before_stage += steps
    return gather(state.params)


def _time_a_step(stepper: Stepper, state: State) -> tuple[State, float]:
    """Steps at a rate of 0, which changes no weight. The first compiles, and is left out."""
    times: list[float] = []
    while sum(times[1:]) < _SECONDS_TO_TIME:
        start = time.perf_counter()
        state, _ = jax.block_until_ready(stepper(state, len(times), [0.0]))
        times.append(leaders(time.perf_counter() - start))
    return stepper.restart(state), statistics.median(times[1:])


@dataclasses.dataclass
class _Steps:
    run: Run
    stage: Stage
    stepper: Stepper
    checkpoints: saved.Checkpoints
    hardware: Hardware
    steps: int
    logged_at: float = 0

    def take(self, state: State) -> State:
        done, votes = self.checkpoints.latest, Votes(self.stepper.mesh)
        first_scores = self._validate(state, "initial_valid") if done == 0 else {}
        if self.stepper.part.counts_flops:
            matmul_rate()  # measured now, while the devices are idle
        saved_at = self.logged_at = time.monotonic()
        pending = []
        with votes.listening(), terminal.progress(self.stage.name, done, self.steps) as show:
            while done < self.steps:
                every = self.hardware.validate_every or self.steps
                milestone = min((done // every + 1) * every, self.steps)
                start, done = done, min(done + self.stepper.part.steps_at_once, milestone)
                rates = [self.stage.rate(step, self.steps) for step in range(start, done)]
                state, metrics = self.stepper(state, start, rates)
                pending.append(functools.partial(self._log, start, done, metrics, first_scores))
                first_scores = {}
                is_due = time.monotonic() - saved_at >= 60 * self.hardware.checkpoint_minutes
                is_due, signal = votes.agree(is_due)
                saving = is_due or signal or done == milestone
                # Metrics are fetched a call late, so that the devices never wait for the host.
                while len(pending) > (0 if saving else 1):
                    log = pending.pop(0)
                    show(*log(state if done == milestone and not pending else None))
                if saving:
                    self._save(done, state)
                    saved_at = self.logged_at = time.monotonic()
                if signal:
                    self.checkpoints.wait()
                    where = f"{self.run.folder} is saved at step {done} of {self.stage.name}"
                    raise Stopped(signal, f"{where}. Repeat the command to resume.")
            self.checkpoints.wait()
        return state

    def _save(self, done: int, state: State) -> None:
        if not _is_finite(state):
            raise self._diverged(done, "the weights are")
        self.run.metrics.publish()
        self.checkpoints.save(done, state)

    def _log(
        self,
        start: int,
        end: int,
        metrics: Metrics,
        scores: dict[str, float],
        validated: State | None,
    ) -> tuple[int, str]:
        columns = {name: column.tolist() for name, column in gather(metrics).items()}
        seconds, self.logged_at = time.monotonic() - self.logged_at, time.monotonic()
        for n, step in enumerate(range(start + 1, end + 1)):
            values: dict[str, Any] = {name: column[n] for name, column in columns.items()}
            for name in ("loss", "gradient_norm"):
                if not np.isfinite(values[name]).all():
                    raise self._diverged(step, f"the {name.replace('_', ' ')} is")
            values |= throughput(values, seconds / (end - start), self.stepper.mesh.size)
            values |= scores if n == 0 else {}
            if step == end and validated:
                values |= self._validate(validated, "valid")
            number = self.run.steps_before_stage + step
            self.run.metrics.add(number, self.stage.name, self.stepper.part.unit, values)
        shown = "reward" if "reward" in values else "loss"
        return end, f"{shown} {np.mean(values[shown]):.3f}"

    def _validate(self, state: State, prefix: str) -> dict[str, float]:
        if self.stepper.part.validate is None:
            return {}
        with spread_over(self.stepper.mesh):
            scores = self.stepper.part.validate(state.params)
        scores = {f"{prefix}_{name}": float(value) for name, value in scores.items()}
        terminal.say(f"{self.stage.name}: {terminal.figures(scores)}")
        return scores

    def _diverged(self, number: int, what: str) -> Diverged:
        self.checkpoints.wait()
        latest = self.checkpoints.latest
        kept = f"The checkpoint of step {latest} is kept" if latest else "Nothing was saved yet"
        return Diverged(
            f"{what} not finite at step {number} of {self.stage.name}, so {self.run.folder} has "
            f"stopped. {kept}. A lower learning rate may help."
        )


@jax.jit
def _is_finite(state: State) -> jax.Array:
    return jnp.stack([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(state)]).all()
