"""A run's `metrics.jsonl` and TensorBoard events. Steps are numbered from 1 through all stages."""

import json
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from etils import epath

from dialogue_core.locations import copy_folder, is_remote
from launch.cluster import is_leader

NAME = "metrics.jsonl"


def read_metrics(run: epath.Path) -> list[dict[str, Any]]:
    # What follows the last line break is empty, or a line that a kill cut short.
    lines = (run / NAME).read_text().split("\n")[:-1] if (run / NAME).exists() else []
    return list(map(json.loads, lines))


def best_step(lines: list[dict[str, Any]], stage: str) -> int | None:
    """The stage's own step with the lowest validation perplexity."""
    own = [line for line in lines if line["stage"] == stage]
    scored = [(line["valid_ppl"], n) for n, line in enumerate(own, 1) if "valid_ppl" in line]
    return min(scored)[1] if scored else None


class MetricsLog:
    def __init__(self, run: epath.Path, unit: str):
        self.lines = read_metrics(run)
        self._run, self._unit = run, unit
        # A bucket can't append, so its files are written here, and copied with each checkpoint.
        self._scratch = tempfile.TemporaryDirectory() if is_remote(run) else None
        self._folder = Path(self._scratch.name if self._scratch else run)
        self._started = time.monotonic()
        self._counts: dict[str, int] = {}
        self._events: Any = None

    def rewind(self, steps: int) -> None:
        """Goes on after this step. Later lines will be written again."""
        del self.lines[steps:]
        last = self.lines[-1] if self.lines else {self._unit: 0, "seconds": 0.0}
        is_first = not self._counts  # of the stages that this process trains
        self._counts = {k: v for k, v in last.items() if isinstance(v, int) and k != "step"}
        if is_first:
            self._started -= last["seconds"]
        if is_first and is_leader():
            from tensorboardX import SummaryWriter

            self._write_all()
            self._events = SummaryWriter(str(self._folder / "tensorboard"), purge_step=steps + 1)

    def adopt(self, lines: list[dict[str, Any]]) -> None:
        """For a run that was trained together with others."""
        self.lines = lines
        if is_leader():
            self._write_all()

    def _write_all(self) -> None:
        partial = self._folder / f"{NAME}.partial"
        partial.write_text("".join(json.dumps(line) + "\n" for line in self.lines), "utf-8")
        partial.replace(self._folder / NAME)

    def add(self, step: int, stage: str, unit: str, values: dict[str, Any]) -> None:
        """`values[unit]` becomes a running count. Runs that train together have lists."""
        self._counts[unit] = self._counts.get(unit, 0) + round(np.max(values[unit]))
        seconds = round(time.monotonic() - self._started, 3)
        self.lines.append(
            {"step": step, "stage": stage, "seconds": seconds} | values | self._counts
        )
        if is_leader():
            with (self._folder / NAME).open("a", encoding="utf-8", newline="\n") as file:
                file.write(json.dumps(self.lines[-1]) + "\n")
            for name, value in values.items():
                if name != unit and isinstance(value, float):
                    self._events.add_scalar(f"{stage}/{name}", value, step)

    def publish(self) -> None:
        if self._events:
            self._events.flush()
        if self._scratch:
            copy_folder(self._folder, self._run)

    def close(self) -> None:
        if self._events:
            self._events.close()
            self._events = None
        self.publish()
