"""Top-p sampling without sorting the vocabulary."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from pdnrg_jax.settings import Sampling


def nucleus(probabilities: Float[Array, "vocabulary"], top_p: float) -> Bool[Array, "vocabulary"]:
    """The fewest likeliest tokens that hold `top_p`, and any that tie with the last of them."""
    # Positive floats order as their bits do, so the cut-off can be found bit by bit.
    bits = jax.lax.bitcast_convert_type(probabilities, jnp.int32)

    def try_bit(n: Array, cutoff: Array) -> Array:
        higher = cutoff | (1 << (29 - n))
        return jnp.where(probabilities.sum(where=bits >= higher) >= top_p, higher, cutoff)

    return bits >= jax.lax.fori_loop(0, 30, try_bit, jnp.int32(0))


def sample(logits: Float[Array, "vocabulary"], sampling: Sampling, key: PRNGKeyArray) -> Array:
    if sampling.temperature == 0:
        return logits.argmax()
    logits = logits / sampling.temperature
    kept = nucleus(jax.nn.softmax(logits), sampling.top_p)
    return jax.random.categorical(key, jnp.where(kept, logits, -jnp.inf))
