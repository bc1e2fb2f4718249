"""REINFORCE for DaPO, alone or jointly with the NLU."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from dialogue_core.trainable import Params, Trainable
from md3_jax.catalogue import Document
from md3_jax.paper.agent import PaperReading
from md3_jax.paper.nlu import LearningNlu
from md3_jax.paper.policy import LearningDaPO, q_diff
from md3_jax.paper.vocabulary import pad_texts
from md3_jax.reinforce import Setting, reinforce_part
from md3_jax.rollout import World
from md3_jax.settings import USERS, Reward
from md3_jax.user import simulate_user

_CANDIDATES = 32


def policy_part(
    reading: PaperReading, documents: Sequence[Document], reward: Reward, joint: bool
) -> Trainable:
    """Its weights are "w_diff" and, if `joint`, "nlu"."""
    agent = reading.agent
    user, exchanges, _ = simulate_user(documents, agent.schema, USERS["paper"], "train", 0)
    nlu: Any
    if joint:
        texts = agent.tokenize(exchanges)
        utterances = pad_texts(texts, max(len(text.tokens) for text in texts))
        nlu = LearningNlu(agent.nlu, None, agent.params["embeddings"], reading.q, utterances)
    else:
        nlu = reading.understand(exchanges)

    def init(key: PRNGKeyArray) -> Params:
        w_diff = {"w_diff": jnp.zeros(reading.q.shape[-1])}
        return w_diff | {"nlu": agent.params["nlu"]} if joint else w_diff

    def set_up(params: Params, frozen: Any) -> tuple[LearningDaPO, list[World]]:
        differences, nlu, user = frozen
        policy = LearningDaPO(
            differences, params["w_diff"], agent.threshold, agent.attribute_belief
        )
        return policy, [World(nlu.replace(params=params["nlu"]) if joint else nlu, user)]

    frozen = q_diff(reading.q), nlu, user
    settings = [Setting(0, _CANDIDATES)]
    return reinforce_part(init, set_up, frozen, len(documents), settings, reward)
