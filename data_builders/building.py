"""Builds a source into a TFDS data set once, and reads it back. TensorFlow is not needed."""

import contextlib
import hashlib
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import tensorflow_datasets as tfds

from dialogue_core.errors import UserError
from dialogue_core.files import check_size

_INFO = "dataset_info.json"


class SourceBuilder(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """A builder whose config is named by a hash of its input, so a changed source builds anew."""

    def __init__(self, *, source: Path, data_dir: Path, salt: str = ""):
        """`salt` stands for whatever else the data set depends on."""
        self.source = source
        digest = hashlib.sha256(salt.encode())
        for path in self.input_files():
            check_size(path)
            digest.update(hashlib.sha256(path.read_bytes()).digest())
        config = tfds.core.BuilderConfig(name=digest.hexdigest()[:16])
        super().__init__(data_dir=data_dir, config=config, file_format="array_record")

    def input_files(self) -> list[Path]:
        """Every file that the data set depends on."""
        raise NotImplementedError


class DataSet:
    """A built data set."""

    def __init__(self, folder: Path):
        self.folder = folder
        self._builder = tfds.builder_from_directory(folder)
        info = self._builder.info
        self.name: str = info.name
        self.identity: str = info.full_name
        self.splits: list[str] = sorted(info.splits)
        self.counts: dict[str, dict[str, int]] = dict(info.metadata or {})
        """For each split, what was built and what was missing."""

    def records(self, split: str) -> list[dict[str, Any]]:
        """In the order of the source. TFDS stores them shuffled."""
        if split not in self.splits:
            raise UserError(f"the data has no split {split!r}; it has {', '.join(self.splits)}")
        source = self._builder.as_data_source(split)
        return sorted(source.__getitems__(range(len(source))), key=lambda record: record["number"])


def open_data_set(
    builder_class: type[SourceBuilder], source: Path, data_dir: Path, **options: Any
) -> DataSet:
    """`source` if it is already built; otherwise what it builds to under `data_dir`."""
    if not source.exists():
        raise UserError(f"{source}: no such file or folder")
    if (folder := find_built(source, builder_class.name)) is not None:
        data = DataSet(folder)
        if data.name != builder_class.name:
            raise UserError(f"{source} holds {data.name}, where {builder_class.name} is needed")
        return data
    data_dir.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(data_dir / f"{builder_class.name}.lock"), quiet():
        builder = builder_class(source=source, data_dir=data_dir, **options)
        builder.download_and_prepare(
            download_config=tfds.download.DownloadConfig(try_download_gcs=False)
        )
    return DataSet(Path(builder.data_dir))


def find_built(source: Path, name: str) -> Path | None:
    patterns = (_INFO, f"{name}/*/[0-9]*/{_INFO}", f"*/*/[0-9]*/{_INFO}")
    for pattern in patterns:
        found = sorted(info.parent for info in source.glob(pattern))
        if len(found) > 1:
            raise UserError(
                f"{source} holds several data sets; name one: {', '.join(map(str, found))}"
            )
        if found:
            return found[0]
    return None


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """TFDS prints to stdout, which may be reserved for JSON, and warns of each unlisted config."""
    logger = logging.getLogger("absl")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with contextlib.redirect_stdout(None):
            tfds.disable_progress_bar()
            yield
    finally:
        logger.setLevel(level)


def items(sequence: dict[str, Any], *names: str) -> Iterator[tuple[Any, ...]]:
    """The items of a TFDS sequence, which comes as one array per field, with text as bytes."""
    columns = (
        [v.decode() if isinstance(v, bytes) else int(v) for v in sequence[name]] for name in names
    )
    return zip(*columns, strict=True)
