"""Layers that the document encoder and the NLU share."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int


class BiGRU(nn.Module):
    """A bidirectional GRU that starts afresh wherever `segment` changes.

    So a document's sentences lie end to end, where padding each would mostly compute nothing.
    """

    hidden: int
    dtype: Any

    @nn.compact
    def __call__(
        self, x: Float[Array, "batch time in"], segment: Int[Array, "batch time"]
    ) -> Float[Array, "batch time 2*hidden"]:
        x, segment = x.swapaxes(0, 1), segment.T
        forward = self._run("forward", x, segment == jnp.roll(segment, 1, 0), reverse=False)
        backward = self._run("backward", x, segment == jnp.roll(segment, -1, 0), reverse=True)
        return jnp.concatenate([forward, backward], -1).swapaxes(0, 1)

    def _run(self, name: str, x: Array, continues: Array, reverse: bool) -> Array:
        inputs = nn.Dense(3 * self.hidden, dtype=self.dtype, name=f"{name}_input")(x)
        shape = (self.hidden, 3 * self.hidden)
        kernel = self.param(f"{name}_kernel", nn.initializers.lecun_normal(), shape)

        def step(state: Array, item: tuple[Array, ...]) -> tuple[Array, Array]:
            x_reset, x_update, x_new, continues = item
            state = jnp.where(continues[:, None], state, 0)
            h_reset, h_update, h_new = jnp.split(state @ kernel.astype(self.dtype), 3, -1)
            update = nn.sigmoid(x_update + h_update)
            new = jnp.tanh(x_new + nn.sigmoid(x_reset + h_reset) * h_new)
            state = update * state + (1 - update) * new
            return state, state

        start = jnp.zeros((x.shape[1], self.hidden), self.dtype)
        # Split before the loop: inside it, a CPU's step takes twice as long.
        items = *jnp.split(inputs, 3, -1), continues
        return jax.lax.scan(step, start, items, reverse=reverse)[1]


class AttentionScores(nn.Module):
    """HAN's attention before its softmax, with one context vector for each of `heads`."""

    heads: int
    dtype: Any

    @nn.compact
    def __call__(self, states: Float[Array, "*batch width"]) -> Float[Array, "*batch heads"]:
        hidden = jnp.tanh(nn.Dense(states.shape[-1] // 2, dtype=self.dtype)(states))
        return nn.Dense(self.heads, use_bias=False, dtype=self.dtype)(hidden).astype(jnp.float32)


class WithSkip(nn.Module):
    """Adds a GRU's summary, through a gate that starts shut, to the embeddings that it attended to.

    A GRU alone learns the training set's names by heart. The embeddings carry names it never saw.
    """

    @nn.compact
    def __call__(self, summary: Array, embeddings: Array) -> Array:
        gate = self.param("gate", nn.initializers.zeros, summary.shape[-1:])
        mixed = embeddings.astype(jnp.float32) + gate * summary
        return mixed * jax.lax.rsqrt(jnp.mean(mixed**2, -1, keepdims=True) + 1e-6)


def masked_softmax(scores: Array, mask: Bool[Array, "..."]) -> Array:
    """Softmax over the last axis; all zeros where the mask leaves nothing."""
    return nn.softmax(jnp.where(mask, scores, -1e9)) * mask
