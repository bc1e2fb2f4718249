"""Plan-checked decoding's choice among the samples of a sentence."""

import dataclasses
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from pdnrg_jax.knowledge import Tfidf, cosines
from pdnrg_jax.plan import NO_ACT, Frame
from pdnrg_jax.tagger import Tagger
from pdnrg_jax.words import is_copy, overlap, words_of

_SURE_OF_ACT = 0.8
_CLOSE_TO_FACT = 0.55  # annotation's 0.2 is met by a single shared name
_TOLERATED_SHORTFALL = 0.15


class Choice(NamedTuple):
    place: int
    is_new: bool
    """It repeats no earlier sentence."""
    follows_plan: bool


@dataclasses.dataclass(frozen=True)
class Checker:
    tagger: Tagger
    tfidf: Tfidf

    def choose(self, texts: Sequence[str], frame: Frame, earlier: Sequence[str]) -> Choice:
        """Of the new samples that fall least short of the frame, the one most like the others."""
        words, said = list(map(words_of, texts)), [words_of(text) or text for text in earlier]
        is_new = [(sample or text) not in said for sample, text in zip(words, texts, strict=True)]
        shortfall = np.zeros(len(texts))
        if frame.act != NO_ACT:
            shortfall += np.maximum(0, 1 - self.tagger.chance_of(frame.act, texts) / _SURE_OF_ACT)
        if frame.knowledge:
            closeness = cosines(self.tfidf.vectors(texts), self.tfidf.vectors([frame.knowledge]))[
                :, 0
            ]
            shortfall += 0.5 * np.maximum(0, 1 - closeness / _CLOSE_TO_FACT)
            shortfall += 0.15 * np.array([is_copy(text, frame.knowledge) for text in texts])
        agreement = [fmean(overlap(sample, other)[2] for other in words) for sample in words]
        # Shortfalls within a tenth count as equal.
        grades = np.round(shortfall, 1)
        best = max(
            range(len(texts)), key=lambda n: (is_new[n], bool(words[n]), -grades[n], agreement[n])
        )
        return Choice(best, is_new[best], bool(shortfall[best] < _TOLERATED_SHORTFALL))
