"""Top-p sampling without sorting the vocabulary."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from pdnrg_jax.settings import Sampling

_BLOCK = 256
_TINY = 1e-30  # above 0 in float32, so that the likeliest token is always kept


class _Draw(NamedTuple):
    token: Array
    weight: Array
    betters: Float[Array, "blocks"]
    """The weight of the likelier tokens."""
    key: PRNGKeyArray


def sample(logits: Float[Array, "vocabulary"], sampling: Sampling, key: PRNGKeyArray) -> Array:
    """A token whose betters together hold less than `top_p`, in proportion to its probability.

    A draw outside the nucleus is drawn again from its betters. Most first draws are kept.
    """
    if sampling.temperature == 0:
        return logits.argmax()
    padded = jnp.pad(logits, (0, -len(logits) % _BLOCK), constant_values=-jnp.inf)
    blocks = jnp.exp((padded - padded.max()) / sampling.temperature).reshape(-1, _BLOCK)

    def above(weights: Array, floor: Array) -> Array:
        return jnp.where(weights > floor, weights, 0)

    def draw(last: _Draw) -> _Draw:
        # A block, then a token in it: one long draw would take a random number for each token.
        key, block_key, place_key = jax.random.split(last.key, 3)
        block = jax.random.categorical(block_key, jnp.log(last.betters))
        place = jax.random.categorical(place_key, jnp.log(above(blocks[block], last.weight)))
        weight = blocks[block, place]
        return _Draw(block * _BLOCK + place, weight, above(blocks, weight).sum(1), key)

    start = _Draw(jnp.int32(0), jnp.float32(0), blocks.sum(1), key)
    enough = max(sampling.top_p, _TINY) * start.betters.sum()
    return jax.lax.while_loop(lambda last: last.betters.sum() >= enough, draw, start).token
