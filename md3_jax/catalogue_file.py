"""A user's catalogue: which columns hold what, and the values in a cell."""

import ast
import contextlib
import datetime
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from dialogue_core.errors import UserError
from dialogue_core.files import expect, field, located
from md3_jax.catalogue import Document, Facts, spelled_out
from md3_jax.settings import Columns
from md3_jax.tables import Records, read_table

_NAMES = ("name", "title")
_TEXTS = ("text", "doc", "description", "summary", "abstract", "overview", "plot", "content")
_GUESS_MOVIE = ("kb", "kb_full")
_NO_VALUE = {"", "-", "n/a", "#n/a", "nan", "null"}
_ADDRESS = re.compile(r"://|^www\.|\.(png|jpe?g|gif|svg|webp|pdf)$", re.IGNORECASE)
_STRONG_SEPARATOR = re.compile(r"[;|\n]")
# Not the comma of 927,839 or of "Nike, Inc."
_COMMA = re.compile(r",(?!\d{3}\b| *(?:Jr|Sr|I{2,3}|Inc|Ltd|LLC|Co)\b)")
_MOST_ATTRIBUTES = 64


class Catalogue(NamedTuple):
    documents: list[Document]
    left_out: tuple[str, ...] = ()
    """Columns that nobody could be asked about."""


def read_catalogue(path: Path, columns: Columns = Columns()) -> Catalogue:
    names = (columns.name,) if columns.name else _NAMES
    texts = (columns.text,) if columns.text else _TEXTS
    records, documents = _read(path, names, texts)
    known, listed = _facts(records)
    found = sorted({attribute for facts in known for attribute in facts})
    chosen = list(map(plain, columns.attributes))
    if missing := [name for name in chosen if name not in found]:
        raise UserError(f"{path}: has no values for {missing[0]} (found: {', '.join(found)})")
    spelled = [
        spelled_out(facts, document.text) if given is None else given
        for document, facts, given in zip(documents, known, listed, strict=True)
    ]
    chosen = chosen or [name for name in found if _can_be_asked(name, known, spelled)]
    if len(chosen) > _MOST_ATTRIBUTES:
        raise UserError(f"{path}: choose up to {_MOST_ATTRIBUTES} columns with --attributes")
    return Catalogue(
        [
            Document(d.name, d.text, *({a: f[a] for a in sorted(chosen) if a in f} for f in facts))
            for d, *facts in zip(documents, spelled, known, strict=True)
        ],
        tuple(name for name in found if name not in chosen),
    )


def read_texts(path: Path, columns: Columns) -> list[Document]:
    """Names and texts alone. They may stand in `columns`, or under the usual headers."""
    names, texts = filter(None, (columns.name, *_NAMES)), filter(None, (columns.text, *_TEXTS))
    return _read(path, tuple(names), tuple(texts))[1]


def plain(header: str) -> str:
    """A header whatever its case and spacing."""
    return "_".join(re.split(r"[\s_]+", unicodedata.normalize("NFC", header).strip().casefold()))


def _read(path: Path, names: Sequence[str], texts: Sequence[str]) -> tuple[Records, list[Document]]:
    """The records without their names and texts, and those as documents."""

    def first(wanted: Sequence[str], headers: Iterable[str]) -> str | None:
        present = set(map(plain, headers))
        return next((name for name in map(plain, wanted) if name in present), None)

    table = read_table(path, lambda row: bool(first(names, row) and first(texts, row)))
    if not table:
        raise UserError(f"{path}: holds no documents")
    plain_names = {key: plain(key) for key in {key: 0 for _, record in table for key in record}}
    name, text = first(names, plain_names), first(texts, plain_names)
    if name is None or text is None:
        what, wanted = ("name", names) if name is None else ("text", texts)
        raise UserError(
            f"{path}: has no column called {' or '.join(wanted)} (found: "
            f"{', '.join(plain_names):.300}). Training takes another with --{what}-column"
        )
    records = [(place, {plain_names[k]: v for k, v in record.items()}) for place, record in table]
    documents = []
    for place, record in records:
        with located(place):
            if text not in record:
                raise UserError(f'"{text}" is missing')
            called, says = _text(record.get(name), name), _text(record.pop(text), text)
            record.pop(name, None)
            documents.append(Document(called, says))
            if not documents[-1].name:
                raise UserError(f'"{name}" is blank')
    return records, documents


