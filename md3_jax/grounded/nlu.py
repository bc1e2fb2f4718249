"""The likelihood of an answer, given each document.

A claim x about attribute a has, in document d, the chance

    Σ_keys fit(key) · weight(key, d, a)  +  (absent(d, a) + wrong(a)) · (background(x) + floor(a))

The second term covers a value that the text lacks and a user who is wrong, so it is never 0.
Documents that match no key differ only in its first factor, so the rest is sparse.
"""

import enum
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse
from flax import struct
from jaxtyping import Array, Float, Int

from dialogue_core.trainable import Params
from md3_jax.grounded.index import Index, Outlook
from md3_jax.grounded.parsing import Claim, Fit, Parse
from md3_jax.matches import Matches
from md3_jax.tracker import Belief, Candidates, Evidence
from md3_jax.user import UNASKED

_FIRST_FITS = {
    Fit.WHOLE: 0.6,
    Fit.SHORTER: 0.1,
    Fit.ONE_WORD: 0.5,
    Fit.LAST_WORD: 1e-3,
    Fit.EARLIER_WORD: 0.02,
    Fit.NEXT_YEAR: 0.08,
    Fit.NEAR_YEAR: 0.01,
    Fit.IN_RANGE: 0.3,
}
_LEAST_WRONG = 0.03
_UNASKED_SHARE = 0.03  # of answers that speak of another attribute
_DENIAL_TRUST = 0.95
_OTHER_WORD_SHARE = 0.02  # of an answer's other words that come from the document
_OTHER_WORD_MOST = 10


class Noise(NamedTuple):
    """How answers stray from texts, for each attribute."""

    fits: Float[Array, "attributes fits"]
    wrong: Float[Array, "attributes"]
    floor: Float[Array, "attributes"]

    @classmethod
    def of(cls, params: Params) -> "Noise":
        """At weights of 0, this is a first guess."""
        return cls(
            jnp.array(list(_FIRST_FITS.values())) * jnp.exp(params["fits"]),
            _LEAST_WRONG + 0.02 * jnp.exp(params["wrong"]),
            3e-5 * jnp.exp(params["floor"]),
        )


def zero_params(attributes: int) -> Params:
    shapes = {"fits": (attributes, len(Fit)), "unknown": (3, attributes)}
    return {name: jnp.zeros(shapes.get(name, attributes)) for name in (*shapes, "wrong", "floor")}


def value_count(outlook: Outlook) -> Float[Array, "*documents attributes"]:
    """About how many values each document has."""
    return 1 / jnp.clip((outlook.weights**2).sum(-1) + outlook.absent**2, 0.2, 1)


def unknown_chance(params: Params, outlook: Outlook) -> Float[Array, "*documents attributes"]:
    """That a user knows no value: the document has none, or all are forgotten."""
    bias, per_value, trust = params["unknown"]
    forgotten = jax.nn.sigmoid(bias - 1 + (per_value - 1) * jnp.log(value_count(outlook)))
    none = jax.nn.sigmoid(outlook.none_logit * jnp.exp(trust))
    # A person's memory is not the simulator's, so neither outcome may weigh too much.
    return jnp.clip(none + (1 - none) * forgotten, 0.05, 0.97)


class Outcome(enum.IntEnum):
    """Of the question that was asked."""

    TOLD = 0
    UNKNOWN = 1
    NOTHING_NEW = 2


class GroundedNlu(struct.PyTreeNode):
    matches: Matches
    outcomes: Int[Array, "utterances"]
    log_outcomes: Float[Array, "2 outcomes attributes documents"]
    """Their likelihood for a document that matches no key: when first asked, and later."""

    def hear(
        self, utterance: Array, attribute: Array, belief: Belief, candidates: Candidates
    ) -> Evidence:
        """Equation 13 as it stands: only an attribute that the user doesn't know is marked."""
        outcome, again = self.outcomes[utterance], (belief.asked[attribute] > 0).astype(int)
        if candidates is None:
            unmatched = self.log_outcomes[again, outcome, attribute]
        else:
            unmatched = self.log_outcomes[again, outcome, attribute, candidates]
        marked = jax.nn.one_hot(attribute, len(belief.attributes)) * (outcome != Outcome.TOLD)
        return Evidence(unmatched + self.matches.row(utterance, candidates), marked)


@jax.jit
def _log_outcomes(params: Params, outlook: Outlook) -> Array:
    unknown, rest = unknown_chance(params, outlook), outlook.absent + Noise.of(params).wrong
    same = jnp.ones_like(rest)
    # Asked again, a user runs out of values whatever the document.
    return jnp.log(jnp.array([[(1 - unknown) * rest, unknown, same], [rest, same, same]])).swapaxes(
        2, 3
    )


