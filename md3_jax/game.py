"""A game with a real user."""

import dataclasses
import functools
from collections.abc import Sequence

import jax
import numpy as np
from jaxtyping import Array

from dialogue_core.errors import UserError
from dialogue_core.files import expect
from md3_jax import nlg, policy, tracker
from md3_jax.agent import Agent
from md3_jax.catalogue import Document
from md3_jax.nlu import Meaning


@dataclasses.dataclass(frozen=True)
class Move:
    text: str
    attribute: str | None
    """What the agent asks about; None when it guesses."""


class Guesser:
    """An agent that has read a catalogue. It can play any number of games."""

    def __init__(self, agent: Agent, documents: Sequence[Document]):
        self.agent = agent
        self.names = [document.name for document in documents]
        self.documents = agent.read_documents([document.text for document in documents])
        self.spread = policy.document_spread(agent.params["policy"]["w_diff"], self.documents)

    def start(self) -> "Game":
        return Game(self)


class Game:
    def __init__(self, guesser: Guesser):
        self._guesser = guesser
        self._belief = tracker.initial_belief(*guesser.spread.shape)
        self.turn = 1
        self.move = self._next_move()

    def answer(self, text: str) -> Move:
        """Takes the answer to `move`, and makes the next move. A blank means "I don't know"."""
        if self.move.attribute is None:
            raise UserError("the agent has made its guess; start a new game")
        text = expect(text, str, "an answer").strip() or nlg.answer(self.move.attribute, None, 0)
        meanings = self._guesser.agent.read_exchanges([(self.move.text, text)])
        self._belief = _hear(self._belief, meanings, self._guesser.documents)
        self.turn += 1
        self.move = self._next_move()
        return self.move

    def ranking(self, count: int = 5) -> list[tuple[str, float]]:
        """The likeliest documents, each with its probability."""
        belief = np.asarray(self._belief.log_documents)
        leaders = np.argsort(-belief, kind="stable")[:count]
        return [(self._guesser.names[i], float(np.exp(belief[i]))) for i in leaders]

    def _next_move(self) -> Move:
        agent = self._guesser.agent
        sure, choice = _decide(self._guesser.spread, self._belief, agent.rules.threshold)
        if sure or self.turn == agent.rules.max_turns:
            return Move(nlg.guess(self.ranking(1)[0][0]), None)
        attribute = agent.attributes[int(choice)]
        return Move(nlg.question(attribute), attribute)


@jax.jit
def _hear(belief: tracker.Belief, meanings: Meaning, documents: Array) -> tracker.Belief:
    return tracker.update(belief, jax.tree.map(lambda batch: batch[0], meanings), documents)


@functools.partial(jax.jit, static_argnums=2)
def _decide(spread: Array, belief: tracker.Belief, threshold: float) -> tuple[Array, Array]:
    return tracker.is_sure(belief, threshold), policy.greedy(spread, belief)
