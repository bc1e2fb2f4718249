"""A game with a real user."""

import dataclasses
import re
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array

from dialogue_core.errors import UserError
from dialogue_core.files import expect
from md3_jax import nlg, tracker
from md3_jax.agent import Agent
from md3_jax.catalogue import Document
from md3_jax.policy import Policy
from md3_jax.user import UNASKED, Exchange

_LONGEST_ANSWER = 10_000
_REJECTED = -1e6
_NO = re.compile(
    r"\W*(n|no|nope|nah|not|wrong|incorrect)\b|.*(\bnot|n['\u2019]?t) (it|right)\b", re.I
)
_YES = re.compile(r"\W*(y|yes|yeah|yep|yup|right|correct|exactly|that.{,3}s (it|right))\b", re.I)


@dataclasses.dataclass(frozen=True)
class Move:
    text: str
    attribute: str | None
    """What the agent asks about; None when it guesses."""


class Leader(NamedTuple):
    document: Document
    probability: float
    matched: list[str]
    """The words of its text that fit the answers."""


class Guesser:
    """An agent that has read a catalogue. It can play any number of games."""

    def __init__(self, agent: Agent, documents: Sequence[Document]):
        self.agent = agent
        self.documents = [Document(document.name, document.text) for document in documents]
        self.reading = agent.read([document.text for document in documents])
        self.policy = self.reading.policy(agent)
        self.start().warm_up()

    def start(self) -> "Game":
        return Game(self)


class Game:
    move: Move

    def __init__(self, guesser: Guesser):
        self._guesser, self._schema = guesser, guesser.agent.schema
        self._belief = tracker.initial_belief(len(guesser.documents), len(self._schema.attributes))
        self._exchanges: list[Exchange] = []
        self._questions_left = guesser.agent.turns - 1
        self.over = False
        """The user has accepted a guess, or rejected every document."""
        self.turn = 0
        self._move_on()

    def warm_up(self) -> None:
        """Compiles all that a game needs, so that no answer waits for it."""
        self._hear(0, "")

    def answer(self, text: str) -> Move:
        """Takes the answer to `move`, and makes the next move.

        A blank means "I don't know". A guess takes a yes or a no, and facts may follow the no.
        """
        if len(expect(text, str, "an answer")) > _LONGEST_ANSWER:
            raise UserError(f"an answer may have {_LONGEST_ANSWER:,} characters, not {len(text):,}")
        if self.over:
            raise UserError("the game is over; start a new one")
        if self.move.attribute is not None:
            self._hear(self._schema.attributes.index(self.move.attribute), text.strip())
            self._questions_left -= 1
            return self._move_on()
        if _NO.match(text):
            if self._guesser.agent.takes_unasked_facts:
                self._hear(UNASKED, text)
            return self.reject()
        if not _YES.match(text):
            raise UserError("the agent has made its guess; answer yes or no")
        self.over = True
        return self.move

    def reject(self) -> Move:
        """Rules out the guess, and any document of its name. The agent gets new questions."""
        if self.over or self.move.attribute is not None:
            raise UserError("there is no guess to reject")
        named = np.array([d.name == self._guess for d in self._guesser.documents])
        scores = np.where(named, _REJECTED, self._belief.log_documents)
        if scores.max() < _REJECTED / 2:
            self.over, self.move = True, Move("I have run out of documents.", None)
            return self.move
        scores -= np.logaddexp.reduce(scores)
        self._belief = self._belief._replace(log_documents=jax.device_put(scores.astype("float32")))
        self._questions_left = self._guesser.agent.turns - 1
        return self._move_on()

    def ranking(self, count: int = 5) -> list[tuple[str, float]]:
        """The likeliest documents' names, each with its probability."""
        return [(self._guesser.documents[n].name, chance) for n, chance in self._likeliest(count)]

    def leaders(self, count: int = 5) -> list[Leader]:
        documents, reading = self._guesser.documents, self._guesser.reading
        return [
            Leader(documents[n], chance, reading.matched_words(self._exchanges, n))
            for n, chance in self._likeliest(count)
        ]

    def _likeliest(self, count: int) -> list[tuple[int, float]]:
        scores = np.asarray(self._belief.log_documents)
        return [(n, float(np.exp(scores[n]))) for n in np.argsort(-scores, kind="stable")[:count]]

    def _hear(self, attribute: int, text: str) -> None:
        self._exchanges.append(Exchange(attribute, text))
        nlu = self._guesser.reading.understand_last(self._exchanges)
        self._belief = _update(nlu, self._belief, attribute)

    def _move_on(self) -> Move:
        self.turn += 1
        choice = int(_choose(self._guesser.policy, self._belief, max(self._questions_left, 1)))
        if choice == len(self._schema.attributes) or not self._questions_left:
            self._guess = self.ranking(1)[0][0]
            self.move = Move(nlg.guess(self._guess), None)
        else:
            self.move = Move(self._schema.questions[choice], self._schema.attributes[choice])
        return self.move


@jax.jit
def _update(nlu: tracker.Nlu, belief: tracker.Belief, attribute: Array) -> tracker.Belief:
    return tracker.update(belief, attribute, nlu.hear(jax.numpy.int32(0), attribute, belief, None))


@jax.jit
def _choose(policy: Policy, belief: tracker.Belief, questions_left: Array) -> Array:
    return policy.logits(belief, None, questions_left, jax.random.key(0)).argmax()
