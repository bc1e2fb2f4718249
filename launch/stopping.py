"""Signals that ask a run to save and stop, and the step at which all hosts do."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from dialogue_core.errors import Stopped
from launch.mesh import place, replicated

_SIGNALS = ("SIGINT", "SIGTERM", "SIGUSR1", "SIGUSR2")


class Votes:
    """Any host can ask for a save or a stop."""

    def __init__(self, mesh: Mesh):
        self.signal = 0
        self._sharding = NamedSharding(mesh, PartitionSpec(mesh.axis_names))
        self._count = jax.jit(lambda votes: votes.max(0), out_shardings=replicated(mesh))
        self._last: Any = 0, 0

    def agree(self, wants_save: bool) -> tuple[bool, int]:
        """Whether to save, and the signal to stop for. Every host calls it after the same step."""
        if jax.process_count() == 1:
            return wants_save, self.signal
        # The count is read a step late, so that no device waits for it.
        save, number = map(int, np.asarray(self._last))
        votes = np.tile([wants_save and not save, self.signal], (self._sharding.num_devices, 1))
        self._last = self._count(place(votes.astype(np.int32), self._sharding))
        return bool(save), number

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        def note(number: int, frame: Any) -> None:
            if number == self.signal == signal.SIGINT:  # a second Ctrl-C doesn't wait
                raise KeyboardInterrupt
            self.signal = number

        names = _SIGNALS if threading.current_thread() is threading.main_thread() else ()
        numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
        before = {number: signal.signal(number, note) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler or signal.SIG_DFL)
        if self.signal and jax.process_count() == 1:  # it came during the last save
            raise Stopped(self.signal, "Repeat the command to go on.")
