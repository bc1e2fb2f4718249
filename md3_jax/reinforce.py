"""REINFORCE, for either agent's policy.

A row is one game in each setting, played several times. The other plays' returns are each play's
baseline.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from dialogue_core.trainable import Params, Term, Terms, Trainable
from md3_jax.policy import Policy
from md3_jax.reward import returns, total_reward
from md3_jax.rollout import Deal, Episode, World, deal, draw_luck, play
from md3_jax.settings import Reward
from md3_jax.tracker import Dense

_EPISODES_PER_STEP = 256
_PLAYS_PER_GAME = 8


class Setting(NamedTuple):
    world: int
    """Its place among the worlds."""
    candidates: int


def reinforce_part(
    init: Callable[[PRNGKeyArray], Params],
    set_up: Callable[[Params, Any], tuple[Policy | Dense, Sequence[World]]],
    frozen: Any,
    documents: int,
    settings: Sequence[Setting],
    reward: Reward,
) -> Trainable:
    """`set_up` makes the policy and the worlds from the weights and `frozen`."""
    rows = _EPISODES_PER_STEP // _PLAYS_PER_GAME // len(settings)

    def loss(params: Params, frozen: Any, row: Any, key: PRNGKeyArray) -> Terms:
        policy, worlds = set_up(params, frozen)
        keys = jax.random.split(key, (len(settings), 2))
        terms = [
            _terms(
                worlds[world],
                policy,
                deal(own[0], documents, min(count, documents)),
                own[1],
                reward,
            )
            for (world, count), own in zip(settings, keys, strict=True)
        ]
        return jax.tree.map(lambda *values: sum(values), *terms)

    # A row's key deals its games, so the rows themselves are empty.
    return Trainable(
        init,
        loss,
        lambda step: np.zeros(rows),
        "episodes",
        ("reinforce",),
        frozen,
        steps_at_once=10,
    )


def _terms(
    world: World, policy: Policy | Dense, game: Deal, key: PRNGKeyArray, reward: Reward
) -> Terms:
    keys = jax.random.split(key, 1 + _PLAYS_PER_GAME)

    def one(policy_key: PRNGKeyArray) -> Episode:
        luck = draw_luck(world.user, game, keys[0], policy_key)
        return play(world, policy, game, luck, explore=True)

    episodes = jax.vmap(one)(keys[1:])
    earned = jax.vmap(returns, (0, None))(episodes, reward)
    moved = jnp.pad(episodes.asked[:, :-1], ((0, 0), (1, 0)), constant_values=True)
    if reward.last_question_free:  # then the guess is no choice, and has no return of its own
        moved = episodes.asked
    others = moved.sum(0) - 1
    baseline = (earned.sum(0) - earned) / jnp.maximum(others, 1)
    advantage = jnp.where(moved & (others > 0), earned - baseline, 0)
    totals = {
        "reinforce": -(advantage * episodes.log_probability),
        "reward": jax.vmap(total_reward, (0, None))(episodes, reward),
        "s1": episodes.rank[:, -1] == 1,
        "turns": episodes.asked.sum(-1) + 1,
    }
    terms = {name: Term(values.sum(), _PLAYS_PER_GAME) for name, values in totals.items()}
    return terms | {"episodes": Term(None, _PLAYS_PER_GAME)}
