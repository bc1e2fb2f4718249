"""What the model sees before a sentence: context, then the frame. Training and decoding share it.

<you> turn <me> turn <you> turn  <me> earlier sentences  <act> <flag> fact <me>
"""

from collections.abc import Sequence
from typing import NamedTuple

from pdnrg_jax.settings import Limits
from pdnrg_jax.vocabulary import Vocabulary

Ids = Sequence[int]


class Span(NamedTuple):
    ids: list[int]
    segments: list[int]

    def then(self, other: "Span") -> "Span":
        return Span(self.ids + other.ids, self.segments + other.segments)

    def tail(self, start: int) -> "Span":
        return Span(self.ids[start:], self.segments[start:])

    def shared_start(self, other: "Span") -> int:
        """How many tokens the two spans begin with alike."""
        length = min(len(self.ids), len(other.ids))
        pairs = zip(zip(*self, strict=True), zip(*other, strict=True), strict=False)
        return next((n for n, (mine, theirs) in enumerate(pairs) if mine != theirs), length)


class Prompter:
    def __init__(self, vocabulary: Vocabulary, limits: Limits):
        self.special = vocabulary.special
        self.limits = limits

    def history(self, turns: Sequence[Ids]) -> Span:
        """The last tokens of the earlier turns. Speakers alternate, and "you" spoke last."""
        span = Span([], [])
        for age, turn in enumerate(reversed(turns)):
            if len(span.ids) >= self.limits.history:
                break
            span = self._said("me" if age % 2 else "you", turn).then(span)
        return span.tail(-self.limits.history)

    def context(self, history: Span, earlier: Sequence[Ids]) -> Span:
        """The history, and on top of it the turn's own earlier sentences."""
        if not earlier:
            return history
        own = self._said("me", [token for sentence in earlier for token in sentence])
        return history.then(own.tail(-self.limits.history))

    def frame(self, act: str, knowledge: Ids) -> Span:
        """The frame, and the token from which the sentence's first is predicted."""
        flag = "knowledge" if knowledge else "no-knowledge"
        ids = [self.special[act], self.special[flag], *knowledge[: self.limits.knowledge]]
        return self._span("frame", ids).then(self._said("me", []))

    def candidate(self, sentence: Ids) -> Span:
        return self._span("me", [*sentence[: self.limits.sentence], self.special["end"]])

    def _said(self, speaker: str, ids: Ids) -> Span:
        return self._span(speaker, [self.special[speaker], *ids])

    def _span(self, segment: str, ids: list[int]) -> Span:
        return Span(ids, [self.special[segment]] * len(ids))
