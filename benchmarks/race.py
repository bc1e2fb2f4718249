"""Runs two contestants step by step in turn, each in a process of its own."""

import multiprocessing
import pkgutil
import resource
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

_contestant: Callable[[int], float]


class Worker(ProcessPoolExecutor):
    def __init__(self) -> None:
        super().__init__(1, multiprocessing.get_context("spawn"))
        self.submit(int).result()

    def start(self, contestant: str, *arguments: Any) -> None:
        """`contestant` names a class that warms up when made, and takes a step when called."""
        _, self.setup_seconds = self.timed(_start, contestant, *arguments)

    def timed(self, function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
        start = time.perf_counter()
        return self.submit(function, *arguments).result(), time.perf_counter() - start


def race(ours: Worker, peer: Worker, work: Sequence[int]) -> dict[str, Any]:
    """`work` is how much each step gets done. Rates are medians over the steps."""
    workers = {"ours": ours, "peer": peer}
    rates: dict[str, list[float]] = {side: [] for side in workers}
    for step, amount in enumerate(work):
        for side, worker in workers.items():
            loss, seconds = worker.timed(_step, step)
            rates[side].append(amount / seconds)
            print(f"{side} step {step + 1}: {seconds:.1f} s, loss {loss:.2f}", file=sys.stderr)
    sides = {
        side: {
            "rate": statistics.median(rates[side]),
            "peak_gb": worker.submit(_peak_bytes).result() / 1e9,
            "setup_seconds": worker.setup_seconds,
        }
        for side, worker in workers.items()
    }
    return sides | {
        "work": sum(work),
        "speedup": sides["ours"]["rate"] / sides["peer"]["rate"],
        "memory_share": sides["ours"]["peak_gb"] / sides["peer"]["peak_gb"],
    }


def _start(name: str, *arguments: Any) -> None:
    global _contestant
    _contestant = pkgutil.resolve_name(name)(*arguments)


def _step(step: int) -> float:
    return _contestant(step)


def _peak_bytes() -> int:
    """Resident in host memory, set-up included."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
