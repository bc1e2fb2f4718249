"""What an agent knows of its attributes: their kinds, their questions, and a good fixed order."""

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, cast, get_args

import scipy.stats

from dialogue_core.errors import UserError
from dialogue_core.files import expect
from md3_jax import nlg
from md3_jax.catalogue import Document, attributes_of
from md3_jax.catalogue_file import plain
from md3_jax.settings import Columns, Kind
from md3_jax.words import as_number, is_year

_FEWEST_PEOPLE = 20


@dataclasses.dataclass(frozen=True)
class Schema:
    attributes: tuple[str, ...]
    kinds: tuple[Kind, ...]
    questions: tuple[str, ...]
    fixed_order: tuple[int, ...]
    """The most telling questions first. An attribute with several values comes up again."""
    columns: Columns = Columns()

    def number(self, attribute: str) -> int:
        if plain(attribute) not in self.attributes:
            raise UserError(f"{attribute} is not an attribute: {', '.join(self.attributes)}")
        return self.attributes.index(plain(attribute))

    def with_kinds(self, kinds: Sequence[str]) -> "Schema":
        """Each of `kinds` reads ATTRIBUTE=KIND."""
        changed = list(self.kinds)
        for attribute, _, kind in (text.rpartition("=") for text in kinds):
            if not attribute or kind not in get_args(Kind):
                raise UserError(f"--kinds takes ATTRIBUTE=KIND, with {', '.join(get_args(Kind))}")
            changed[self.number(attribute)] = cast(Kind, kind)
        return dataclasses.replace(self, kinds=tuple(changed))

    def with_questions(self, questions: Mapping[Any, Any]) -> "Schema":
        changed = list(self.questions)
        for attribute, text in questions.items():
            if not expect(text, str, f'the question for "{attribute}"').strip():
                raise UserError(f'the question for "{attribute}" is blank')
            changed[self.number(str(attribute))] = " ".join(text.split())
        return dataclasses.replace(self, questions=tuple(changed))


def infer_schema(documents: Sequence[Document], columns: Columns = Columns()) -> Schema:
    attributes = attributes_of(documents)
    cells = [[document.kb_full.get(a, ()) for document in documents] for a in attributes]
    counts = [Counter(value for cell in column for value in cell) for column in cells]
    worth = [
        (scipy.stats.entropy(list(counts[a].values())) * sum(len(c) > asked for c in column), a)
        for a, column in enumerate(cells)
        for asked in range(3)
        if any(len(cell) > asked for cell in column)
    ]
    order = tuple(a for _, a in sorted(worth, reverse=True))
    kinds = tuple(_kind(list(values)) for values in counts)
    return Schema(attributes, kinds, tuple(map(nlg.question, attributes)), order, columns)


def _kind(values: list[str]) -> Kind:
    most = 0.8 * len(values)
    if sum(map(is_year, values)) > most:
        return "year"
    if sum(as_number(value) is not None for value in values) > most:
        return "number"
    names = sum(
        2 <= len(w) <= 4 and w[0][0].isupper() and w[-1][0].isupper()
        for w in map(str.split, values)
    )
    return "person" if names > most and len(values) >= _FEWEST_PEOPLE else "other"
