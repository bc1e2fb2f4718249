"""Annotated conversations, which the model trains on and is scored against."""

import dataclasses
from typing import NamedTuple

import numpy as np

from pdnrg_jax.plan import Reply


@dataclasses.dataclass(frozen=True)
class Turn(Reply):
    speaker: int
    knowledge: str | None
    """The fact closest to the turn as a whole."""
    topics: tuple[str, ...]


@dataclasses.dataclass(frozen=True)
class Conversation:
    name: str
    turns: tuple[Turn, ...]
    reading_sets: tuple[tuple[str, ...], ...]
    """Each speaker's knowledge sentences."""
    fact_topics: dict[str, str]
    """The topic of each knowledge sentence that has one."""


class Example(NamedTuple):
    """A turn to predict."""

    conversation: Conversation
    number: int

    @property
    def turn(self) -> Turn:
        return self.conversation.turns[self.number]

    @property
    def history(self) -> list[str]:
        return [turn.text for turn in self.conversation.turns[: self.number]]


def examples_of(conversations: list[Conversation]) -> list[Example]:
    return [Example(c, number) for c in conversations for number in range(len(c.turns))]


def pick_examples(conversations: list[Conversation], limit: int | None) -> list[Example]:
    """All turns, or a fixed random sample. A larger sample holds every smaller one."""
    examples = examples_of(conversations)
    return [
        examples[n] for n in sorted(np.random.default_rng(0).permutation(len(examples))[:limit])
    ]
