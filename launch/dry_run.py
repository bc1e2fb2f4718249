"""`--dry-run`: what a training step needs on a mesh, from the compiler alone."""

import contextlib
import math
import re
from collections import Counter

import jax

from dialogue_core.trainable import Trainable
from launch import terminal
from launch.mesh import make_mesh
from launch.settings import Hardware, mesh_sizes
from launch.step import Stepper

_COLLECTIVE = re.compile(
    r"= (.*?) (all-reduce|all-gather|reduce-scatter|all-to-all|collective-permute)(?:-start)?\("
)


def pretend_devices(mesh: str | None) -> None:
    """Lets a CPU stand in for the whole mesh. It has no effect once JAX has its devices."""
    wanted = math.prod(mesh_sizes(mesh).values()) if mesh else 1
    if wanted > max(jax.config.values["jax_num_cpu_devices"], 1):
        with contextlib.suppress(RuntimeError):
            jax.config.update("jax_num_cpu_devices", wanted)


def print_dry_run(part: Trainable, hardware: Hardware) -> None:
    stepper = Stepper(part, make_mesh(hardware.mesh), hardware.microbatch, 0)
    compiled = stepper.lower().compile()
    memory = compiled.memory_analysis()
    leaves = jax.tree.leaves(stepper.abstract_state)
    state = sum(math.prod(x.sharding.shard_shape(x.shape)) * x.dtype.itemsize for x in leaves)
    axes = ", ".join(f"{axis}={size}" for axis, size in stepper.mesh.shape.items())
    print(f"Mesh {axes}, compiled for {jax.default_backend()}. Megabytes on each device:")
    sizes = {
        "weights and optimiser": state,
        "batch": memory.argument_size_in_bytes - state,
        "gradients and activations": memory.temp_size_in_bytes,
        "total": memory.argument_size_in_bytes + memory.temp_size_in_bytes,
    }
    terminal.print_table([[name, f"{size / 1e6:,.1f}"] for name, size in sizes.items()])
    counts: Counter[str] = Counter()
    moved: Counter[str] = Counter()
    for shapes, name in _COLLECTIVE.findall(compiled.as_text()):
        counts[name] += 1
        for bits, dimensions in re.findall(r"[a-z]+(\d+)\[([\d,]*)\]", shapes):
            moved[name] += int(bits) // 8 * math.prod(map(int, re.findall(r"\d+", dimensions)))
    print(
        "Collectives in the program, and megabytes of their results:"
        if counts
        else "No collectives."
    )
    terminal.print_table(
        [[name, count, f"{moved[name] / 1e6:,.1f}"] for name, count in counts.items()]
    )
