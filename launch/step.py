"""One compiled, sharded update, for any trainable part."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, PRNGKeyArray

from dialogue_core.batching import LazyRows, stack
from dialogue_core.trainable import Params, Terms, Trainable, sum_terms
from launch.mesh import (
    ROW_AXES,
    keeping_rows_apart,
    place,
    replicated,
    row_devices,
    weight_shardings,
)

Seeds = int | Sequence[int]
Metrics = dict[str, Array]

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
    def __init__(self, part: Trainable, mesh: Mesh, microbatch: int | None, seed: Seeds):
        """`microbatch` is the rows that a device takes at once; None for all of its share.

        With several seeds, as many runs train in one program, and the state has a row for each.
        """
        if mesh.size > mesh.shape["data"]:
            part = dataclasses.replace(part, loss=keeping_rows_apart(mesh, part.loss))
        self.part, self.mesh, self._microbatch = part, mesh, microbatch
        self._seeds = np.array(seed, np.uint32)
        self._frozen, self._placed_seeds = place((part.frozen, self._seeds), replicated(mesh))
        self._row_sharding = NamedSharding(mesh, PartitionSpec(None, None, ROW_AXES))

    def initial_state(self) -> State:
        members = [self.part.init(_keys(seed)[0]) for seed in self._seeds.ravel()]
        return self._start_from(stack(members) if self._seeds.ndim else members[0])

    def restart(self, state: State) -> State:
        """The same weights with a fresh optimiser. Uses up `state`."""
        jax.tree.map(lambda moment: moment.delete(), state.moments)
        return self._with_moments(state.params)

    @functools.cached_property
    def abstract_state(self) -> State:
        """The state's shapes and shardings."""
        shapes = (
            self.part.shapes() if self.part.shapes else jax.eval_shape(self.part.init, _keys(0)[0])
        )
        params = jax.tree.map(
            lambda x: jax.ShapeDtypeStruct((*self._seeds.shape, *x.shape), x.dtype), shapes
        )
        state = State(params, jax.eval_shape(self._for_each_seed(_ADAM.init), params))
        return jax.tree.map(
            lambda x, sharding: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding),
            *(state, weight_shardings(self.mesh, state)),
        )

    def lower(self) -> Any:
        return self.jitted.lower(self.abstract_state, *self.arguments(0, [0.0]))

    def __call__(self, state: State, step: int, rates: Sequence[Any]) -> tuple[State, Metrics]:
        """A step for each rate, up to the part's `steps_at_once`. Uses up `state`."""
        return self.jitted(state, *self.arguments(step, rates))

    def arguments(self, step: int, rates: Sequence[Any]) -> tuple[Any, ...]:
        taken = np.minimum(np.arange(self.part.steps_at_once), len(rates) - 1)
        batches = [self._own_rows(step + n) for n in range(len(rates))]
        batch = jax.tree.map(self._to_devices, stack([batches[n] for n in taken]))
        all_rates = np.array([np.broadcast_to(rates[n], self._seeds.shape) for n in taken], "f4")
        return (
            self._frozen,
            batch,
            self._placed_seeds,
            np.int32(step),
            np.int32(len(rates)),
            all_rates,
        )

    @functools.cached_property
    def jitted(self) -> Any:
        def one(
            state: State, frozen: Any, batch: Any, seed: Array, step: Array, rate: Array
        ) -> Any:
            key = jax.random.fold_in(_keys(seed)[1], step)
            return update(self.part, state, frozen, batch, key, rate)

        each = self._for_each_seed(one, (0, None, None, 0, None, 0))

        def steps(
            state: State,
            frozen: Any,
            batches: Any,
            seeds: Array,
            first: Array,
            count: Array,
            rates: Array,
        ) -> tuple[State, Metrics]:
            def take(n: Any, state: State) -> Any:
                batch = jax.tree.map(lambda leaf: leaf[n], batches)
                return each(state, frozen, batch, seeds, first + n, rates[n])

            if len(rates) == 1:
                state, metrics = take(0, state)
                return state, {name: value[None] for name, value in metrics.items()}

            def take_and_note(n: Array, carried: Any) -> Any:
                state, metrics = take(n, carried[0])
                return state, jax.tree.map(lambda all, one: all.at[n].set(one), carried[1], metrics)

            take = jax.jit(take)  # traced once, for its shapes and for the loop
            shapes = jax.eval_shape(take, count, state)[1]
            blank = {name: jnp.zeros((len(rates), *x.shape)) for name, x in shapes.items()}
            return jax.lax.fori_loop(jnp.int32(0), count, take_and_note, (state, blank))

        return jax.jit(
            steps, donate_argnums=0, out_shardings=(self._shardings, replicated(self.mesh))
        )

    @property
    def _shardings(self) -> State:
        return jax.tree.map(lambda leaf: leaf.sharding, self.abstract_state)

    def _for_each_seed(self, function: Any, in_axes: Any = 0) -> Any:
        return jax.vmap(function, in_axes) if self._seeds.ndim else function

    def _start_from(self, params: Params) -> State:
        """From the host, each device gets only its own part."""
        return self._with_moments(place(jax.device_get(params), self._shardings.params))

    def _with_moments(self, params: Params) -> State:
        init = jax.jit(self._for_each_seed(_ADAM.init), out_shardings=self._shardings.moments)
        return State(params, init(params))

    def _own_rows(self, step: int) -> Microbatches:
        """This host's part of each microbatch. The last is filled up with rows that aren't real."""
        rows = self.part.batch(step)
        rows = rows if isinstance(rows, LazyRows) else LazyRows.of(rows)
        devices = row_devices(self.mesh)
        share = -(-rows.size // devices)
        size = devices * min(self._microbatch or share, share)
        numbers = np.arange(-(-rows.size // size) * size, dtype=np.int32).reshape(-1, size)
        numbers = numbers.reshape(len(numbers), devices, -1)[:, self._own_shares].reshape(
            len(numbers), -1
        )
        taken = rows.take(np.minimum(numbers.ravel(), rows.size - 1))
        taken = jax.tree.map(lambda leaf: leaf.reshape(*numbers.shape, *leaf.shape[1:]), taken)
        return Microbatches(taken, numbers, numbers < rows.size)

    @functools.cached_property
    def _own_shares(self) -> list[int]:
        places = self._row_sharding.addressable_devices_indices_map((1, 1, row_devices(self.mesh)))
        return sorted({index[2].start or 0 for index in places.values()})  # type: ignore[index]

    def _to_devices(self, own: np.ndarray) -> Array:
        rows = own.shape[2] // len(self._own_shares) * row_devices(self.mesh)
        shape = (*own.shape[:2], rows, *own.shape[3:])
        return jax.make_array_from_process_local_data(self._row_sharding, own, shape)


def _keys(seed: Any) -> PRNGKeyArray:
    """For the first weights, and for the steps."""
    return jax.random.split(jax.random.key(seed))


def update(
    part: Trainable, state: State, frozen: Any, batch: Microbatches, key: PRNGKeyArray, rate: Array
) -> tuple[State, Metrics]:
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
    counts = {name: term.count for name, term in terms.items() if term.total is None}
    return State(params, moments), {"loss": loss, **means, "gradient_norm": norm, **counts}


def accumulate(
    part: Trainable, params: Params, frozen: Any, batch: Microbatches, key: PRNGKeyArray
) -> tuple[Params, Terms]:
    """The gradient of one large batch: each term is divided by its count in the whole step."""

    @jax.jit
    def terms_of(params: Params, micro: Microbatches) -> Terms:
        keys = jax.vmap(jax.random.fold_in, (None, 0))(key, micro.number)
        return sum_terms(part.loss, params, frozen, micro.rows, keys, micro.real, ROW_AXES)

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
