"""Simulated games, and the scores of Table 2 and Figure 3."""

import functools
from typing import Any

import jax
import numpy as np
from jaxtyping import Array

from dialogue_core import spread
from dialogue_core.batching import map_rows
from dialogue_core.intervals import bootstrap
from md3_jax.policy import Policy
from md3_jax.reward import total_reward
from md3_jax.rollout import Episode, World, deal, play
from md3_jax.settings import Reward

_CONFIDENT = 0.9


def play_games(
    world: World, policy: Policy, candidates: int, episodes: int, seed: int
) -> tuple[np.ndarray, Episode]:
    """The targets and the episodes. With one seed, every agent meets the same games."""
    world, policy = spread.CURRENT.get().copy((world, policy))
    play_batch = functools.partial(_play_batch, world, policy, candidates, np.uint32(seed))
    # A CPU does best while the candidates fit its cache, and an accelerator when it is kept full.
    at_once = (
        64 if jax.default_backend() == "cpu" else min(episodes, max(64, (1 << 19) // candidates))
    )
    return map_rows(play_batch, np.arange(episodes), at_once)


def evaluate(
    world: World, policy: Policy, candidates: int, episodes: int, seed: int = 0
) -> dict[str, Any]:
    _, played = play_games(world, policy, candidates, episodes, seed)
    rank, confident = played.rank[:, -1], played.top_belief[:, -1] >= _CONFIDENT
    counts = {
        "s1": rank == 1,
        "s3": rank <= 3,
        "mrr": 1 / rank,
        "turns": played.asked.sum(-1) + 1,
        "reward": _paper_rewards(played),
        "confident": confident,
        "confident_s1": confident & (rank == 1),
    }

    def score(sums: dict[str, Any]) -> dict[str, float | None]:
        right = sums["confident_s1"] / sums["confident"] if sums["confident"] else None
        return {name: sums[name] / episodes for name in sums} | {"confident_s1": right}

    means, intervals = bootstrap(counts, score)
    return means | {
        "intervals": intervals,
        "rank_by_turn": [(candidates + 1) / 2, *played.rank.mean(0).tolist()],
        "entropy_by_turn": [float(np.log(candidates)), *played.entropy.mean(0).tolist()],
    }


@functools.partial(jax.jit, static_argnums=2)
def _play_batch(
    world: World, policy: Policy, candidates: int, seed: Array, numbers: Array
) -> tuple[Array, Episode]:
    def one(number: Array) -> tuple[Array, Episode]:
        keys = jax.random.split(jax.random.fold_in(jax.random.key(seed), number), 3)
        game = deal(keys[0], len(world.user.values), candidates)
        target = game.target if game.candidates is None else game.candidates[game.target]
        return target, play(world, policy, game, keys[1], keys[2])

    return jax.vmap(one)(numbers)


@jax.jit
def _paper_rewards(episodes: Episode) -> Array:
    return jax.vmap(total_reward, (0, None))(episodes, Reward())
