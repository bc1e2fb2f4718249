"""Orbax checkpoints of a training state."""

from pathlib import Path

import jax
import orbax.checkpoint as ocp

from launch.step import State

_KEPT = 2


class Checkpoints:
    def __init__(self, folder: Path):
        options = ocp.CheckpointManagerOptions(
            max_to_keep=_KEPT,
            cleanup_tmp_directories=True,
            # On a CPU, saving behind the next step would need a second copy of the state.
            enable_async_checkpointing=jax.default_backend() != "cpu",
        )
        self._manager = ocp.CheckpointManager(folder.resolve(), options=options)

    @property
    def latest(self) -> int:
        """The steps done at the last checkpoint; 0 if there is none."""
        return self._manager.latest_step() or 0

    def save(self, steps: int, state: State) -> None:
        self._manager.save(steps, args=ocp.args.StandardSave(state))

    def restore(self, target: State) -> State:
        """The last checkpoint, with the shapes and shardings of `target`."""
        return self._manager.restore(self.latest, args=ocp.args.StandardRestore(target))

    def close(self) -> None:
        self._manager.close()
