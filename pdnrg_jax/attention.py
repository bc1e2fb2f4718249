"""Attention over a row of trees, and over a key-value cache."""

from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from dialogue_core.dropout import dropout, split

Heads = Float[Array, "heads length depth"]
# Transposed, so that decoding doesn't transpose the whole cache for each token.
Keys = Float[Array, "heads depth length"]

ROWS = "rows"  # the name of the axis that decoding is vmapped over
_QUERY_BLOCK = 128


class Cache(NamedTuple):
    """One layer's keys and values."""

    keys: Keys
    values: Heads

    def write(self, slots: Array, keys: Keys, values: Heads) -> "Cache":
        if len(slots) == 1:  # XLA rewrites a scatter of one item, and then copies the whole cache
            slots, keys, values = slots.repeat(2), keys.repeat(2, 2), values.repeat(2, 1)
        return Cache(
            self.keys.at[..., slots].set(keys, mode="drop"),
            self.values.at[:, slots].set(values, mode="drop"),
        )

    def attend(self, queries: Heads, visible: Array) -> Heads:
        return attend(queries, *self, visible)


class SplitCache(NamedTuple):
    """Its later slots are seldom needed, and cost nothing until a row under ROWS sees one."""

    near: Cache
    far: Cache

    def write(self, slots: Array, keys: Keys, values: Heads) -> "SplitCache":
        near, far = (part.values.shape[1] for part in self)
        beyond = jnp.where(slots < near, far, slots - near)
        return SplitCache(
            self.near.write(slots, keys, values),
            self.far.write(beyond, keys, values) if far else self.far,
        )

    def attend(self, queries: Heads, visible: Array) -> Heads:
        near, far = (part.values.shape[1] for part in self)

        def to_near() -> Heads:
            return self.near.attend(queries, visible[:, :near])

        def to_all() -> Heads:
            keys, values = zip(*self, strict=True)
            return attend(queries, jnp.concatenate(keys, 2), jnp.concatenate(values, 1), visible)

        if not far:
            return to_near()
        return jax.lax.cond(
            jax.lax.pmax(visible[:, near:].any().astype(int), ROWS), to_all, to_near
        )


AnyCache = TypeVar("AnyCache", Cache, SplitCache)


def attend(
    queries: Heads,
    keys: Keys,
    values: Heads,
    visible: Bool[Array, "queries keys"],
    rate: float = 0.0,
    key: PRNGKeyArray | None = None,
) -> Heads:
    queries = queries * queries.shape[-1] ** -0.5
    scores = jnp.einsum("hqd,hdk->hqk", queries, keys, preferred_element_type=jnp.float32)
    weights = dropout(jax.nn.softmax(jnp.where(visible, scores, -1e30)), rate, key)
    return weights.astype(values.dtype) @ values


def attend_tree(
    queries: Heads,
    keys: Keys,
    values: Heads,
    ends: Int[Array, "length"],
    wanted: Int[Array, "wanted"] | None,
    rate: float,
    key: PRNGKeyArray | None,
) -> Heads:
    """Each token attends to its ancestors. Trees lie in preorder; j's subtree ends at `ends[j]`."""
    length = len(ends)

    def attend_from(picked: Heads, places: Array, stop: int, key: PRNGKeyArray | None) -> Heads:
        visible = (jnp.arange(stop) <= places[:, None]) & (places[:, None] < ends[:stop])
        return attend(picked, keys[..., :stop], values[:, :stop], visible, rate, key)

    if wanted is not None:
        return attend_from(queries[:, wanted], wanted, length, key)
    # No token sees a later one, so a block of queries skips the keys after it.
    starts = range(0, length, _QUERY_BLOCK)
    blocks = []
    for start, block_key in zip(starts, split(key, len(starts)), strict=True):
        stop = min(start + _QUERY_BLOCK, length)
        blocks.append(attend_from(queries[:, start:stop], jnp.arange(start, stop), stop, block_key))
    return jnp.concatenate(blocks, 1)
