"""A run's folder: its config, its metrics, and the lock that keeps a second process out."""

import contextlib
import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
from flax import traverse_util

from dialogue_core import model_folder
from dialogue_core.errors import UserError
from dialogue_core.files import read_json, read_text, write_json
from launch import terminal

FORMAT = 1
_LOCK, _CONFIG = ".lock", "config.json"


class Run:
    """Steps are numbered from 1 through all stages of a run."""

    def __init__(self, folder: Path, settings: dict[str, Any], unit: str):
        self.folder = folder
        self.model = folder / model_folder.IN_RUN
        self.steps_before_stage = 0
        self._metrics = folder / "metrics.jsonl"
        self._unit = unit
        self._counts: dict[str, int] = {}
        self._started = time.monotonic()
        self._config: Any = {
            "format": FORMAT,
            "settings": json.loads(json.dumps(settings)),
            "steps": {},
        }
        if (folder / _CONFIG).exists():
            stored = read_json(folder / _CONFIG)
            self._refuse_changes(stored["settings"])
            self._config = stored
        else:
            write_json(folder / _CONFIG, self._config)

    def steps_of(self, stage: str) -> int | None:
        return self._config["steps"].get(stage)

    def record_steps(self, stage: str, steps: int) -> None:
        self._config["steps"][stage] = steps
        write_json(self.folder / _CONFIG, self._config)

    def rewind(self, stage_steps: int) -> None:
        """Goes on from this step of the stage. Later lines will be written again."""
        # What follows the last line break is empty, or a line that a kill cut short.
        lines = read_text(self._metrics).split("\n")[:-1] if self._metrics.exists() else []
        kept = lines[: self.steps_before_stage + stage_steps]
        with self._metrics.open("ab") as file:
            file.truncate(sum(len(line) + 1 for line in kept))
        last = json.loads(kept[-1]) if kept else {self._unit: 0, "seconds": 0.0}
        if not self._counts:  # the first stage that this process trains
            self._started -= last["seconds"]
        self._counts = {k: v for k, v in last.items() if isinstance(v, int) and k != "step"}

    def log(self, stage: str, stage_steps: int, unit: str, values: dict[str, float]) -> None:
        """One line for each step. `values[unit]` becomes a running count."""
        self._counts[unit] = self._counts.get(unit, 0) + round(values[unit])
        seconds = round(time.monotonic() - self._started, 3)
        line = {"step": self.steps_before_stage + stage_steps, "stage": stage, "seconds": seconds}
        with self._metrics.open("a", encoding="utf-8", newline="\n") as file:
            file.write(json.dumps(line | values | self._counts) + "\n")

    def _refuse_changes(self, stored: dict[str, Any]) -> None:
        old, new = (
            traverse_util.flatten_dict(s, sep=".") for s in (stored, self._config["settings"])
        )
        changes = [
            f"{name} was {old.get(name)}, and is now {new.get(name)}"
            for name in old | new
            if old.get(name) != new.get(name)
        ]
        if changes:
            raise UserError(
                f"{self.folder} was started with other settings: {'; '.join(changes)}. "
                "Repeat the first command to resume it, or choose another --out."
            )


def check_folder(folder: Path) -> None:
    """Refuses a folder that holds anything but a run."""
    if not folder.exists():
        return
    if folder.is_dir():
        if {path.name for path in folder.iterdir()} <= {_LOCK, f"{_CONFIG}.partial"}:
            return
        config = read_json(folder / _CONFIG) if (folder / _CONFIG).is_file() else None
        if isinstance(config, dict) and {"format", "settings", "steps"} <= config.keys():
            return
    raise UserError(f"{folder} exists and is not a run; choose a new or empty folder for --out")


@contextlib.contextmanager
def open_run(folder: Path, settings: dict[str, Any], unit: str) -> Iterator[Run]:
    """Starts or resumes a run. `settings` is all that shapes its result."""
    check_folder(folder)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / _LOCK).acquire(blocking=False)
    except filelock.Timeout as error:
        raise UserError(f"another process is training {folder}") from error
    with lock:
        run = Run(folder, settings, unit)
        yield run
    terminal.say(f"The run is finished. Its model is in {run.model}")
