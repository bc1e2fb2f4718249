"""Rewards of a game."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from md3_jax.rollout import Episode
from md3_jax.settings import Reward


def guess_reward(rank: Array, reward: Reward) -> Array:
    ranks = reward.rewarded_ranks
    return jnp.where(rank <= ranks, 2 * (1 - (rank - 1) / ranks), -1)


def total_reward(episode: Episode, reward: Reward) -> Array:
    return _turn_rewards(episode, reward).sum()


def returns(episode: Episode, reward: Reward) -> Float[Array, "questions"]:
    """The discounted reward from each turn on."""
    turn = jnp.arange(len(episode.asked) + 1)
    discounts = jnp.triu(reward.discount ** jnp.abs(turn - turn[:, None]))
    return (discounts @ _turn_rewards(episode, reward))[:-1]


def _turn_rewards(episode: Episode, reward: Reward) -> Float[Array, "turns"]:
    """A last question that is free gets the guess's reward."""
    turn = jnp.arange(len(episode.asked) + 1)
    last = jnp.maximum(episode.asked.sum() - reward.last_question_free, 0)
    final = jnp.where(turn == last, guess_reward(episode.rank[-1], reward), 0)
    return jnp.where(turn < last, -reward.question_cost, final)
