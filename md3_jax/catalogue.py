"""Documents, their attributes, and the files that hold them."""

import dataclasses
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from dialogue_core.errors import UserError
from dialogue_core.files import field, located, read_records

Facts = dict[str, tuple[str, ...]]

_TEST_SHARE = 0.3
_VALIDATION_SHARE = 0.1  # of the 70%


@dataclasses.dataclass(frozen=True)
class Document:
    name: str
    text: str
    kb: Facts = dataclasses.field(default_factory=dict)
    """The values that the text spells out."""
    kb_full: Facts = dataclasses.field(default_factory=dict)
    """All values: what a user may know."""


class Parts(NamedTuple):
    """`train` and `validation` are the paper's 70%, `test` its 30%."""

    train: list[Document]
    validation: list[Document]
    test: list[Document]

    def everything(self) -> list[Document]:
        return [*self.train, *self.validation, *self.test]

    def unseen(self, documents: Sequence[Document]) -> list[Document]:
        """Those of `documents` that a model trained on these parts has never read."""
        seen = {document.text for document in (*self.train, *self.validation)}
        return [document for document in documents if document.text not in seen]


def split_catalogue(documents: Sequence[Document]) -> Parts:
    """Splits by a hash of the text, so order doesn't matter and equal texts stay together."""
    ordered = sorted(documents, key=lambda d: (hashlib.sha256(d.text.encode()).digest(), d.name))

    def cut(share: float) -> int:
        index = round(share * len(ordered))
        while 0 < index < len(ordered) and ordered[index].text == ordered[index - 1].text:
            index += 1
        return index

    test, held_out = cut(_TEST_SHARE), cut(_TEST_SHARE + _VALIDATION_SHARE * (1 - _TEST_SHARE))
    return Parts(ordered[held_out:], ordered[test:held_out], ordered[:test])


def attributes_of(documents: Sequence[Document]) -> tuple[str, ...]:
    return tuple(sorted({name for document in documents for name in document.kb_full}))


def read_catalogue(path: Path) -> list[Document]:
    """Reads a JSON list or JSON Lines of `{name, text or doc, kb, kb_full}`."""
    documents = []
    for place, record in read_records(path):
        with located(place):
            documents.append(parse_document(record))
    if not documents:
        raise UserError(f"{path}: holds no documents")
    return documents


def parse_document(record: Any) -> Document:
    if not (name := " ".join(field(record, "name", str).split())):
        raise UserError('"name" is blank')
    text = field(record, "doc" if "doc" in record else "text", str)
    kb, kb_full = _parse_facts(record, "kb"), _parse_facts(record, "kb_full")
    known = {a: tuple(dict.fromkeys(kb_full.get(a, ()) + kb.get(a, ()))) for a in kb_full | kb}
    return Document(name, " ".join(text.split()), known if record.get("kb") is None else kb, known)


def _parse_facts(record: Any, name: str) -> Facts:
    facts = {}
    for attribute, cell in field(record, name, dict, {}).items():
        values = cell if isinstance(cell, list) else [cell]
        texts = (_value_text(value, f"{name}.{attribute}") for value in values)
        if distinct := tuple(dict.fromkeys(filter(None, texts))):
            facts[attribute.strip()] = distinct
    return facts


def _value_text(value: Any, what: str) -> str:
    if isinstance(value, list | dict):
        raise UserError(f'"{what}" must hold texts or numbers, not {value!r:.60}')
    if value is None or value != value:  # pandas writes an empty cell as NaN
        return ""
    whole = isinstance(value, float) and value.is_integer()
    return " ".join(str(int(value) if whole else value).split())
