"""Several hosts: finding them, and what only the first one does."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils

from dialogue_core.errors import UserError
from launch.settings import Devices

T = TypeVar("T")


def join(flags: Devices) -> None:
    """Before JAX first touches a device."""
    if (arguments := find_cluster(flags, os.environ)) is None or jax.distributed.is_initialized():
        return
    jax.config.update("jax_enable_preemption_service", False)  # the loop takes SIGTERM itself
    try:
        jax.distributed.initialize(**arguments)
    except (ValueError, RuntimeError) as error:
        raise UserError(f"cannot join the other hosts: {error}") from error


def find_cluster(flags: Devices, environment: Mapping[str, str]) -> dict[str, Any] | None:
    """The arguments of `jax.distributed.initialize`, or None for one process.

    JAX's own detection can query a cloud's metadata server, so it runs only on TPU hosts.
    """
    if flags.coordinator == "tpu":
        return {}
    if flags.processes == 1:
        return None
    if flags.coordinator:
        return _explicit(flags.coordinator, flags.processes, flags.process_id)
    if _is_slurm_task(environment):
        return _from_slurm(environment)
    return {} if "," in environment.get("TPU_WORKER_HOSTNAMES", "") else None


def _explicit(address: str, processes: int | None, number: int | None) -> dict[str, Any]:
    is_loopback = address.startswith(("localhost:", "127."))
    return {
        "coordinator_address": address,
        "coordinator_bind_address": address if is_loopback else None,
        "num_processes": processes,
        "process_id": number,
        "cluster_detection_method": "deactivate",
    }


def _is_slurm_task(environment: Mapping[str, str]) -> bool:
    """One of several that srun started. Shells and batch scripts have some of the variables too."""
    needed = "JOB_ID", "PROCID", "LOCALID", "STEP_NODELIST", "STEP_NUM_TASKS", "TASK_PID"
    if (
        any(f"SLURM_{name}" not in environment for name in needed)
        or "SLURM_PTY_PORT" in environment
    ):
        return False
    is_running = Path("/proc", environment["SLURM_TASK_PID"]).exists()
    return is_running and environment["SLURM_STEP_NUM_TASKS"] != "1"


def _from_slurm(environment: Mapping[str, str]) -> dict[str, Any]:
    job, number, tasks, local = (
        int(environment[f"SLURM_{name}"])
        for name in ("JOB_ID", "PROCID", "STEP_NUM_TASKS", "LOCALID")
    )
    # The first of node[03-05,9],other is node03.
    host = re.sub(r"\[(\d+)[^\]]*\]", r"\1", environment["SLURM_STEP_NODELIST"]).split(",")[0]
    port = 61440 + (job + 31 * int(environment.get("SLURM_STEP_ID", 0))) % 4096
    arguments = _explicit(f"{host}:{port}", tasks, number)
    shares_node = tasks > int(environment.get("SLURM_STEP_NUM_NODES", tasks))
    if shares_node and "," in environment.get("CUDA_VISIBLE_DEVICES", ""):
        arguments["local_device_ids"] = [local]
    return arguments


def is_leader() -> bool:
    # Asking JAX would start its backend, which a dry run has yet to set up.
    return not jax.distributed.is_initialized() or jax.process_index() == 0


def leaders(value: float) -> float:
    """The first host's value, on every host."""
    if jax.process_count() == 1:
        return value
    return float(multihost_utils.broadcast_one_to_all(np.float32(value)))


def on_leader(work: Callable[[], T]) -> T | None:
    """The other hosts wait for it, and stop if it fails."""
    if not is_leader():
        if leaders(0):
            raise UserError("the first host stopped; its message says why")
        return None
    failed = True
    try:
        result = work()
        failed = False
    finally:
        leaders(failed)
    return result
