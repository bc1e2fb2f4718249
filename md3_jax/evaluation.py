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
from md3_jax.rollout import Deal, Episode, Luck, World, deal, draw_luck, play
from md3_jax.settings import Reward
from md3_jax.tracker import Dense

_CONFIDENT = 0.9


def play_games(
    world: World, policy: Policy, candidates: int, episodes: int, seed: int
) -> tuple[np.ndarray, Episode]:
    """The targets and the episodes. With one seed, every agent meets the same games."""
    world, policy = spread.CURRENT.get().copy((world, policy))
    # A CPU does best while the candidates fit its cache, and an accelerator when it is kept full.
    if jax.default_backend() == "cpu":
        per_call, together = 256, 16 if isinstance(world.nlu, Dense) else 64
    else:
        per_call = together = max(64, (1 << 19) // candidates)
    together *= spread.CURRENT.get().rows
    play_batch = functools.partial(
        _play_batch, world, policy, candidates, together, np.uint32(seed)
    )
    return map_rows(play_batch, np.arange(episodes), per_call)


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


@functools.partial(jax.jit, static_argnums=(2, 3))
def _play_batch(
    world: World, policy: Policy, candidates: int, together: int, seed: Array, numbers: Array
) -> tuple[Array, Episode]:
    def prepare(number: Array) -> tuple[Deal, Luck]:
        keys = jax.random.split(jax.random.fold_in(jax.random.key(seed), number), 3)
        game = deal(keys[0], len(world.user.values), candidates)
        return game, draw_luck(world.user, game, keys[1], keys[2])

    def one(prepared: tuple[Deal, Luck]) -> tuple[Array, Episode]:
        return prepared[0].document, play(world, policy, *prepared)

    # Each device keeps its own games: they are spread over the second axis, which is vmapped.
    prepared = jax.vmap(jax.vmap(prepare))(numbers.reshape(together, -1).T)
    played = jax.lax.map(jax.vmap(one), prepared)
    return jax.tree.map(lambda x: x.swapaxes(0, 1).reshape(-1, *x.shape[2:]), played)


@jax.jit
def _paper_rewards(episodes: Episode) -> Array:
    return jax.vmap(total_reward, (0, None))(episodes, Reward())
