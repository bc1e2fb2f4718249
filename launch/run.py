"""A run's folder and its config."""

import contextlib
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from etils import epath
from flax import traverse_util

from dialogue_core import model_folder
from dialogue_core.errors import UserError
from dialogue_core.files import write_json
from dialogue_core.locations import location
from launch import terminal
from launch.cluster import on_leader
from launch.locks import locked
from launch.metrics_log import MetricsLog

FORMAT = 1
_LOCK, _CONFIG = ".lock", "config.json"


class Kind(NamedTuple):
    unit: str
    """What every line of metrics counts."""
    last_stage: str
    steps_setting: str = "steps"
    """The last stage's step count, which may grow."""


class Run:
    def __init__(self, folder: epath.Path, unit: str):
        self.folder = folder
        self.model = folder / model_folder.IN_RUN
        self.is_finished = model_folder.holds_model(self.model)
        self.metrics = MetricsLog(folder, unit)
        self.steps_before_stage = 0
        self._config: Any = read_config(folder)

    def steps_of(self, stage: str) -> int | None:
        return self._config["steps"].get(stage)

    def record_steps(self, stage: str, steps: int) -> None:
        self._config["steps"][stage] = steps
        on_leader(lambda: write_json(self.folder / _CONFIG, self._config))

    def finish(self, save_model: Callable[[epath.Path], None]) -> None:
        on_leader(lambda: save_model(self.model))


def read_config(folder: epath.Path) -> dict[str, Any] | None:
    """None if the folder is no run."""
    if not (folder / _CONFIG).is_file():
        return None
    try:
        config = json.loads((folder / _CONFIG).read_bytes())
    except ValueError:
        return None
    if not (isinstance(config, dict) and {"format", "settings", "steps"} <= config.keys()):
        return None
    if config["format"] > FORMAT:
        raise UserError(f"{folder} has format {config['format']}: upgrade dialogue-jax to open it")
    return config


def check_folder(path: Path) -> None:
    """Refuses a folder that holds anything but a run."""
    folder = location(path)
    if not folder.exists():
        return
    own = {_LOCK, f"{_CONFIG}.partial"}
    if not (folder.is_dir() and (read_config(folder) or {p.name for p in folder.iterdir()} <= own)):
        raise UserError(f"{folder} exists and is not a run; choose a new or empty folder for --out")


@contextlib.contextmanager
def open_run(path: Path, settings: dict[str, Any], kind: Kind, wait: bool = False) -> Iterator[Run]:
    """Starts or resumes a run. `settings` is all that shapes its result."""
    folder = location(path)
    with contextlib.ExitStack() as stack:

        def claim() -> None:
            check_folder(path)
            stack.enter_context(
                locked(folder / _LOCK, f"another process is training {folder}", wait)
            )
            _write_config(folder, json.loads(json.dumps(settings)), kind)

        on_leader(claim)
        run = Run(folder, kind.unit)
        stack.callback(run.metrics.close)
        yield run
    terminal.say(f"The run is finished. Its model is in {run.model}")


def _write_config(folder: epath.Path, settings: dict[str, Any], kind: Kind) -> None:
    stored = read_config(folder) or {"settings": settings, "steps": {}}
    old, new = (traverse_util.flatten_dict(s, sep=".") for s in (stored["settings"], settings))
    changed = [name for name in old | new if old.get(name) != new.get(name)]
    steps, planned = new.get(kind.steps_setting), stored["steps"].get(kind.last_stage, 0)
    if kind.steps_setting in changed and steps and steps >= planned:
        changed = [name for name in changed if name not in (kind.steps_setting, "minutes")]
    if changed:
        changes = (f"{name} was {old.get(name)}, and is now {new.get(name)}" for name in changed)
        raise UserError(
            f"{folder} was started with other settings: {'; '.join(changes)}. "
            "Repeat the first command to resume it, or choose another --out."
        )
    if planned and steps and steps > planned:
        model_folder.set_aside(folder / model_folder.IN_RUN, f"model-{planned}")
        stored["steps"][kind.last_stage] = steps
    write_json(folder / _CONFIG, {"format": FORMAT, "settings": settings, "steps": stored["steps"]})
