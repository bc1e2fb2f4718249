"""The devices that a job runs on."""

import re

import jax
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from dialogue_core.errors import UserError


def make_mesh(spec: str | None = None) -> Mesh:
    """A data-parallel mesh from "data=N"; by default, over every device."""
    devices = jax.devices()
    if spec is not None:
        match = re.fullmatch(r"data=([1-9]\d*)", spec.replace(" ", ""))
        if match is None:
            raise UserError(f"--mesh must look like data=4, not {spec!r}")
        if int(match[1]) > len(devices):
            raise UserError(f"--mesh asks for {match[1]} devices, and JAX found {len(devices)}")
        devices = devices[: int(match[1])]
    return jax.make_mesh((len(devices),), ("data",), (AxisType.Auto,), devices=devices)


def replicated(mesh: Mesh) -> NamedSharding:
    return NamedSharding(mesh, PartitionSpec())


def microbatch_sharding(mesh: Mesh) -> NamedSharding:
    """For arrays of [microbatches, rows, ...]."""
    return NamedSharding(mesh, PartitionSpec(None, "data"))
