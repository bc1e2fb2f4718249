"""The public corpora, by name, through TFDS's download manager."""

import hashlib
import shutil
import tarfile
import zipfile
from pathlib import Path

import filelock
import tensorflow_datasets as tfds

from data_builders.building import quiet
from dialogue_core.errors import UserError

_SPLITS = ("train", "valid_freq", "valid_rare", "test_freq", "test_rare")
_TOPICAL_CHAT = (
    "https://raw.githubusercontent.com/alexa/Topical-Chat/7c939229cbcf6f55f6977b341a5a2f2fe982d53f"
)
_ENRICHED = "https://enriched-topical-chat.s3.amazonaws.com"
_ACTS = "https://github.com/NathanDuran/{}/archive/{}.zip"
_READING = {
    name: f"{_TOPICAL_CHAT}/{name}"
    for name in (
        "src/wiki/wiki.json",
        "src/entity_to_topic.json",
        *(f"reading_sets/pre-build/{split}.json" for split in _SPLITS),
    )
}

# For each corpus, the address of each of its files.
CORPORA = {
    "topical-chat": _READING
    | {f"conversations/{s}.json": f"{_TOPICAL_CHAT}/conversations/{s}.json" for s in _SPLITS},
    "enriched-topical-chat": _READING
    | {f"conversations/{s}.json": f"{_ENRICHED}/{s}.json" for s in _SPLITS},
    "swda": {
        "all.zip": _ACTS.format("Switchboard-Corpus", "2aec5da98f15808d578c83328b871907b9d31f05")
    },
    "mrda": {"all.zip": _ACTS.format("MRDA-Corpus", "58006b32d4e36ca518e365899924cd56035466a2")},
    "wikimovies": {"wikimovies.tar.gz": "http://parl.ai/downloads/wikimovies/wikimovies.tar.gz"},
}
SHA256 = {"wikimovies.tar.gz": "ed062b49922b602ebee6073f58951bf38c4772a8b53d46682f3ff80ed57de948"}


def fetch(name: str, cache: Path) -> Path:
    """The corpus's folder, which appears whole or not at all. It is downloaded once."""
    folder, partial = cache / name, cache / f"{name}.partial"
    cache.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(cache / f"{name}.lock"):
        if not folder.exists():
            shutil.rmtree(partial, ignore_errors=True)
            for relative, url in CORPORA[name].items():
                _place(url, partial / relative, cache / "files")
            partial.rename(folder)
    return folder


def _place(url: str, path: Path, download_dir: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with quiet():
            manager = tfds.download.DownloadManager(download_dir=download_dir)
            downloaded = Path(manager.download(url))
        digest = hashlib.sha256(downloaded.read_bytes()).hexdigest()
        if digest != SHA256.get(path.name, digest):
            shutil.rmtree(download_dir)  # or the next try would find the same file
            raise UserError(f"{url} is not the published file: its SHA-256 is {digest}")
        if path.name.endswith(".tar.gz"):
            with tarfile.open(downloaded) as tar:
                tar.extractall(path.parent, filter="data")  # which refuses to leave the folder
        elif path.suffix == ".zip":
            with zipfile.ZipFile(downloaded) as archive:
                archive.extractall(path.parent)  # which keeps every member inside the folder
        else:
            shutil.copyfile(downloaded, path)
    except (OSError, tfds.download.DownloadError, zipfile.BadZipFile, tarfile.TarError) as error:
        raise UserError(f"cannot download {url}: {error}") from error
