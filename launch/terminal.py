"""Messages and progress. They go to stderr, which leaves stdout to results."""

import contextlib
import datetime
import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from rich import progress as bars
from rich.console import Console
from rich.table import Table
from rich.text import Text

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_SECONDS_BETWEEN_LINES = 20
_FILE_WIDTH = 1000  # so that a table in a log keeps a row on one line

_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def printable(text: str) -> str:
    """Users' text without the characters that would steer the terminal."""
    return _CONTROL.sub("\ufffd", text)


def say(message: str) -> None:
    _console.print(printable(message))


def figures(values: Mapping[str, Any]) -> str:
    return "  ".join(f"{name} {_cell(value)}" for name, value in values.items())


def print_table(rows: Sequence[Sequence[Any]]) -> None:
    """A result, so on stdout."""
    table = Table.grid(padding=(0, 2))
    for row in rows:
        table.add_row(*(Text(_cell(value), overflow="fold") for value in row))
    Console(width=None if sys.stdout.isatty() else _FILE_WIDTH).print(table)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    return "-" if value is None else printable(str(value))


@contextlib.contextmanager
def progress(name: str, done: int, total: int) -> Iterator[Callable[[int, str], None]]:
    """Yields `show(done, note)`: a bar in a terminal, and a line now and then elsewhere."""
    columns = (
        *bars.Progress.get_default_columns(),
        bars.TextColumn("{task.fields[note]}", markup=False),
    )
    bar = bars.Progress(*columns, console=_console, disable=not _console.is_terminal)
    task = bar.add_task(name, completed=done, total=total, note="")
    started = last_line = time.monotonic()
    done_before = done

    def show(done: int, note: str) -> None:
        nonlocal last_line
        bar.update(task, completed=done, note=note)
        due = done == total or time.monotonic() - last_line > _SECONDS_BETWEEN_LINES
        if due and not _console.is_terminal:
            left = (time.monotonic() - started) * (total - done) / max(done - done_before, 1)
            say(f"{name} {done}/{total}  {datetime.timedelta(seconds=round(left))} left  {note}")
            last_line = time.monotonic()

    with bar if _console.is_terminal else contextlib.nullcontext():
        yield show
