"""What a trainable part hands to the training loop."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, PRNGKeyArray

Params = Any


class Term(NamedTuple):
    """One term of a loss: over any rows, sum(total) / sum(count). A bare count has no total."""

    total: Any
    count: Any


Terms = dict[str, Term]
# (params, frozen, row, key) -> terms of that one row.
RowLoss = Callable[[Params, Any, Any, Any], Terms]


@dataclasses.dataclass(frozen=True)
class Trainable:
    init: Callable[[PRNGKeyArray], Params]
    loss: RowLoss
    batch: Callable[[int], Any]
    """A step's rows or `LazyRows`, from the seed and the step alone, always in one shape."""
    unit: str
    """The term whose count is the work done, such as "sentences"."""
    objective: tuple[str, ...]
    """The terms that are added up and minimised. The others are only logged."""
    frozen: Any = None
    """Arrays that the loss reads and that training leaves alone."""
    validate: Callable[[Params], dict[str, float]] | None = None
    scale_update: Callable[[Params], Params] = lambda update: update
    """For weights that should learn faster or slower than the rest."""
    shapes: Callable[[], Params] | None = None
    """The weights' shapes, where `init` would have to read a large file for them."""
    counts_flops: bool = False
    """Its terms count "tokens", and the "flops" of their forward and backward passes."""
    steps_at_once: int = 1
    """In one call to the devices. Short steps would otherwise wait for the host."""


def sum_terms(
    loss: RowLoss,
    params: Params,
    frozen: Any,
    rows: Any,
    keys: Any,
    real: Bool[Array, "rows"],
    row_axes: tuple[str, ...] | None = None,
) -> Terms:
    """The terms of a batch. Rows that only fill it up count for nothing."""
    terms = jax.vmap(loss, (None, None, 0, 0), spmd_axis_name=row_axes)(params, frozen, rows, keys)
    return jax.tree.map(lambda value: jnp.where(real, value, 0).sum(dtype=jnp.float32), terms)


def compute_dtype() -> Any:
    """The type of matrix products. Weights, their updates and losses are always float32."""
    return jnp.float32 if jax.default_backend() == "cpu" else jnp.bfloat16
