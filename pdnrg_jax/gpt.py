"""GPT-1 and GPT-2, with a language head and a choice head. Each call takes one row of tokens."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from dialogue_core.dropout import dropout, split
from dialogue_core.trainable import Params
from pdnrg_jax.attention import AnyCache, attend_tree


@dataclasses.dataclass(frozen=True)
class GPTConfig:
    vocabulary: int
    positions: int
    width: int
    layers: int
    heads: int
    inner: int
    pre_norm: bool
    """GPT-2 normalises before each sublayer and at the end, GPT-1 after each sublayer."""
    epsilon: float
    embedding_dropout: float
    attention_dropout: float
    residual_dropout: float
    choice_dropout: float


class Tokens(NamedTuple):
    ids: Int[Any, "length"]
    positions: Int[Any, "length"]
    segments: Int[Any, "length"] | None
    """Rows of the token table, as Hugging Face's `token_type_ids` are."""


def _weights_first(weights: Float[Array, "out in"], x: Float[Array, "length in"]) -> Array:
    """`x @ weights.T`. For a few tokens, a CPU is up to twice as fast in this order."""
    product = jnp.einsum("oi,ti->ot", weights, x, preferred_element_type=jnp.float32)
    return jax.lax.optimization_barrier(product).T  # or the compiler would swap them back


class _ServingDense(nn.Module):
    features: int
    dtype: Any

    @nn.compact
    def __call__(self, x: Array) -> Array:
        kernel = self.param("kernel", nn.initializers.zeros, (self.features, x.shape[-1]))
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        return (_weights_first(kernel, x.astype(self.dtype)) + bias).astype(self.dtype)


class Block(nn.Module):
    config: GPTConfig
    dtype: Any
    serving: bool

    def setup(self) -> None:
        width = self.config.width
        self.ln_1, self.ln_2 = nn.LayerNorm(self.config.epsilon), nn.LayerNorm(self.config.epsilon)
        dense = _ServingDense if self.serving else nn.Dense
        self.qkv = dense(3 * width, dtype=self.dtype)
        self.out = dense(width, dtype=self.dtype)
        self.up = dense(self.config.inner, dtype=self.dtype)
        self.down = dense(width, dtype=self.dtype)

    def __call__(
        self, x: Array, ends: Array, wanted: Array | None, key: PRNGKeyArray | None
    ) -> Array:
        attention_key, key = split(key, 2)
        rate = self.config.attention_dropout
        attended = attend_tree(*self._project(x), ends, wanted, rate, attention_key)
        return self._finish(x if wanted is None else x[wanted], attended, key)

    def extend(
        self, x: Array, slots: Array, visible: Array, cache: AnyCache
    ) -> tuple[Array, AnyCache]:
        queries, keys, values = self._project(x)
        cache = cache.write(slots, keys, values)
        return self._finish(x, cache.attend(queries, visible), None), cache

    def _project(self, x: Array) -> tuple[Array, Array, Array]:
        qkv = self.qkv(self.ln_1(x) if self.config.pre_norm else x)
        queries, keys, values = qkv.reshape(len(x), 3, self.config.heads, -1).transpose(1, 2, 0, 3)
        return queries, keys.swapaxes(1, 2), values

    def _finish(self, x: Array, attended: Array, key: PRNGKeyArray | None) -> Array:
        keys, rate = split(key, 2), self.config.residual_dropout
        x = x + dropout(self.out(attended.swapaxes(0, 1).reshape(x.shape)), rate, keys[0])
        if self.config.pre_norm:
            return x + dropout(self.down(nn.gelu(self.up(self.ln_2(x)))), rate, keys[1])
        x = self.ln_1(x)
        return self.ln_2(x + dropout(self.down(nn.gelu(self.up(x))), rate, keys[1]))


class GPT(nn.Module):
    config: GPTConfig
    dtype: Any = jnp.float32
    remat: bool = False
    """Keep only each block's input for the backward pass."""
    serving: bool = False
    """It takes the weights that `for_serving` gives."""

    def setup(self) -> None:
        config, normal = self.config, nn.initializers.normal(0.02)
        self.wte = self.param("wte", normal, (config.vocabulary, config.width))
        self.wpe = self.param("wpe", normal, (config.positions, config.width))
        block = nn.remat(Block, methods=["__call__"]) if self.remat else Block
        self.h = [block(config, self.dtype, self.serving) for _ in range(config.layers)]
        self.ln_f = nn.LayerNorm(config.epsilon) if config.pre_norm else lambda x: x
        self.choice = nn.Dense(1, kernel_init=normal)

    def __call__(
        self,
        tokens: Tokens,
        ends: Int[Array, "length"],
        wanted: Int[Array, "wanted"] | None = None,
        key: PRNGKeyArray | None = None,
    ) -> Float[Array, "wanted width"]:
        """The last states of the tokens at `wanted` (default: all). A key turns dropout on.

        Token j is visible from j up to, not including, `ends[j]`.
        """
        keys = split(key, 1 + len(self.h))
        x = dropout(self._embed(tokens), self.config.embedding_dropout, keys[-1])
        for block, block_key in zip(self.h, keys, strict=False):
            # Nothing attends to the last block's output, so it computes only what is wanted.
            x = block(x, ends, wanted if block is self.h[-1] else None, block_key)
        return self.ln_f(x)

    def extend(
        self,
        tokens: Tokens,
        slots: Int[Array, "length"],
        visible: Bool[Array, "length slots"],
        caches: Sequence[AnyCache],
    ) -> tuple[Array, list[AnyCache]]:
        """Puts tokens in the caches, over whatever stood in their slots."""
        x, extended = self._embed(tokens), []
        for block, cache in zip(self.h, caches, strict=True):
            x, cache = block.extend(x, slots, visible, cache)
            extended.append(cache)
        return self.ln_f(x), extended

    def word_logits(self, states: Array) -> Float[Array, "length vocabulary"]:
        states, table = states.astype(self.dtype), self.wte.astype(self.dtype)
        if self.serving:
            return _weights_first(table, states)
        return jnp.einsum("tw,vw->tv", states, table, preferred_element_type=jnp.float32)

    def choice_logits(self, states: Array, key: PRNGKeyArray | None = None) -> Array:
        return self.choice(dropout(states, self.config.choice_dropout, key))[..., 0]

    def _embed(self, tokens: Tokens) -> Array:
        x = self.wte[tokens.ids] + self.wpe[tokens.positions]
        return x if tokens.segments is None else x + self.wte[tokens.segments]


def for_serving(gpt: GPT, params: Params) -> tuple[GPT, Params]:
    """The same model, with its blocks' kernels transposed and cast once, not for each token."""

    def prepare(path: Any, weights: Array) -> Array:
        is_kernel = path[0].key.startswith("h_") and path[-1].key == "kernel"
        return jnp.transpose(weights).astype(gpt.dtype) if is_kernel else weights

    return gpt.clone(serving=True), jax.tree.map_with_path(prepare, params)
