"""REINFORCE for the grounded agent: with both users, among 32 candidates and among all."""

from collections.abc import Sequence
from typing import Any

import jax
from jaxtyping import PRNGKeyArray

from dialogue_core.trainable import Params, Trainable
from md3_jax.catalogue import Document
from md3_jax.grounded.agent import GroundedReading
from md3_jax.grounded.policy import Chooser
from md3_jax.reinforce import Setting, reinforce_part
from md3_jax.rollout import World
from md3_jax.settings import USERS, Reward
from md3_jax.tracker import initial_belief
from md3_jax.user import simulate_user


def policy_part(
    reading: GroundedReading, documents: Sequence[Document], reward: Reward
) -> Trainable:
    schema = reading.agent.schema
    worlds = []
    for habits in USERS.values():
        user, exchanges, _ = simulate_user(documents, schema, habits, "train", 0)
        worlds.append(World(reading.understand(exchanges), user))
    untrained = reading.policy(reading.agent)

    @jax.jit
    def init(key: PRNGKeyArray) -> Params:
        inputs = untrained.inputs(initial_belief(len(documents), len(schema.attributes)), None)
        return Chooser().init(key, *inputs, 1)["params"]

    def set_up(params: Params, frozen: Any) -> Any:
        policy, worlds = frozen
        return policy.replace(params=params), worlds

    settings = [Setting(w, count) for w in range(len(worlds)) for count in (32, len(documents))]
    return reinforce_part(init, set_up, (untrained, worlds), len(documents), settings, reward)
