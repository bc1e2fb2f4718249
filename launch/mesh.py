"""The devices that a job runs on, and the rules that shard weights over them."""

import contextlib
import math
import re
from collections.abc import Iterator
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from dialogue_core import spread
from dialogue_core.errors import UserError
from dialogue_core.trainable import RowLoss, Terms
from launch.settings import mesh_sizes

ROW_AXES = ("data", "fsdp")

# The dimension that the tensor axis splits, by the end of a weight's name.
_TENSOR_RULES = {
    r"(qkv|up|[qkv]_lin|lin1)/(kernel|bias)": -1,
    r"(out|down|out_lin|lin2)/kernel": -2,
    r"wte": -1,
}
_SMALLEST_SHARDED = 1024


def make_mesh(spec: str | None = None) -> Mesh:
    """From "data=2,fsdp=2,tensor=2". By default, every device is on the data axis."""
    devices = jax.devices()
    sizes = mesh_sizes(spec or f"data={len(devices)}")
    wanted = math.prod(sizes.values())
    if wanted > len(devices):
        raise UserError(f"--mesh asks for {wanted} devices, and JAX found {len(devices)}")
    if wanted < len(devices) and jax.process_count() > 1:
        raise UserError(f"across hosts, --mesh must use all {len(devices)} devices, not {wanted}")
    shape, types = tuple(sizes.values()), (AxisType.Auto,) * len(sizes)
    return jax.make_mesh(shape, tuple(sizes), types, devices=devices[:wanted])


def row_devices(mesh: Mesh) -> int:
    return math.prod(mesh.shape[axis] for axis in ROW_AXES)


def replicated(mesh: Mesh) -> NamedSharding:
    return NamedSharding(mesh, PartitionSpec())


def weight_shardings(mesh: Mesh, weights: Any) -> Any:
    """The tensor axis goes by the rules, and FSDP takes the largest dimension that it divides."""

    def sharding(path: Any, weight: Any) -> NamedSharding:
        name = jax.tree_util.keystr(path, simple=True, separator="/")
        left, axes = list(weight.shape), [()] * weight.ndim
        for pattern, dimension in _TENSOR_RULES.items():
            size = mesh.shape["tensor"]
            if size > 1 and re.search(f"{pattern}$", name) and left[dimension] % size == 0:
                left[dimension] //= size
                axes[dimension] += ("tensor",)  # type: ignore[assignment]
        fitting = [n for n, size in enumerate(left) if size % mesh.shape["fsdp"] == 0]
        if fitting and mesh.shape["fsdp"] > 1 and weight.size >= _SMALLEST_SHARDED:
            axes[max(fitting, key=left.__getitem__)] += ("fsdp",)  # type: ignore[assignment]
        return NamedSharding(mesh, PartitionSpec(*(own or None for own in axes)))

    return jax.tree.map_with_path(sharding, weights)


def keeping_rows_apart(mesh: Mesh, loss: RowLoss) -> RowLoss:
    """Pins the residual stream to its row's device, for a loss that is vmapped over ROW_AXES.

    Left alone, the compiler spreads the weights' sharding to the activations, and reshuffles those.
    """

    def pin(call: Any, arguments: Any, options: Any, context: Any) -> Any:
        if not isinstance(context.module, nn.LayerNorm) or context.method_name != "__call__":
            return call(*arguments, **options)
        inputs = jax.lax.with_sharding_constraint(arguments, replicated(mesh))
        return jax.lax.with_sharding_constraint(call(*inputs, **options), replicated(mesh))

    def whole_table(path: Any, weight: Any) -> Any:
        """A lookup in a table that FSDP has split would split the activations too."""
        is_table = path[-1].key in ("wte", "wpe", "embedding")
        return jax.lax.with_sharding_constraint(weight, replicated(mesh)) if is_table else weight

    def pinned(params: Any, *arguments: Any) -> Terms:
        with nn.intercept_methods(pin):
            return loss(jax.tree.map_with_path(whole_table, params), *arguments)

    return pinned


def place(arrays: Any, shardings: Any) -> Any:
    """Every host has the same `arrays`, and sends its own devices their parts."""
    if jax.process_count() == 1:
        return jax.device_put(arrays, shardings)

    def one(array: Any, sharding: NamedSharding) -> jax.Array:
        array = np.asarray(array)
        return jax.make_array_from_callback(array.shape, sharding, array.__getitem__)

    return jax.tree.map(one, arrays, jax.tree.broadcast(shardings, arrays))


def gather(arrays: Any) -> Any:
    def one(array: Any) -> Any:
        if isinstance(array, jax.Array) and not (
            array.is_fully_addressable or array.is_fully_replicated
        ):
            return multihost_utils.process_allgather(array, tiled=True)
        return np.asarray(array)

    return jax.tree.map(one, arrays)


class _MeshSpread(spread.Spread):
    def __init__(self, mesh: Mesh):
        self._mesh, self.rows = mesh, row_devices(mesh)

    def split(self, rows: Any) -> Any:
        return place(rows, NamedSharding(self._mesh, PartitionSpec(ROW_AXES)))

    def copy(self, arrays: Any) -> Any:
        return place(arrays, replicated(self._mesh))

    def gather(self, arrays: Any) -> Any:
        return gather(arrays)


@contextlib.contextmanager
def spread_over(mesh: Mesh) -> Iterator[None]:
    """Inside, the models' batched evaluation, generation and rollouts use the whole mesh."""
    token = spread.CURRENT.set(_MeshSpread(mesh))
    try:
        yield
    finally:
        spread.CURRENT.reset(token)