class Row(NamedTuple):
    documents: np.ndarray
    scores: np.ndarray
    attribute: int | None = None
    """The one that a claim most likely speaks of."""


class Scorer:
    def __init__(self, index: Index, params: Params):
        self._index = index
        self._noise: Any = jax.device_get(Noise.of(params))
        self._rest = index.outlook.absent + self._noise.wrong
        self._mean_rest = self._rest.mean(0)
        self._log_outcomes = _log_outcomes(params, index.outlook)

    def many(self, asked: Sequence[int], parses: Sequence[Parse]) -> GroundedNlu:
        numbers: dict[Any, int] = {}
        rows: list[Row] = []
        heard: dict[tuple[int, Parse], tuple[list[int], Outcome]] = {}
        for attribute, parse in dict.fromkeys(zip(asked, parses, strict=True)):
            terms = []
            for term in parse.terms:
                if (key := (attribute, term)) not in numbers:
                    numbers[key] = len(rows)
                    rows.append(self.row(attribute, term))
                if len(rows[numbers[key]].documents):
                    terms.append(numbers[key])
            heard[attribute, parse] = terms, _outcome(attribute, parse, [rows[n] for n in terms])
        all_terms, outcomes = zip(*map(heard.get, zip(asked, parses, strict=True)), strict=True)
        rows.append(Row(np.zeros(0, int), np.zeros(0)))
        table = scipy.sparse.csr_array(
            (
                np.concatenate([row.scores for row in rows]),
                np.concatenate([row.documents for row in rows]),
                np.cumsum([0, *(len(row.documents) for row in rows)]),
            ),
            (len(rows), self._index.documents),
        )
        return self._nlu(Matches.of(all_terms, table), outcomes)

    def last(self, asked: int, parses: Sequence[Parse]) -> GroundedNlu:
        """The last answer of a game. What the user has said before doesn't count twice."""
        *earlier, parse = parses
        said = {_content(term) for other in earlier for term in other.terms}
        rows = [self.row(asked, term) for term in parse.terms if _content(term) not in said]
        scores = np.zeros(self._index.documents)
        for row in rows:
            scores[row.documents] += row.scores
        outcome = _outcome(asked, parse, rows)
        if asked == UNASKED or (outcome == Outcome.UNKNOWN and parse.claims):
            outcome = Outcome.NOTHING_NEW
        return self._nlu(Matches.of_one(scores), [outcome])

    def _nlu(self, matches: Matches, outcomes: Sequence[Outcome]) -> GroundedNlu:
        return GroundedNlu(
            matches, jax.device_put(np.array(outcomes, np.int32)), self._log_outcomes
        )

    def row(self, asked: int, term: Claim | str) -> Row:
        """Log likelihood ratios, against a document that doesn't match."""
        if isinstance(term, str):
            holders = self._index.holders(term)
            boost = _OTHER_WORD_SHARE * max(self._index.documents, 500) / max(len(holders), 1)
            holders = holders if boost > 0.5 else holders[:0]
            return Row(holders, np.full(len(holders), np.log1p(min(boost, _OTHER_WORD_MOST))))
        index, noise = self._index, self._noise
        keys = [index.numbers[key] for key, _ in term.keys]
        shares = np.full(index.attributes, _UNASKED_SHARE if asked != UNASKED else 0.5)
        if asked != UNASKED:
            shares[asked] = 1 if term.named is None else 0.3
        if term.named is not None:
            shares[term.named] = 1
        fits = noise.fits.T[[fit for _, fit in term.keys]] * shares
        background = (fits * index.background[keys]).sum(0)
        attribute = int(background.argmax())
        which, documents, attributes, weights = index.entries(keys)
        documents, places = np.unique(documents, return_inverse=True)
        matched = np.bincount(places, fits[which, attributes] * weights, len(documents))
        if term.denied:
            likeliest = np.maximum(index.outlook.weights[documents, attribute, 0], 0.1)
            has_it = np.minimum(2 * matched / (fits[:, attribute].max() * likeliest), 1)
            return Row(documents, np.log1p(-_DENIAL_TRUST * has_it))
        rest = self._rest[documents, asked] if attribute == asked else self._mean_rest[attribute]
        scores = np.log1p(matched / (rest * (background.sum() + noise.floor[attribute])))
        return Row(documents[scores > 0.02], scores[scores > 0.02], attribute)


def _content(term: Claim | str) -> Any:
    return term if isinstance(term, str) else (term.keys, term.denied)


def _outcome(asked: int, parse: Parse, rows: Sequence[Row]) -> Outcome:
    told = parse.has_strange_value or any(row.attribute == asked for row in rows)
    return Outcome.TOLD if told else Outcome.UNKNOWN
