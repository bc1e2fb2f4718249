"""Dropout whose masks cost next to nothing.

On a CPU, drawing attention masks with threefry takes a large share of a training step. Here the key
gives two words, and each element's draw is an integer hash of those and its index.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray


def dropout(x: Array, rate: float, key: PRNGKeyArray | None) -> Array:
    """Without a key, `x` as it is."""
    if key is None or rate == 0:
        return x
    offset, salt = jax.random.bits(key, (2,), jnp.uint32)
    index = jax.lax.iota(jnp.uint32, x.size).reshape(x.shape)
    draw = _mix(_mix(index + offset) ^ salt)
    return jnp.where(draw >= jnp.uint32(rate * 2**32), x * (1 / (1 - rate)), 0)


def split(key: PRNGKeyArray | None, count: int) -> list[PRNGKeyArray | None]:
    return [None] * count if key is None else list(jax.random.split(key, count))


def _mix(bits: Array) -> Array:
    """MurmurHash3's finaliser."""
    bits = (bits ^ (bits >> 16)) * jnp.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * jnp.uint32(0xC2B2AE35)
    return bits ^ (bits >> 16)
