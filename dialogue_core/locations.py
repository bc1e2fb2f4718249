"""Folders that may be on a disk or in a bucket, such as gs://bucket/run."""

import os
import re
from pathlib import Path

from etils import epath

_BUCKET = re.compile(r"^(gs|s3|az):/+")


def is_remote(path: str | os.PathLike[str]) -> bool:
    return _BUCKET.match(os.fspath(path)) is not None


def location(path: str | os.PathLike[str]) -> epath.Path:
    """It also mends the "gs:/" that pathlib makes of "gs://"."""
    return epath.Path(_BUCKET.sub(r"\1://", os.fspath(path)))


def copy_folder(source: Path | epath.Path, target: Path | epath.Path, last: str = "") -> None:
    """The file called `last` is copied last, so that it can stand for the whole."""
    target.mkdir(parents=True, exist_ok=True)
    for path in sorted(source.iterdir(), key=lambda path: path.name == last):
        if path.is_dir():
            copy_folder(path, target / path.name)
        else:
            location(path).copy(location(target / path.name), overwrite=True)
