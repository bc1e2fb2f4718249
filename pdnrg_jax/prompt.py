"""What the model sees before a sentence: context, then the frame. Training and decoding share it.

<you> turn <me> turn <you> turn  <me> earlier sentences  <act> topic <flag> fact <me>
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from pdnrg_jax.plan import Frame
from pdnrg_jax.settings import Limits
from pdnrg_jax.variants import Variant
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
    def __init__(self, vocabulary: Vocabulary, limits: Limits, variant: Variant):
        self.vocabulary, self.limits, self.variant = vocabulary, limits, variant
        self._special = vocabulary.special
        # Facts and topics recur.
        self._encode = functools.lru_cache(2**16)(lambda text: vocabulary.encode([text or ""])[0])

    def in_context(self, act: str, sentence: Ids) -> Ids:
        """A sentence as later ones see it."""
        return [self._special[act], *sentence] if self.variant.past_acts else sentence

    def history(self, turns: Sequence[Ids]) -> Span:
        """The last tokens of the earlier turns. Speakers alternate, and "you" spoke last."""
        span = Span([], [])
        for age, turn in enumerate(reversed(turns)):
            if len(span.ids) >= self.limits.history:
                break
            span = self.said("me" if age % 2 else "you", turn).then(span)
        return span.tail(-self.limits.history)

    def context(self, history: Span, earlier: Sequence[Ids]) -> Span:
        """The history, and on top of it the turn's own earlier sentences."""
        if not earlier:
            return history
        own = self.said("me", [token for sentence in earlier for token in sentence])
        return history.then(own.tail(-self.limits.history))

    def frame(self, frame: Frame, speaker: str = "me") -> Span:
        """The frame, and the token from which the sentence's first is predicted."""
        fact = self._encode(frame.knowledge)[: self.limits.knowledge]
        ids = [self._special[frame.act]] if self.variant.has_acts else []
        if self.variant.has_topic and frame.topic:
            ids += self._encode(frame.topic.replace("_", " "))[: self.limits.topic]
        if self.variant.has_flag:
            ids.append(self._special["knowledge" if fact else "no-knowledge"])
        return self._span("frame", ids + fact).then(self.said(speaker, []))

    def candidate(self, sentence: Ids, speaker: str = "me") -> Span:
        return self._span(speaker, [*sentence[: self.limits.sentence], self._special["end"]])

    def said(self, speaker: str, ids: Ids) -> Span:
        return self._span(speaker, [self._special[speaker], *ids])

    def _span(self, segment: str, ids: list[int]) -> Span:
        return Span(ids, [self._special[segment]] * len(ids))
