"""REINFORCE for DaPO.

A row is one game played several times. The other plays' returns are each play's baseline.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from dialogue_core.trainable import Params, Term, Terms, Trainable
from md3_jax import policy, reward
from md3_jax.agent import Agent
from md3_jax.evaluation import evaluate
from md3_jax.rollout import Deal, Episode, World, deal, play

_ROWS = 32
_PLAYS_PER_ROW = 8
_CANDIDATES = 32
_VALIDATION_GAMES = 2000


def policy_part(agent: Agent, world: World, validation: World, seed: int) -> Trainable:
    rules, documents = agent.rules, len(world.values)

    def batch(step: int) -> Deal:
        rng = np.random.default_rng([seed, step])
        return deal(rng, documents, min(_CANDIDATES, documents), _ROWS)

    def loss(params: Params, world: World, game: Deal, key: PRNGKeyArray) -> Terms:
        spread = policy.document_spread(params["w_diff"], world.documents)
        keys = jax.random.split(key, 1 + _PLAYS_PER_ROW)

        def one(policy_key: PRNGKeyArray) -> tuple[Episode, Any, Any]:
            episode = play(world, spread, game, keys[0], policy_key, policy.sampled, rules)
            return episode, reward.returns(episode, rules), reward.total_reward(episode, rules)

        episodes, returns, rewards = jax.vmap(one)(keys[1:])
        others = episodes.asked.sum(0) - 1
        baseline = (returns.sum(0) - returns) / jnp.maximum(others, 1)
        advantage = jnp.where(episodes.asked & (others > 0), returns - baseline, 0)
        return {
            "reinforce": Term(-(advantage * episodes.log_probability).sum(), _PLAYS_PER_ROW),
            "reward": Term(rewards.sum(), _PLAYS_PER_ROW),
            "s1": Term((episodes.rank == 1).sum(), _PLAYS_PER_ROW),
            "episodes": Term(None, _PLAYS_PER_ROW),
        }

    def init(key: PRNGKeyArray) -> Params:
        return {"w_diff": jnp.zeros(world.documents.shape[-1])}

    def validate(params: Params) -> dict[str, float]:
        candidates = min(_CANDIDATES, len(validation.values))
        player = agent.with_params(policy=params)
        scores = evaluate(player, validation, candidates, _VALIDATION_GAMES, seed=seed)
        return {name: scores[name] for name in ("s1", "turns", "reward")}

    return Trainable(init, loss, batch, "episodes", ("reinforce",), world, validate)
