"""Tokens per second, and the share of the devices' matrix multiplication rate that they use."""

import functools
import time
from typing import Any

import jax
import jax.numpy as jnp

from dialogue_core.trainable import compute_dtype


@functools.cache
def matmul_rate() -> float:
    """One device's best FLOP/s on a large square product, in the type that training uses."""
    size = 1536 if jax.default_backend() == "cpu" else 8192
    square = jax.random.normal(jax.random.key(0), (size, size), compute_dtype())
    seconds = []
    for _ in range(6):
        start = time.perf_counter()
        jnp.matmul(square, square).block_until_ready()
        seconds.append(time.perf_counter() - start)
    return 2 * size**3 / min(seconds)


def throughput(values: dict[str, Any], seconds: float, devices: int) -> dict[str, float]:
    """Takes "flops" out of a step's metrics. CPU devices share their host's cores."""
    if "flops" not in values:
        return {}
    rate = matmul_rate() * (jax.process_count() if jax.default_backend() == "cpu" else devices)
    return {
        "tokens_per_second": values["tokens"] / seconds,
        "matmul_share": values.pop("flops") / seconds / rate,
    }
