"""Runs contestants repeat by repeat in turn, each in a process of its own."""

import contextlib
import multiprocessing
import pkgutil
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.flags import Flags
from launch.huge_pages import ask_for_huge_pages

Work = Mapping[str, float]
"""What a repeat got done. "work" is in the benchmark's unit; "flops" and others may follow."""

_contestant: Callable[[int], Work]


def race(contestants: Mapping[str, tuple[Any, ...]], flags: Flags) -> dict[str, dict[str, Any]]:
    """A contestant is a class's name under `benchmarks`, and its arguments. Rates are medians."""
    ask_for_huge_pages()  # as `djax` does, and for the peer too
    spawn = multiprocessing.get_context("spawn")
    with contextlib.ExitStack() as stack:
        workers = {side: stack.enter_context(ProcessPoolExecutor(1, spawn)) for side in contestants}
        setup = {
            side: workers[side].submit(_start, *own).result() for side, own in contestants.items()
        }
        done: dict[str, list[Work]] = {side: [] for side in workers}
        for repeat in range(flags.repeats):
            for side, worker in workers.items():
                done[side].append(work := worker.submit(_repeat, repeat).result())
                print(
                    f"{side} {repeat + 1}: {work['work']:g} in {work['seconds']:.2f} s",
                    file=sys.stderr,
                )
        sides: dict[str, dict[str, Any]] = {
            side: {name: statistics.median(w[name] for w in own) for name in own[0]}
            | {
                "rate": statistics.median(w["work"] / w["seconds"] for w in own),
                "flops_per_second": statistics.median(
                    w.get("flops", 0) / w["seconds"] for w in own
                ),
                "setup_seconds": setup[side],
                "peak_gb": workers[side].submit(_peak_bytes).result() / 1e9,
            }
            for side, own in done.items()
        }
        for side, (name, *_) in contestants.items():
            if flags.profile and name.startswith("ours."):
                sides[side]["profile"] = workers[side].submit(_profile).result()
        return sides


def _start(name: str, *arguments: Any) -> float:
    """The seconds to load, compile and warm up, without imports."""
    global _contestant
    kind = pkgutil.resolve_name(f"benchmarks.{name}")
    start = time.perf_counter()
    _contestant = kind(*arguments)
    return time.perf_counter() - start


def _repeat(number: int) -> Work:
    start = time.perf_counter()
    work = _contestant(number)
    return {"seconds": time.perf_counter() - start, **work}


def _profile() -> dict[str, float]:
    from benchmarks.profile import profile  # not above, as a peer's process needs no JAX

    return profile(lambda: _contestant(0))


def _peak_bytes() -> int:
    """Resident in host memory, set-up included. Unlike getrusage, it leaves out the parent's."""
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
