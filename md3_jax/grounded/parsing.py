"""An answer's words as claims: the index's keys that each may mean, and whether it is denied."""

import bisect
import enum
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from md3_jax import nlg
from md3_jax.grounded.index import Index
from md3_jax.grounded.small_talk import (
    DESCRIBING,
    FILLERS,
    LINKS,
    NEGATIONS,
    frequency,
    without_idioms,
)
from md3_jax.grounded.years import years_meant
from md3_jax.schema import Schema
from md3_jax.user import UNASKED, Exchange
from md3_jax.words import as_number, is_word, tokens, words

_MOST_CLAIMS = 32
_MISSPELT = 2e-7  # a commoner English word is not taken for a typo
_TELLING = 3e-5  # nor a commoner one for a word of the document
# The chance of saying a word by the way, as a multiple of its frequency.
_CHATTER, _TERSE_CHATTER = 8, 0.5
_ROUGH = 0.35  # a rounded number is this close to the true one
_MULTIPLES = {"k": 1e3, "thousand": 1e3, "million": 1e6, "billion": 1e9}


class Fit(enum.IntEnum):
    """How a key fits a claim. Each fit's weight is learned."""

    WHOLE = 0
    SHORTER = 1
    """Two words of three."""
    ONE_WORD = 2
    LAST_WORD = 3
    """Of a claim with more words."""
    EARLIER_WORD = 4
    """Such as a first name alone."""
    NEXT_YEAR = 5
    NEAR_YEAR = 6
    IN_RANGE = 7


Keys = tuple[tuple[str, Fit], ...]


class Claim(NamedTuple):
    keys: Keys
    denied: bool
    named: int | None
    """The attribute that its clause names."""


class Parse(NamedTuple):
    claims: tuple[Claim, ...]
    other_words: tuple[str, ...]
    """They are no values, but some texts have them."""
    has_strange_value: bool
    """A name or number that no text has."""

    @property
    def terms(self) -> list[Claim | str]:
        return [*self.claims, *self.other_words]


class _Word(NamedTuple):
    text: str
    capital: bool
    """It has one, and not just for starting a sentence."""


