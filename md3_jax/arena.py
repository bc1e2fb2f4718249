"""Some documents and a simulated user, for an agent and the baselines to play with."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp

from md3_jax.agent import Agent, Reading
from md3_jax.baselines.human import HumanNlu, HumanPolicy
from md3_jax.baselines.lexical import bm25_nlu, overlap_nlu
from md3_jax.baselines.policies import Fixed, Rand
from md3_jax.catalogue import Document
from md3_jax.evaluation import play_games
from md3_jax.policy import Policy
from md3_jax.rollout import World
from md3_jax.settings import Habits, Phrasings, PolicyName
from md3_jax.user import simulate_user


class Arena:
    def __init__(
        self,
        agent: Agent,
        documents: Sequence[Document],
        habits: Habits,
        phrasings: Phrasings,
        seed: int = 0,
    ):
        self.agent, self.documents = agent, documents
        self._texts = [document.text for document in documents]
        self._user, self._exchanges, self._meant = simulate_user(
            documents, agent.schema, habits, phrasings, seed
        )

    @functools.cached_property
    def reading(self) -> Reading:
        return self.agent.read(self._texts)

    def own_world(self) -> World:
        return World(self.reading.understand(self._exchanges), self._user)

    def human_world(self) -> World:
        return World(HumanNlu(self._user.values, jnp.array(self._meant)), self._user)

    def bm25_world(self) -> World:
        return World(bm25_nlu(self._texts, self._exchanges, self.agent.schema), self._user)

    def mrc_world(self, spans: Sequence[Sequence[str]]) -> World:
        return World(overlap_nlu(spans, self._exchanges), self._user)

    def policy(
        self, name: PolicyName, threshold: float | None = None, order: Sequence[str] = ()
    ) -> Policy:
        """`order` is the Fixed policy's. By default it and K are the agent's own."""
        schema = self.agent.schema
        threshold = self.agent.threshold if threshold is None else threshold
        if name == "learned":
            return self.reading.policy(dataclasses.replace(self.agent, threshold=threshold))
        if name == "fixed":
            return Fixed(
                jnp.array(list(map(schema.number, order)) or schema.fixed_order), threshold
            )
        if name == "human":
            return HumanPolicy(self._user.values, threshold)
        return Rand(threshold, attribute_belief=name == "no-uncertainty")

    def transcripts(
        self, world: World, policy: Policy, candidates: int, games: int, seed: int = 0
    ) -> list[dict[str, Any]]:
        """Figure 4: each turn, with the target's rank and belief after it."""
        targets, played = play_games(world, policy, candidates, games, seed)
        transcripts = []
        for game, target in enumerate(targets):
            turns = [
                {
                    "question": self.agent.schema.questions[played.attribute[game, turn]],
                    "answer": self._exchanges[played.utterance[game, turn]].answer,
                    "rank": int(played.rank[game, turn]),
                    "belief": float(played.target_belief[game, turn]),
                }
                for turn in range(played.asked[game].sum())
            ]
            transcripts.append({"target": self.documents[target].name, "turns": turns})
        return transcripts
