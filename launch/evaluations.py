"""Scores are kept beside their model, for `djax report`."""

import json
from pathlib import Path
from typing import Any

from etils import epath

from dialogue_core.files import write_json
from dialogue_core.locations import location
from launch import terminal
from launch.checkpoints import is_checkpoint
from launch.cluster import is_leader


def evaluations_of(model: Path) -> epath.Path:
    path = location(model)
    return (path.parents[2] if is_checkpoint(path) else path) / "evaluations"


def keep_scores(folder: epath.Path, name: str, rows: list[dict[str, Any]]) -> None:
    if not is_leader():
        return
    try:
        folder.mkdir(parents=True, exist_ok=True)
        write_json(folder / f"{name}.json", rows, indent=None)
    except OSError as error:  # a model that is shared may be read-only
        terminal.say(f"The scores are not kept for reports: {error}")


def kept_scores(model: Path) -> list[dict[str, Any]]:
    files = sorted(evaluations_of(model).glob("*.json"))
    return [row for path in files for row in json.loads(path.read_bytes())]