def _facts(records: Records) -> tuple[list[Facts], list[Facts | None]]:
    """Each record's values, and those that it says its text spells out."""
    # A column that has semicolons or bars between values keeps its commas.
    keeps_commas = {
        name
        for _, record in records
        for name, cell in record.items()
        if isinstance(cell, str) and _STRONG_SEPARATOR.search(cell.strip())
    }
    known: list[Facts] = []
    spelled: list[Facts | None] = []
    for place, record in records:
        with located(place):
            if any(record.get(name) is not None for name in _GUESS_MOVIE):
                kb, full = (_values_of(field(record, name, dict, {})) for name in _GUESS_MOVIE)
                known.append(
                    {a: tuple(dict.fromkeys(full.get(a, ()) + kb.get(a, ()))) for a in full | kb}
                )
                spelled.append(None if record.get("kb") is None else kb)
            else:
                cells = {
                    name: _split(cell, _STRONG_SEPARATOR if name in keeps_commas else _COMMA)
                    for name, cell in record.items()
                }
                known.append(_values_of(cells))
                spelled.append(None)
    return known, spelled


def _split(cell: Any, separator: re.Pattern[str]) -> Any:
    if not isinstance(cell, str):
        return cell
    if cell.lstrip().startswith("["):  # as pandas writes a list
        with contextlib.suppress(ValueError, SyntaxError, MemoryError, RecursionError, TypeError):
            return ast.literal_eval(cell.strip())
    return separator.split(cell)


def _values_of(cells: dict[str, Any]) -> Facts:
    facts = {}
    for attribute, cell in cells.items():
        texts = (_text(value, attribute) for value in (cell if isinstance(cell, list) else [cell]))
        values = (_whole_number(text) for text in texts if text.casefold() not in _NO_VALUE)
        if distinct := tuple(dict.fromkeys(values)):
            facts[plain(attribute)] = distinct
    return facts


def _whole_number(text: str) -> str:
    """Without what spreadsheets add: 1994.0, 12,000, 12 000, 1.2E+04."""
    digits = unicodedata.normalize("NFKC", text)
    if re.fullmatch(r"\d(\.\d+)?[eE]\+?\d\d", digits):
        return f"{float(digits):.15g}"
    whole = re.fullmatch(r"(\d+|[1-9]\d{0,2}(?:[, ]\d{3})+)(\.0{1,2})?", digits)
    return re.sub("[, ]", "", whole[1]) if whole else text


def _text(cell: Any, column: str) -> str:
    if isinstance(cell, list | dict):
        raise UserError(f'"{column}" must hold texts or numbers, not {cell!r:.60}')
    if cell is None or cell != cell:  # pandas writes an empty cell as NaN
        return ""
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        cell = cell.date()
    return unicodedata.normalize("NFC", " ".join(expect(str(cell), str, f'"{column}"').split()))


def _can_be_asked(attribute: str, known: list[Facts], spelled: list[Facts]) -> bool:
    """Not addresses, nor identifiers: values that hardly repeat, and that the texts lack."""
    values = [value for facts in known for value in facts.get(attribute, ())]
    in_texts = sum(len(facts.get(attribute, ())) for facts in spelled)
    is_identifier = len(set(values)) > 0.9 * len(values) and in_texts < 0.05 * len(values)
    return not is_identifier and sum(bool(_ADDRESS.search(v)) for v in values) < len(values) / 2
