"""Simulated games and Table 2's scores."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from dialogue_core.batching import batches
from dialogue_core.errors import UserError
from dialogue_core.intervals import bootstrap
from md3_jax import user
from md3_jax.agent import Agent
from md3_jax.catalogue import Document
from md3_jax.policy import POLICIES, Policy, Spread, document_spread
from md3_jax.reward import total_reward
from md3_jax.rollout import Deal, World, deal, play
from md3_jax.settings import Rules
from md3_jax.values import ValueTable

_GAMES_AT_ONCE = 50


def build_world(agent: Agent, documents: Sequence[Document], q: Array | None = None) -> World:
    """`q` is the agent's reading of the documents, if that is already at hand."""
    table = ValueTable([document.kb_full for document in documents], agent.attributes)
    if not table.numbers:
        raise UserError(
            "the simulated user has nothing to answer with: no document has a value for "
            + ", ".join(agent.attributes)
        )
    return World(
        agent.read_documents([document.text for document in documents]) if q is None else q,
        agent.read_exchanges(user.exchanges(table, agent.attributes)),
        jax.device_put(table.values),
    )


def evaluate(
    agent: Agent, world: World, candidates: int, episodes: int, policy: str = "dapo", seed: int = 0
) -> dict[str, Any]:
    """S1, S3, MRR, turns and reward. With one seed, every policy meets the same games."""
    games = deal(np.random.default_rng(seed), len(world.values), candidates, episodes)
    spread = document_spread(agent.params["policy"]["w_diff"], world.documents)
    key = jax.random.key(seed)
    results = [
        _play_batch(world, spread, batch, numbers, key, POLICIES[policy], agent.rules)
        for (batch, numbers), _ in batches((games, np.arange(episodes)), _GAMES_AT_ONCE)
    ]
    rank, turns, reward = np.concatenate(results, axis=1, dtype=np.float64)[:, :episodes]
    scores = {"s1": rank == 1, "s3": rank <= 3, "mrr": 1 / rank, "turns": turns, "reward": reward}
    means, intervals = bootstrap(
        scores, lambda sums: {name: sums[name] / episodes for name in sums}
    )
    return means | {"intervals": intervals}


@functools.partial(jax.jit, static_argnames=("policy", "rules"))
def _play_batch(
    world: World,
    spread: Spread,
    games: Deal,
    numbers: Array,
    key: PRNGKeyArray,
    policy: Policy,
    rules: Rules,
) -> tuple[Array, Array, Array]:
    def one(game: Deal, number: Array) -> tuple[Array, Array, Array]:
        user_key, policy_key = jax.random.split(jax.random.fold_in(key, number))
        episode = play(world, spread, game, user_key, policy_key, policy, rules)
        return episode.rank, episode.asked.sum() + 1, total_reward(episode, rules)

    return jax.vmap(one)(games, numbers)
