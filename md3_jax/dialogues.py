"""GuessMovie's dialogues: a system that reads the attributes and asks by entropy, and a user."""

import math
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from md3_jax import nlg
from md3_jax.catalogue import Document, Facts
from md3_jax.settings import USERS

_CANDIDATES = 32
_FORGET = USERS["paper"].forget


class Turn(NamedTuple):
    attribute: str
    value: str | None
    """None if the user doesn't know."""
    question: str
    answer: str


class Dialogue(NamedTuple):
    """Documents are given by their number in their part."""

    target: int
    candidates: list[int]
    turns: list[Turn]
    guess: int


def simulate(documents: Sequence[Document], target: int, rng: random.Random) -> Dialogue:
    """Asks until one candidate is left or no question can tell the rest apart."""
    candidates = rng.sample(range(len(documents)), min(_CANDIDATES, len(documents)))
    if target not in candidates:
        candidates[rng.randrange(len(candidates))] = target
    left = candidates
    turns: list[Turn] = []
    while len(left) > 1:
        entropies = dict(_entropies([documents[number].kb_full for number in left]))
        for turn in turns:
            entropies.pop(turn.attribute, None)
        if not any(entropies.values()):
            break
        (attribute,) = rng.choices(list(entropies), list(entropies.values()))
        values = documents[target].kb_full.get(attribute, ())
        value = rng.choice([v for v in values if rng.random() >= _FORGET] or [None])
        answer = nlg.answer(attribute, value, "train", rng)
        turns.append(Turn(attribute, value, nlg.question(attribute), answer))
        if value is not None:
            left = [n for n in left if value in documents[n].kb_full.get(attribute, ())]
    return Dialogue(target, candidates, turns, left[0])


def _entropies(facts: Sequence[Facts]) -> Iterator[tuple[str, float]]:
    """Of each attribute's values among the candidates."""
    for attribute in sorted({attribute for known in facts for attribute in known}):
        counts = Counter(value for known in facts for value in known.get(attribute, ()))
        total = counts.total()
        yield attribute, sum(n / total * math.log(total / n) for n in counts.values())
