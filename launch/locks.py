"""Locks that a killed process never keeps."""

import contextlib
import threading
import time
import uuid
from collections.abc import Iterator

import filelock
from etils import epath

from dialogue_core.errors import UserError
from dialogue_core.locations import is_remote

_PATIENCE = 1.0  # seconds; a status command holds a lock for a moment
_RENEWAL = 15.0
_EXPIRY = 4  # renewals


class Busy(UserError):
    """Another process has the lock."""


@contextlib.contextmanager
def locked(path: epath.Path, refusal: str, wait: bool = False) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    if is_remote(path):
        with _lease(path, refusal, wait):
            yield
        return
    try:
        lock = filelock.FileLock(path).acquire(-1 if wait else _PATIENCE)
    except filelock.Timeout as error:
        raise Busy(refusal) from error
    with lock:
        yield


def is_locked(path: epath.Path) -> bool:
    if is_remote(path):
        return path.exists() and time.time() - path.stat().mtime < _EXPIRY * _RENEWAL
    try:
        with filelock.FileLock(path).acquire(blocking=False):
            return False
    except filelock.Timeout:
        return True


@contextlib.contextmanager
def _lease(path: epath.Path, refusal: str, wait: bool) -> Iterator[None]:
    """Buckets have no locks. The holder rewrites a file, and one that stops changing is free."""
    own, released = uuid.uuid4().hex, threading.Event()

    def read() -> str:
        return path.read_text() if path.exists() else ""

    while True:
        seen, deadline = read(), time.monotonic() + _EXPIRY * _RENEWAL
        while seen and read() == seen and time.monotonic() < deadline:
            time.sleep(_RENEWAL / 5)
        if read() in ("", seen):
            path.write_text(own)
            time.sleep(_RENEWAL / 5)  # of two that start together, the later writer wins
            if read() == own:
                break
        if not wait:
            raise Busy(refusal)

    def renew() -> None:
        while not released.wait(_RENEWAL):
            path.write_text(f"{own} {time.time()}")

    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield
    finally:
        released.set()
        renewer.join()
        path.unlink(missing_ok=True)
