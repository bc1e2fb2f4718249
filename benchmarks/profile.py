"""Where compiled programs spend their time on a CPU, from JAX's profiler."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import jax

# The first that fits an operation's name. YNNPACK's fusions also take in some sums and softmaxes.
_KINDS = {
    "products": r"dot|ynn",
    "moving data": r"copy|gather|scatter|slice|concatenate|transpose",
    "elementwise and the rest": r"",
}


def profile(work: Callable[[], object]) -> dict[str, float]:
    """Each kind's share of the operations' time. A loop counts without the operations in it."""
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder, profiler_options=options):
            work()
        trace = jax.profiler.ProfileData.from_file(str(next(Path(folder).rglob("*.xplane.pb"))))
    times: dict[str, float] = defaultdict(float)
    for thread in (line for plane in trace.planes for line in plane.lines):
        around: list[tuple[float, str]] = []
        operations = [event for event in thread.events if "hlo_op" in dict(event.stats)]
        for event in sorted(operations, key=lambda event: event.start_ns):
            around = [(end, kind) for end, kind in around if end > event.start_ns]
            if around:
                times[around[-1][1]] -= event.duration_ns
            kind = next(kind for kind, pattern in _KINDS.items() if re.search(pattern, event.name))
            times[kind] += event.duration_ns
            around.append((event.end_ns, kind))
    return {kind: times[kind] / sum(times.values()) for kind in _KINDS if kind in times}
