"""The folder that holds a trained model: JSON and safetensors, never pickles."""

import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from flax import traverse_util

from dialogue_core.errors import UserError
from dialogue_core.files import read_json, write_json

FORMAT = 1
IN_RUN = "model"
_MANIFEST = "model.json"
_WEIGHTS = "weights.safetensors"


def write(
    folder: Path,
    kind: str,
    settings: dict[str, Any],
    weights: Any,
    files: Mapping[str, Callable[[Path], None]] | None = None,
) -> None:
    """`files` has a writer for each other file. The folder appears whole or not at all."""
    partial = folder.with_name(f"{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    write_json(partial / _MANIFEST, {"format": FORMAT, "kind": kind, **settings})
    flat = traverse_util.flatten_dict(weights, sep="/")
    arrays = {name: np.ascontiguousarray(array) for name, array in flat.items()}
    safetensors.numpy.save_file(arrays, partial / _WEIGHTS)
    shutil.copymode(partial / _MANIFEST, partial / _WEIGHTS)  # safetensors ignores the umask
    for name, write_file in (files or {}).items():
        write_file(partial / name)
    partial.rename(folder)


def holds_model(model: str | Path) -> bool:
    return (_inside(model) / _MANIFEST).is_file()


def _inside(model: str | Path) -> Path:
    return Path(model, IN_RUN) if Path(model, IN_RUN).is_dir() else Path(model)


def read(model: str | Path, kind: str) -> tuple[Path, dict[str, Any], Any]:
    """The folder, settings and weights of a model folder or a finished run."""
    folder = _inside(model)
    if not holds_model(model):
        raise UserError(
            f"{model} is not a model folder or a finished run. "
            "To finish a run that stopped early, repeat its train command."
        )
    settings = read_json(folder / _MANIFEST)
    if settings.get("kind") != kind:
        raise UserError(f"{model} holds a model of kind {settings.get('kind')}, not {kind}")
    if settings["format"] > FORMAT:
        raise UserError(f"{model} has format {settings['format']}: upgrade dialogue-jax to open it")
    return folder, settings, traverse_util.unflatten_dict(read_arrays(folder / _WEIGHTS), sep="/")


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        return safetensors.numpy.load_file(path)
    except (OSError, safetensors.SafetensorError) as error:
        raise UserError(f"{path}: cannot read the weights ({error})") from error