class Parser:
    def __init__(self, index: Index, schema: Schema):
        self._index, self._schema = index, schema
        self._labels = {
            word: attribute
            for attribute, name in enumerate(schema.attributes)
            for word in words(nlg.label(name))
            if word not in FILLERS
        }
        self._stems = {word[:4]: (word, attribute) for word, attribute in self._labels.items()}

    def parse(self, exchange: Exchange) -> Parse:
        claims: dict[Claim, None] = {}
        other_words: dict[str, None] = {}
        strange, clauses = False, list(_clauses(without_idioms(exchange.answer)))
        is_terse = sum(self._is_content(word) for clause in clauses for word in clause) <= 1
        for clause in clauses:
            spans, end = [], len(clause)
            describing = next((n for n, word in enumerate(clause) if word.text in DESCRIBING), end)
            while end:
                word = clause[end - 1]
                size, keys = self._ending_at(
                    clause[max(0, end - 4) : end], exchange.attribute, is_terse
                )
                if keys:
                    spans.append((end - size, end, keys))
                elif not self._is_content(word):
                    pass
                elif not self._index.is_known(word.text):
                    is_rare = frequency(word.text) < _MISSPELT
                    strange |= (
                        word.capital or size > 1 or word.text.isdigit() or (is_terse and is_rare)
                    )
                elif word.capital or (
                    (is_terse or end > describing) and frequency(word.text) < _TELLING
                ):
                    other_words[word.text] = None
                end -= size
            claims |= dict.fromkeys(self._claims(clause, spans[::-1]))
        return Parse(tuple(claims)[:_MOST_CLAIMS], tuple(other_words)[:_MOST_CLAIMS], strange)

    def _ending_at(self, recent: list[_Word], asked: int, is_terse: bool) -> tuple[int, Keys]:
        """How many of the last words belong together, and the keys that they may mean."""
        index, last = self._index, recent[-1]
        if not self._is_content(last):
            return 1, ()
        spelled = [(w.text,) if w.text in FILLERS else index.spellings(w.text) for w in recent[-3:]]

        def keys(fit: Fit, *places: int) -> Keys:
            if len(spelled) < -places[0]:
                return ()
            joined = map(" ".join, itertools.product(*(spelled[place] for place in places)))
            return tuple((key, fit) for key in joined if key in index.numbers)

        backed_off = keys(Fit.LAST_WORD, -1)
        starts = list(map(self._is_content, recent))
        if (three := keys(Fit.WHOLE, -3, -2, -1)) and starts[-3]:
            return 3, three + keys(Fit.SHORTER, -2, -1) + keys(Fit.SHORTER, -3, -1) + backed_off
        if (two := keys(Fit.WHOLE, -2, -1)) and (starts[-2] or self._is_name(two)):
            return 2 + (len(recent) > 2 and self._is_first_name(recent[-3])), two + backed_off
        follows_name = len(recent) > 1 and self._is_first_name(recent[-2])
        if follows_name and (without_middle := keys(Fit.WHOLE, -3, -1)):
            return 3, without_middle + backed_off
        kind = None if asked == UNASKED else self._schema.kinds[asked]
        # Among other words, two digits are a year only as in "from 94".
        if kind == "year" and not (
            is_terse or (len(recent) > 1 and recent[-2].text in ("in", "from"))
        ):
            kind = None
        if figure := self._figure([word.text for word in recent], kind):
            return figure
        earlier = [f"^{word}" for word in spelled[-1] if f"^{word}" in index.numbers]
        alone = keys(Fit.ONE_WORD, -1) + tuple((key, Fit.EARLIER_WORD) for key in earlier)
        if not (last.capital or self._outweighs_english(last.text, alone, asked, is_terse)):
            return 1, ()
        return (2, backed_off) if follows_name else (1, alone)

    def _outweighs_english(self, word: str, keys: Keys, asked: int, is_terse: bool) -> bool:
        """Whether a word without a capital, such as "young", is likelier a value than not."""
        index, english = self._index, frequency(word)
        if not index.is_known(word):
            return english < _MISSPELT
        shares = np.where((np.arange(index.attributes) == asked) | (asked == UNASKED), 1, 0.05)
        as_value = sum(index.background[index.numbers[key]] @ shares for key, _ in keys)
        return as_value > english * (_TERSE_CHATTER if is_terse else _CHATTER)

    def _figure(self, recent: list[str], kind: str | None) -> tuple[int, Keys] | None:
        if years := years_meant(recent, asked_for_year=kind == "year"):
            size, first, last = years
            if first < last:
                fits = dict.fromkeys(range(first, last + 1), Fit.IN_RANGE)
                fits |= dict.fromkeys((first - 1, last + 1), Fit.NEAR_YEAR)
            else:
                steps = Fit.ONE_WORD, Fit.NEXT_YEAR, Fit.NEAR_YEAR, Fit.NEAR_YEAR
                fits = {first + off: steps[abs(off)] for off in range(-3, 4)}
            if kind != "number":
                return size, tuple(
                    (str(y), f) for y, f in fits.items() if str(y) in self._index.numbers
                )
        size = 2 if recent[-1] in _MULTIPLES and len(recent) > 1 else 1
        digits, multiple = re.findall(
            r"^(.*?)(k|thousand|million|billion)?$", "".join(recent[-size:])
        )[0]
        if (number := as_number(digits)) is None:
            return None
        number *= _MULTIPLES.get(multiple, 1)
        figures = self._index.figures
        low, high = (bisect.bisect(figures, (number * (1 + off), "")) for off in (-_ROUGH, _ROUGH))
        near = figures[low : high + 1] if "number" in self._schema.kinds else ()
        keys = {key: Fit.IN_RANGE for value, key in near if abs(value - number) <= _ROUGH * number}
        exact = f"{number:.15g}" if multiple else digits
        return size, tuple(
            (keys | ({exact: Fit.ONE_WORD} if exact in self._index.numbers else {})).items()
        )

    def _claims(self, clause: list[_Word], spans: list[tuple[int, int, Keys]]) -> Iterator[Claim]:
        """A negation reaches over linking words and values, as in "wasn't by X or Y"."""
        denied, named, done = False, None, 0
        for start, end, keys in spans:
            between = [word.text for word in clause[done:start]]
            for word, following in itertools.zip_longest(between, between[1:]):
                attribute = self._named_by(word)
                named = named if attribute is None else attribute
                if word in NEGATIONS or (word == "no" and following is None):
                    # "wasn't it X" asks, and "amazed if it wasn't X" affirms.
                    denied = following not in ("it", "that") and "if" not in between
                elif word not in LINKS and attribute is None:
                    denied = False
            yield Claim(keys, denied, named)
            done = end

    def _named_by(self, word: str) -> int | None:
        """The attribute whose name has this word, or another form: "director" for "directed"."""
        if word in self._labels:
            return self._labels[word]
        label, attribute = self._stems.get(word[:4], ("", None))
        is_form = re.fullmatch(
            r"(.{4,}?)(?:s|r?ed|r?ing|[eo]rs?|ten)? \1(?:s|r?ed|r?ing|[eo]rs?|ten)?",
            f"{word} {label}",
        )
        return attribute if is_form else None

    def _is_content(self, word: _Word) -> bool:
        if word.capital and len(word.text) > 1:
            return word.text not in ("im", "id", "ive", "ill")
        return word.text not in FILLERS and self._named_by(word.text) is None

    def _is_name(self, keys: Keys) -> bool:
        """Whether a pair that starts with a filler is a value, as "will smith" is."""
        return any(
            self._index.mass(key) > 0.01 * self._index.mass(key.split()[1]) + 2e-5
            for key, _ in keys
        )

    def _is_first_name(self, word: _Word) -> bool:
        index = self._index
        if not word.text.isalpha() or word.text in LINKS:
            return False
        if not index.is_known(word.text):
            return word.capital
        is_plain = not word.capital and index.mass(f"^{word.text}") < frequency(word.text)
        return index.mass(f"^{word.text}") > index.mass(word.text) and not is_plain


def _clauses(answer: str) -> Iterator[list[_Word]]:
    clause: list[_Word] = []
    starts_sentence, shouted = True, answer.isupper()
    for token in tokens(answer):
        word = token.casefold()
        if is_word(token) and word != "but":
            capital = token[0].isupper() and not (starts_sentence or shouted or token == "I")
            clause.append(_Word(word, capital and not (token.isupper() and word in FILLERS)))
        elif clause:
            yield clause
            clause = []
        starts_sentence = token in ".!?"
    if clause:
        yield clause
