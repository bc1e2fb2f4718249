"""Orbax checkpoints of a training state."""

import contextlib
import dataclasses
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import orbax.checkpoint as ocp
from etils import epath

from dialogue_core.errors import UserError
from dialogue_core.locations import is_remote
from dialogue_core.trainable import Params
from launch import terminal
from launch.cluster import on_leader
from launch.step import State

FOLDER = "checkpoints"


@dataclasses.dataclass
class _RecentAndBest:
    recent: int
    best: Callable[[], int | None]

    def should_preserve(self, checkpoints: Sequence[Any], *, context: Any) -> list[bool]:
        kept = {*sorted(info.step for info in checkpoints)[-self.recent :], self.best()}
        return [info.step in kept for info in checkpoints]


class Checkpoints:
    """A save goes on behind the next steps, and appears whole or not at all."""

    def __init__(self, folder: epath.Path, recent: int, best: Callable[[], int | None]):
        self._folder = folder if is_remote(folder) else folder.resolve()
        self._options = ocp.CheckpointManagerOptions(
            preservation_policy=_RecentAndBest(recent, best), cleanup_tmp_directories=True
        )
        self._manager = ocp.CheckpointManager(self._folder, options=self._options)
        self.latest = self._manager.latest_step() or 0
        """The steps done at the last checkpoint that is known to be whole; 0 if there is none."""
        self._saving = self.latest

    def save(self, steps: int, state: State) -> None:
        self.wait()
        with self._saves():
            self._saving = steps
            checksum = {"checksum": int(_checksum(state))}
            self._manager.save(steps, args=ocp.args.StandardSave(state), custom_metadata=checksum)

    def wait(self) -> None:
        with self._saves():
            self._manager.wait_until_finished()
        self.latest = self._saving

    def restore(self, target: State) -> State | None:
        """The last good checkpoint, with the shapes and shardings of `target`."""
        while self.latest:
            try:
                with _quiet():
                    state = self._manager.restore(
                        self.latest, args=ocp.args.StandardRestore(target)
                    )
                    stored: Any = self._manager.metadata(self.latest).custom_metadata
                if stored["checksum"] == int(_checksum(state)):
                    return state
                cause = "its checksum differs"
            except (MemoryError, jax.errors.JaxRuntimeError):
                raise
            except Exception as error:  # Orbax and TensorStore raise many kinds
                cause = _first_line(error)
            self._set_aside(cause)
        return None

    def _set_aside(self, cause: str) -> None:
        damaged = (
            self._folder.with_name(f"{self._folder.name}-damaged")
            / f"{self.latest}-{time.time():.0f}"
        )
        terminal.say(
            f"The checkpoint of step {self.latest} is damaged ({cause}). It moves to {damaged}, "
            "and the run goes on from before it."
        )
        self._manager.close()
        damaged.parent.mkdir(exist_ok=True)
        on_leader(lambda: (self._folder / str(self.latest)).rename(damaged))
        self._manager = ocp.CheckpointManager(self._folder, options=self._options)
        self.latest = self._saving = self._manager.latest_step() or 0

    def close(self) -> None:
        self.wait()
        self._manager.close()

    @contextlib.contextmanager
    def _saves(self) -> Iterator[None]:
        try:
            with _quiet():
                yield
        except (OSError, ValueError) as error:
            self._saving = self.latest
            kept = f"That of step {self.latest} is kept" if self.latest else "None was saved yet"
            raise UserError(
                f"cannot save a checkpoint in {self._folder}: {_first_line(error)}. {kept}. "
                "Make room, and repeat the command to resume."
            ) from error


def is_checkpoint(path: epath.Path) -> bool:
    """RUN/checkpoints/STAGE/STEP"""
    return path.name.isdigit() and path.parent.parent.name == FOLDER


def read_weights(checkpoint: epath.Path) -> Params:
    """As NumPy arrays, however they were sharded."""
    folder = (checkpoint if is_remote(checkpoint) else checkpoint.resolve()) / "default"
    try:
        with _quiet(), ocp.PyTreeCheckpointer() as reader:
            stored: Any = reader.metadata(folder).item_metadata
            wanted = {"params": stored.tree["params"]}
            as_numpy = jax.tree.map(lambda _: ocp.RestoreArgs(restore_type=np.ndarray), wanted)
            arguments = ocp.args.PyTreeRestore(wanted, as_numpy, partial_restore=True)
            return reader.restore(folder, args=arguments)["params"]
    except (OSError, ValueError, AttributeError) as error:
        raise UserError(f"cannot read the checkpoint {checkpoint}: {_first_line(error)}") from error


@jax.jit
def _checksum(state: State) -> jax.Array:
    """The same on any mesh, as sums of integers don't depend on their order."""
    bits = (jax.lax.bitcast_convert_type(leaf, jnp.uint32) for leaf in jax.tree.leaves(state))
    return jnp.stack([leaf.sum(dtype=jnp.uint32) for leaf in bits]).sum(dtype=jnp.uint32)


def _first_line(error: BaseException) -> str:
    """TensorStore adds its whole configuration in brackets."""
    return (str(error).strip() or type(error).__name__).splitlines()[0].split(" [")[0][-200:]


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Orbax logs a traceback for each error that it also raises."""
    logger = logging.getLogger("absl")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was_disabled
