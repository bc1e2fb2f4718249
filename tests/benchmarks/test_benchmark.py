import json
import subprocess
import sys

import pytest

from data_builders import SAMPLE

# As on a machine that lacks the package's other requirements.
BARE = """
import importlib.util, runpy, sys
absent = {"jaxtyping", "nltk", "ruamel", "tyro", "sklearn", "tensorflow_datasets", "rapidfuzz"}
class Finder(importlib.machinery.PathFinder):
    @classmethod
    def find_spec(cls, name, *rest):
        return None if name in absent else super().find_spec(name, *rest)
sys.meta_path[sys.meta_path.index(importlib.machinery.PathFinder)] = Finder
sys.argv[1:] = ["--tiny"]
runpy.run_module("benchmarks.accelerator")
"""


def test_both_sides_work_and_are_compared(tiny_gpt1, pytestconfig):
    flags = "--base", tiny_gpt1, "--data", SAMPLE / "topical_chat", "--repeats", "1", "--json"
    command = [sys.executable, "-m", "benchmarks", "perplexity", "--profile", *flags]
    result = json.loads(subprocess.check_output(command, cwd=pytestconfig.rootpath))
    assert result["ours"]["work"] == result["peer"]["work"] > 48
    assert result["speedup"] == pytest.approx(result["peer"]["seconds"] / result["ours"]["seconds"])
    assert all(0 < share < 1 for share in result["ours"]["profile"].values())
    assert "products" in result["ours"]["profile"]


def test_the_accelerator_benchmark_needs_few_packages(pytestconfig):
    output = subprocess.check_output([sys.executable, "-c", BARE], cwd=pytestconfig.rootpath)
    result = json.loads(output)
    assert result["md3_episodes_per_second"] > 0 and 0 < result["fast"]["matmul_share"] < 1
    assert min(result["attention_milliseconds"].values()) > 0
