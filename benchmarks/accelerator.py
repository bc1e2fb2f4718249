"""python -m benchmarks.accelerator [--tiny]

For a bare GPU machine: random weights, made-up turns of Topical-Chat's lengths, no network, and
only jax, flax, optax, orbax-checkpoint, transformers and torch installed. It prints JSON.
"""

import argparse
import importlib.util
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any
from unittest import mock

# The package imports these for work that this benchmark doesn't do.
_UNUSED = "jaxtyping nltk nltk.tokenize nltk.tokenize.punkt ruamel ruamel.yaml tyro tyro.conf"
_PAPER_SENTENCES = 3 * 188_378 * 2.1  # three epochs of turns
_H100_FLOPS = 989e12  # dense bfloat16, from NVIDIA's data sheet for the SXM card


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="small sizes, to try it on a CPU")
    tiny = parser.parse_args().tiny
    os.environ |= {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "HF_HUB_OFFLINE": "1"}
    missing = [name for name in _UNUSED.split() if not importlib.util.find_spec(name.split(".")[0])]
    sys.modules.update({name: mock.MagicMock() for name in missing})
    import jax

    from benchmarks import synthetic
    from benchmarks.attention import attention_milliseconds
    from benchmarks.peers.pdnrg_training import Trainer
    from launch.throughput import matmul_rate

    sentences, seconds = (8, 0.1) if tiny else (512, 5)
    results: dict[str, Any] = {"device": jax.devices()[0].device_kind, "batch_sentences": sentences}
    with tempfile.TemporaryDirectory() as base:
        synthetic.save_random_gpt(base, tiny)
        rates, sentences_of = {}, {}
        for recipe in ("paper", "fast"):
            stepper, sentences_of[recipe], vocabulary = synthetic.gpt_stepper(
                base, recipe, sentences
            )
            rates[recipe] = _rates(synthetic.steps_of(stepper), seconds)
        peer = {}
        for batch in (2,) if tiny else (8, 16, 32, 64):
            trainer = Trainer(base, vocabulary, [sentences_of["paper"]], batch)
            peer[batch] = _rates(trainer, seconds)["work"]
            del trainer
    results["peer_sentences_per_second_by_batch"] = peer
    for recipe, rate in rates.items():
        results[recipe] = {
            "sentences_per_second": rate["sentences"],
            "speedup": rate["sentences"] / max(peer.values()),
            "matmul_share": rate["flops"] / matmul_rate(),
            "mfu_if_h100": rate["flops"] / _H100_FLOPS,
            "minutes_for_three_epochs": _PAPER_SENTENCES / rate["sentences"] / 60,
        }
    results["md3_episodes_per_second"] = _rates(synthetic.md3_games(tiny), seconds)["episodes"]
    results["attention_milliseconds"] = attention_milliseconds(32 if tiny else 512)
    print(json.dumps(results, indent=2))


def _rates(work: Callable[[int], Any], seconds: float) -> dict[str, float]:
    """Per second, after a call that compiles."""
    work(0)
    start, done = time.perf_counter(), []
    while time.perf_counter() - start < seconds:
        done.append(work(0))
    elapsed = time.perf_counter() - start
    return {name: sum(counts[name] for counts in done) / elapsed for name in done[0]}


main()
