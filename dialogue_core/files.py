"""Reading users' files, with errors that name the file, the record and the cause."""

import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ruamel.yaml

from dialogue_core.errors import UserError

if TYPE_CHECKING:
    from etils import epath

_LARGEST_FILE = 2 << 30
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")
_JSON_NAMES: dict[type, str] = {str: "text", list: "a list", dict: "an object"}


def check_size(path: Path) -> None:
    if path.stat().st_size > _LARGEST_FILE:
        raise UserError(f"{path}: larger than the limit of {_LARGEST_FILE >> 30} GB; split it")


def read_text(path: Path) -> str:
    try:
        check_size(path)
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise UserError(f"{path}: not UTF-8 text (byte {error.start}); save it as UTF-8") from error


def read_json(path: Path) -> Any:
    return _parse(read_text(path), path, first_line=1)


def read_yaml(path: Path) -> Any:
    """YAML 1.2, in which 1e-4 is a number and "no" a word. JSON is a part of it."""
    try:
        return ruamel.yaml.YAML(typ="safe", pure=True).load(read_text(path))
    except (ruamel.yaml.YAMLError, RecursionError) as error:
        raise UserError(f"{path}: not valid YAML: {' '.join(str(error).split()):.300}") from error


def read_records(path: Path) -> list[tuple[str, Any]]:
    """The records of a JSON list or of JSON Lines, each after its place in the file."""
    text = read_text(path)
    if text.lstrip().startswith("["):
        return [
            (f"{path}, record {n}", record) for n, record in enumerate(_parse(text, path, 1), 1)
        ]
    # Not splitlines(): JSON strings may hold U+2028 as it is.
    lines = enumerate(text.split("\n"), 1)
    return [(f"{path}, line {n}", _parse(line, path, n)) for n, line in lines if line.strip()]


def _parse(text: str, path: Path, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise UserError(f"{path}, line {line}: not valid JSON ({error.msg})") from error
    except RecursionError as error:
        raise UserError(f"{path}, line {first_line}: nested hundreds of levels deep") from error
    except ValueError as error:  # a number with thousands of digits
        raise UserError(f"{path}, line {first_line}: {error}") from error


def write_json(path: "Path | epath.Path", value: Any, indent: int | None = 2) -> None:
    """Writes atomically, so that a killed process leaves the old file or the new one."""
    partial = path.with_name(f"{path.name}.partial")
    partial.write_text(json.dumps(value, indent=indent) + "\n", encoding="utf-8")
    partial.replace(path)  # type: ignore[arg-type]


@contextlib.contextmanager
def located(place: str | Path) -> Iterator[None]:
    """Puts `place` before the message of a user error."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{place}: {error}") from error


def expect(value: Any, kind: type, what: str) -> Any:
    """`value`, if it is of the JSON type `kind`."""
    if not isinstance(value, kind):
        raise UserError(f"{what} must be {_JSON_NAMES[kind]}, not {value!r:.60}")
    if isinstance(value, str) and not value.isascii() and _HALF_CHARACTER.search(value):
        raise UserError(f"{what} holds half a character, as a cut emoji leaves: {value!a:.60}")
    return value


def field(record: Any, name: str, kind: type, default: Any = None) -> Any:
    """A typed field of a JSON object. Without a default it is required."""
    value = expect(record, dict, "the record").get(name)
    if value is None and default is None:
        found = ", ".join(key for key in record if record[key] is not None)
        raise UserError(f'"{name}" is missing (found: {found or "nothing"})')
    return default if value is None else expect(value, kind, f'"{name}"')


def expect_texts(values: Any, what: str) -> list[str]:
    values = list(values) if isinstance(values, tuple) else values
    return [expect(value, str, f"each item of {what}") for value in expect(values, list, what)]
