"""One compiled, sharded update, for any trainable part."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh
from jaxtyping import Array, PRNGKeyArray

from dialogue_core.batching import row_count, take_rows
from dialogue_core.trainable import Params, Terms, Trainable, sum_terms
from launch.mesh import microbatch_sharding, replicated

MAX_GRADIENT_NORM = 1.0
_ADAM = optax.scale_by_adam()


class State(NamedTuple):
    params: Params
    moments: Any


class Microbatches(NamedTuple):
    """Each leaf is [microbatches, rows, ...]."""

    rows: Any
    number: Any
    """Of the row in its step. It picks the row's key, so dropout ignores how a step is divided."""
    real: Any


class Stepper:
    def __init__(self, part: Trainable, mesh: Mesh, microbatch: int | None, seed: int):
        """`microbatch` is the rows that a device takes at once; None for all of its share."""
        self._part, self._mesh, self._microbatch = part, mesh, microbatch
        self._init_key, self._key = jax.random.split(jax.random.key(seed))
        self._frozen = jax.device_put(part.frozen, replicated(mesh))
        self._update = jax.jit(
            functools.partial(update, part), donate_argnums=0, out_shardings=replicated(mesh)
        )

    def initial_state(self) -> State:
        return self._start_from(self._part.init(self._init_key))

    def restart(self, state: State) -> State:
        """The same weights with a fresh optimiser. Uses up `state`."""
        jax.tree.map(lambda moment: moment.delete(), state.moments)
        return self._start_from(state.params)

    def abstract_state(self) -> State:
        """The state's shapes and shardings."""
        return jax.tree.map(
            lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=x.sharding),
            self.initial_state(),
        )

    def _start_from(self, params: Params) -> State:
        params = jax.device_put(params, replicated(self._mesh))
        return State(params, jax.jit(_ADAM.init, out_shardings=replicated(self._mesh))(params))

    def compile(self, state: State) -> None:
        """Compiles ahead, so that timings can leave it out."""
        self._update.lower(*self._arguments(state, 0, 0.0)).compile()

    def __call__(self, state: State, step: int, rate: float) -> tuple[State, dict[str, Array]]:
        """Uses up `state`."""
        return self._update(*self._arguments(state, step, rate))

    def _arguments(self, state: State, step: int, rate: float) -> tuple[Any, ...]:
        batch = divide(self._part.batch(step), self._mesh.size, self._microbatch)
        batch = jax.device_put(batch, microbatch_sharding(self._mesh))
        return state, self._frozen, batch, jax.random.fold_in(self._key, step), np.float32(rate)


def divide(rows: Any, devices: int, microbatch: int | None) -> Microbatches:
    """Cuts a step's rows into microbatches, and fills up the last."""
    share = -(-row_count(rows) // devices)
    size = devices * min(microbatch or share, share)
    total = -(-row_count(rows) // size) * size
    rows, real = take_rows(rows, 0, total)
    whole = Microbatches(rows, np.arange(total, dtype=np.int32), real)
    return jax.tree.map(lambda leaf: leaf.reshape(-1, size, *leaf.shape[1:]), whole)


def update(
    part: Trainable, state: State, frozen: Any, batch: Microbatches, key: PRNGKeyArray, rate: Array
) -> tuple[State, dict[str, Array]]:
    """Clipped Adam. The rate is an argument, so no schedule or step count is compiled in."""
    gradients, terms = accumulate(part, state.params, frozen, batch, key)
    norm = optax.tree.norm(gradients)
    clipped = optax.tree.scale(MAX_GRADIENT_NORM / jnp.maximum(norm, MAX_GRADIENT_NORM), gradients)
    directions, moments = _ADAM.update(clipped, state.moments)
    params = optax.tree.add_scale(state.params, -rate, part.scale_update(directions))
    means = {
        name: total / jnp.maximum(count, 1)
        for name, (total, count) in terms.items()
        if total is not None
    }
    loss = sum(means[name] for name in part.objective)
    metrics = {"loss": loss, **means, "gradient_norm": norm, part.unit: terms[part.unit].count}
    return State(params, moments), metrics


def accumulate(
    part: Trainable, params: Params, frozen: Any, batch: Microbatches, key: PRNGKeyArray
) -> tuple[Params, Terms]:
    """The gradient of one large batch: each term is divided by its count in the whole step."""

    @jax.jit
    def terms_of(params: Params, micro: Microbatches) -> Terms:
        keys = jax.vmap(jax.random.fold_in, (None, 0))(key, micro.number)
        return sum_terms(part.loss, params, frozen, micro.rows, keys, micro.real)

    def counts_of(micro: Microbatches) -> dict[str, Array]:
        # Counts don't depend on the model's output, so the compiler drops its forward pass.
        return {name: term.count for name, term in terms_of(params, micro).items()}

    counts = jax.tree.map(jnp.sum, jax.lax.map(counts_of, batch))

    def objective(params: Params, micro: Microbatches) -> tuple[Any, Terms]:
        terms = terms_of(params, micro)
        return sum(terms[n].total / jnp.maximum(counts[n], 1) for n in part.objective), terms

    def add(total: Params, micro: Microbatches) -> tuple[Params, Terms]:
        gradients, terms = jax.grad(objective, has_aux=True)(params, micro)
        return optax.tree.add(total, gradients), terms

    gradients, terms = jax.lax.scan(add, optax.tree.zeros_like(params), batch)
    return gradients, jax.tree.map(jnp.sum, terms)
