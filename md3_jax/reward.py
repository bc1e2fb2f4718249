"""The paper's reward, as its authors' code gives it."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from md3_jax.rollout import Episode
from md3_jax.settings import Rules


def guess_reward(rank: Array, rules: Rules) -> Array:
    return jnp.where(rank <= rules.rewarded_ranks, 2 * (1 - (rank - 1) / rules.rewarded_ranks), -1)


def total_reward(episode: Episode, rules: Rules) -> Array:
    paid = jnp.maximum(episode.asked.sum() - 1, 0)
    return guess_reward(episode.rank, rules) - rules.question_cost * paid


def returns(episode: Episode, rules: Rules) -> Float[Array, "questions"]:
    """The discounted reward from each question on. The last question gets the guess's reward."""
    turn = jnp.arange(len(episode.asked))
    is_last = turn == episode.asked.sum() - 1
    rewards = jnp.where(is_last, guess_reward(episode.rank, rules), -rules.question_cost)
    return jnp.triu(rules.discount ** jnp.abs(turn - turn[:, None])) @ (rewards * episode.asked)
