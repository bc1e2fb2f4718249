"""A catalogue's tagged spans, looked up by their words.

A key is the last one, two or three words of a likely value, or one of its earlier words after "^".
Its weight in a document is the chance that a user's value for an attribute has those words.
"""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse
from rapidfuzz import process
from rapidfuzz.distance import OSA

from md3_jax.grounded.tagger import LONGEST_VALUE, Lexicon, Tags
from md3_jax.settings import Kind
from md3_jax.words import as_number, is_word, words

_LEAST_WEIGHT = 1e-3
_LEAST_SIZE_CHANCE = 0.05
_LIKELY_VALUES = 4
# A person whom one document names is taken to be this rare, however small the catalogue.
_PEOPLE = 5000


class Outlook(NamedTuple):
    """What each text suggests of the answer to each question: [documents, attributes, ...]."""

    absent: np.ndarray
    none_logit: np.ndarray
    keys: np.ndarray
    """The last words of the likeliest values."""
    weights: np.ndarray
    background: np.ndarray


class Index:
    def __init__(
        self,
        texts: list[list[str]],
        tagged: Iterable[tuple[np.ndarray, Tags]],
        lexicon: Lexicon,
        kinds: Sequence[Kind],
    ):
        """`texts` are folded tokens, and `tagged` has batches of their numbers with their tags."""
        self.documents = len(texts)
        self.numbers: dict[str, int] = {}
        self._implied = [words(value)[-LONGEST_VALUE:] for _, value in lexicon.implied]
        self._owners = np.array([attribute for attribute, _ in lexicon.implied], int)
        entries, missing = [], []
        for numbers, tags in tagged:
            entries += [self._spelled(texts, numbers, tags), self._implied_by(numbers, tags)]
            missing.append((numbers, np.exp(tags.absent), tags.none_logit))
        order, absent, none_logit = map(np.concatenate, zip(*missing, strict=True))
        self.attributes = absent.shape[1]
        keys, documents, attributes, weights = map(np.concatenate, zip(*entries, strict=True))
        self.weights = scipy.sparse.csr_array(
            (weights.astype(np.float32), (keys, documents * self.attributes + attributes)),
            (len(self.numbers), self.documents * self.attributes),
        )
        """[keys, documents * attributes]"""
        self.background = self._background(kinds)
        """[keys, attributes]: a key's weight in a document taken at random."""
        places = np.argsort(order)
        self.outlook = Outlook(absent[places], none_logit[places], *self._likely_values())
        self._holders = _holders(texts)
        self._spellings: dict[int, list[str]] = defaultdict(list)
        for word in dict.fromkeys(key.lstrip("^") for key in self.numbers if " " not in key):
            self._spellings[len(word)].append(word)
        self.spellings = functools.lru_cache(1 << 16)(self._near_spellings)
        self.figures = sorted((n, key) for key in self.numbers if (n := as_number(key)) is not None)
        """The keys that are numbers."""

    def mass(self, key: str) -> float:
        return float(self.background[self.numbers[key]].sum()) if key in self.numbers else 0.0

    def weight(self, key: str, document: int) -> np.ndarray:
        """[attributes]"""
        _, documents, attributes, weights = self.entries([self.numbers[key]])
        return np.bincount(attributes, weights * (documents == document), self.attributes)

    def entries(self, keys: list[int]) -> tuple[np.ndarray, ...]:
        """Of these keys: the place in `keys`, the document, the attribute and the weight."""
        starts, ends = self.weights.indptr[keys], self.weights.indptr[np.add(keys, 1)]
        which = np.repeat(np.arange(len(keys)), ends - starts)
        taken = np.arange(len(which)) + (ends - np.cumsum(ends - starts))[which]
        return (
            which,
            *np.divmod(self.weights.indices[taken], self.attributes),
            self.weights.data[taken],
        )

    def is_known(self, word: str) -> bool:
        return word in self._holders or word in self.numbers or f"^{word}" in self.numbers

    def holders(self, word: str) -> np.ndarray:
        """The documents that have it anywhere."""
        return self._holders.get(word, np.zeros(0, np.int32))

    def _near_spellings(self, word: str) -> tuple[str, ...]:
        """The word, if any text has it; otherwise the words of values that are a typo away."""
        if self.is_known(word) or not word.isalpha():
            return (word,)
        for edits in (1, 2) if len(word) > 7 else (1,):
            near = [
                match[0]
                for size in range(len(word) - edits, len(word) + edits + 1)
                for match in process.extract(
                    word,
                    self._spellings.get(size, ()),
                    scorer=OSA.distance,
                    score_cutoff=edits,
                    limit=12,
                )
            ]
            if near:
                return tuple(near)
        return (word,)

    def _spelled(
        self, texts: list[list[str]], numbers: np.ndarray, tags: Tags
    ) -> tuple[np.ndarray, ...]:
        weights = np.exp(tags.ends)
        rows, ends = np.nonzero(weights.max(-1) > _LEAST_WEIGHT)
        at_least = np.exp(tags.sizes[rows, ends])[:, ::-1].cumsum(-1)[:, ::-1].tolist()
        found = []
        for place, (number, end) in enumerate(
            zip(numbers[rows].tolist(), ends.tolist(), strict=True)
        ):
            span = texts[number][max(0, end + 1 - LONGEST_VALUE) : end + 1]
            for key, chance in self._keys(span, at_least[place]):
                found.append((key, place, chance))
        table = np.reshape(found, (-1, 3))
        keys, places = table[:, :2].T.astype(int)
        weighted = weights[rows[places], ends[places]] * table[:, 2:]
        kept, attributes = np.nonzero(weighted > _LEAST_WEIGHT / 10)
        return keys[kept], numbers[rows[places[kept]]], attributes, weighted[kept, attributes]

    def _implied_by(self, numbers: np.ndarray, tags: Tags) -> tuple[np.ndarray, ...]:
        found = [
            (key, value)
            for value, span in enumerate(self._implied)
            for key, _ in self._keys(span, [1.0] * LONGEST_VALUE)
        ]
        keys, values = np.reshape(found, (-1, 2)).T.astype(int)
        weights = np.exp(tags.implied)[:, values]
        rows, kept = np.nonzero(weights > _LEAST_WEIGHT)
        return keys[kept], numbers[rows], self._owners[values[kept]], weights[rows, kept]

    def _keys(self, span: list[str], at_least: list[float]) -> Iterator[tuple[int, float]]:
        """`at_least[n]` is the chance that the value has more than n words."""
        for earlier, word in enumerate(reversed(span)):
            if not is_word(word) or at_least[earlier] < _LEAST_SIZE_CHANCE:
                return
            keys = [" ".join(span[-1 - earlier :])]
            if earlier:
                keys.append(f"^{word}")
            if earlier == 2:
                keys.append(f"{word} {span[-1]}")
            for key in keys:
                yield self.numbers.setdefault(key, len(self.numbers)), at_least[earlier]

    def _background(self, kinds: Sequence[Kind]) -> np.ndarray:
        entries = self.weights.tocoo()
        places = entries.row, entries.col % self.attributes
        total, largest = np.zeros((2, len(self.numbers), self.attributes), np.float32)
        np.add.at(total, places, entries.data)
        np.maximum.at(largest, places, entries.data)
        rarity = [max(self.documents, _PEOPLE * (kind == "person")) for kind in kinds]
        return (total - largest) / self.documents + largest / np.array(rarity, np.float32)

    def _likely_values(self) -> list[np.ndarray]:
        last_words = np.array([" " not in key and key[0] != "^" for key in self.numbers], bool)
        entries = self.weights.tocoo()
        keys, cells, weights = (a[last_words[entries.row]] for a in (*entries.coords, entries.data))
        order = np.lexsort((-weights, cells))
        keys, cells, weights = keys[order], cells[order], weights[order]
        rank = np.arange(len(cells)) - np.searchsorted(cells, cells)
        kept = rank < _LIKELY_VALUES
        tables = []
        for values in (
            keys.astype(np.int32),
            weights,
            self.background[keys, cells % self.attributes],
        ):
            table = np.zeros((self.weights.shape[1], _LIKELY_VALUES), values.dtype)
            table[cells[kept], rank[kept]] = values[kept]
            tables.append(table.reshape(self.documents, self.attributes, -1))
        return tables


def _holders(texts: list[list[str]]) -> dict[str, np.ndarray]:
    holders = defaultdict(list)
    for number, text in enumerate(texts):
        for word in set(text):
            holders[word].append(number)
    return {word: np.array(numbers, np.int32) for word, numbers in holders.items()}
