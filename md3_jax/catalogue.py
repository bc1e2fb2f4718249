"""Documents, their attributes, and the split into parts."""

import dataclasses
import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from md3_jax.words import words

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

    @property
    def identity(self) -> str:
        return self.text or self.name


class Parts(NamedTuple):
    """`train` and `validation` are the paper's 70%, `test` its 30%."""

    train: list[Document]
    validation: list[Document]
    test: list[Document]

    def everything(self) -> list[Document]:
        return [*self.train, *self.validation, *self.test]

    def unseen(self, documents: Sequence[Document]) -> list[Document]:
        """Those of `documents` that a model trained on these parts has never read."""
        seen = {document.identity for document in (*self.train, *self.validation)}
        return [document for document in documents if document.identity not in seen]


def split_catalogue(documents: Sequence[Document]) -> Parts:
    """Splits by a hash of the text, so order doesn't matter and equal texts stay together."""
    ordered = sorted(
        documents, key=lambda d: (hashlib.sha256(d.identity.encode()).digest(), d.name)
    )

    def cut(share: float) -> int:
        index = round(share * len(ordered))
        while 0 < index < len(ordered) and ordered[index].identity == ordered[index - 1].identity:
            index += 1
        return index

    test, held_out = cut(_TEST_SHARE), cut(_TEST_SHARE + _VALIDATION_SHARE * (1 - _TEST_SHARE))
    return Parts(ordered[held_out:], ordered[test:held_out], ordered[:test])


def attributes_of(documents: Sequence[Document]) -> tuple[str, ...]:
    return tuple(sorted({name for document in documents for name in document.kb_full}))


def spelled_out(facts: Facts, text: str) -> Facts:
    spaced = f" {' '.join(words(text))} "
    found = {
        attribute: tuple(value for value in values if f" {' '.join(words(value))} " in spaced)
        for attribute, values in facts.items()
    }
    return {attribute: values for attribute, values in found.items() if values}
