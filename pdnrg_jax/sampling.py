"""Top-p sampling without sorting the vocabulary."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from pdnrg_jax.settings import Sampling

_BLOCK = 256


def nucleus(probabilities: Float[Array, "vocabulary"], top_p: float) -> Bool[Array, "vocabulary"]:
    """The fewest likeliest tokens that hold `top_p`, and any that tie with the last of them."""
    # Positive floats order as their bits do, so the cut-off can be found bit by bit.
    bits = jax.lax.bitcast_convert_type(probabilities, jnp.int32)

    def try_bit(n: Array, cutoff: Array) -> Array:
        higher = cutoff | (1 << (29 - n))
        return jnp.where(((bits >= higher) * probabilities).sum() >= top_p, higher, cutoff)

    return bits >= jax.lax.fori_loop(0, 30, try_bit, jnp.int32(0))


def sample(logits: Float[Array, "vocabulary"], sampling: Sampling, key: PRNGKeyArray) -> Array:
    if sampling.temperature == 0:
        return logits.argmax()
    probabilities = jax.nn.softmax(logits / sampling.temperature)
    kept = jnp.where(nucleus(probabilities, sampling.top_p), probabilities, 0)
    # A block, then a token in it: two short draws, where one would take a random number per token.
    blocks = jnp.pad(kept, (0, -len(kept) % _BLOCK)).reshape(-1, _BLOCK)
    block_key, token_key = jax.random.split(key)
    block = jax.random.categorical(block_key, jnp.log(blocks.sum(1)))
    return block * _BLOCK + jax.random.categorical(token_key, jnp.log(blocks[block]))
