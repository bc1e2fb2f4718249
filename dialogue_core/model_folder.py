"""The folder that holds a trained model: JSON and safetensors, never pickles."""

import atexit
import contextlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from etils import epath
from flax import traverse_util

from dialogue_core.errors import UserError
from dialogue_core.files import read_json, write_json
from dialogue_core.locations import copy_folder, is_remote, location

Folder = str | os.PathLike[str]

FORMAT = 1
IN_RUN = "model"
_MANIFEST = "model.json"
_WEIGHTS = "weights.safetensors"


def write(
    folder: Folder,
    kind: str,
    settings: dict[str, Any],
    weights: Any,
    files: Mapping[str, Callable[[Path], None]] | None = None,
) -> None:
    """`files` has a writer for each other file."""
    with whole(folder) as partial:
        write_json(partial / _MANIFEST, {"format": FORMAT, "kind": kind, **settings})
        write_arrays(partial / _WEIGHTS, traverse_util.flatten_dict(weights, sep="/"))
        for name, write_file in (files or {}).items():
            write_file(partial / name)


@contextlib.contextmanager
def whole(folder: Folder) -> Iterator[Path]:
    """A local folder to fill. What it holds then appears as `folder`, whole or not at all."""
    parent = None if is_remote(folder) else Path(folder).parent
    if parent:
        parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(".partial", f".{Path(folder).name}-", parent) as scratch:
        (partial := Path(scratch, "folder")).mkdir()
        yield partial
        if parent:
            partial.rename(folder)
        else:  # a bucket can't rename, but a model without its manifest is no model
            copy_folder(partial, location(folder), last=_MANIFEST)


def set_aside(folder: epath.Path, name: str) -> None:
    if folder.exists():
        folder.rename(folder.with_name(name))


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    path.touch()
    mode = path.stat().st_mode  # safetensors ignores the umask
    try:
        safetensors.numpy.save_file(
            {name: np.ascontiguousarray(array) for name, array in arrays.items()},
            path,
            {"format": "pt"},
        )
    except safetensors.SafetensorError as error:
        raise UserError(f"{path}: cannot write the weights ({error})") from error
    path.chmod(mode)


def holds_model(model: Folder) -> bool:
    return (_inside(model) / _MANIFEST).is_file()


def kind_of(model: Folder) -> str:
    if not holds_model(model):
        raise UserError(
            f"{model} is not a model folder or a finished run. "
            "To finish a run that stopped early, repeat its train command."
        )
    try:
        return json.loads((_inside(model) / _MANIFEST).read_bytes())["kind"]
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{model}: its {_MANIFEST} is damaged, or not one of ours") from error


def _inside(model: Folder) -> epath.Path:
    folder = location(model)
    return folder / IN_RUN if (folder / IN_RUN).is_dir() else folder


def _local_copy(folder: epath.Path) -> Path:
    if not is_remote(folder):
        return Path(folder)
    copy = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, copy, ignore_errors=True)
    copy_folder(folder, copy)
    return copy


def read(model: Folder, kind: str) -> tuple[Path, dict[str, Any], Any]:
    """The local folder, settings and weights of a model folder or a finished run."""
    if (found := kind_of(model)) != kind:
        raise UserError(f"{model} holds a model of kind {found}, not {kind}")
    folder = _local_copy(_inside(model))
    settings = read_json(folder / _MANIFEST)
    if settings["format"] > FORMAT:
        raise UserError(f"{model} has format {settings['format']}: upgrade dialogue-jax to open it")
    return folder, settings, traverse_util.unflatten_dict(read_arrays(folder / _WEIGHTS), sep="/")


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        return safetensors.numpy.load_file(path)
    except (OSError, safetensors.SafetensorError) as error:
        raise UserError(f"{path}: cannot read the weights ({error})") from error
