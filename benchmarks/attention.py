"""Our attention over a row of trees, beside the kernels that JAX offers."""

import functools
import timeit
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from dialogue_core.trainable import compute_dtype
from pdnrg_jax.attention import attend_tree
from pdnrg_jax.loss import rows_at_once

_HEADS, _DEPTH = 12, 64


def attention_milliseconds(length: int) -> dict[str, float | str]:
    """Forward and back, for a microbatch. Without dropout, which JAX's kernels lack."""

    def ours(qkv: Array, ends: Array) -> Array:
        queries, keys, values = qkv.swapaxes(1, 2)
        return attend_tree(queries, keys.swapaxes(1, 2), values, ends, None, 0, None)

    def library(implementation: Any, qkv: Array, ends: Array) -> Array:
        places = jnp.arange(length)[:, None]
        mask = (places >= places.T) & (places < ends[:, None, None])
        queries, keys, values = qkv.swapaxes(0, 1)
        return jax.nn.dot_product_attention(
            queries, keys, values, mask=mask, implementation=implementation
        )

    kernels: dict[str, Callable[..., Array]] = {"ours": jax.vmap(ours)}
    for name in ("xla", "cudnn") if jax.default_backend() == "gpu" else ("xla",):
        kernels[name] = functools.partial(library, name)
    return {name: _time(kernel, length) for name, kernel in kernels.items()}


def _time(kernel: Callable[..., Array], length: int) -> float | str:
    shape = rows_at_once(), 3, length, _HEADS, _DEPTH
    qkv = jax.random.normal(jax.random.key(0), shape, compute_dtype())
    ends = jnp.full((len(qkv), length), length)
    step = jax.jit(jax.grad(lambda qkv, ends: jnp.square(kernel(qkv, ends)).sum()))
    try:
        runs = timeit.repeat(lambda: step(qkv, ends).block_until_ready(), number=1, repeat=10)
    except (NotImplementedError, RuntimeError, ValueError) as refusal:  # cuDNN has many limits
        return str(refusal)
    return 1000 * min(runs)
