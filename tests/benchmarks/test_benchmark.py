import json
import subprocess
import sys

import pytest

from data_builders import SAMPLE


def test_both_sides_train_and_are_compared(tiny_gpt1, pytestconfig):
    flags = "--base", tiny_gpt1, "--data", SAMPLE / "topical_chat", "--steps", "1", "--json"
    output = subprocess.check_output(
        [sys.executable, "-m", "benchmarks", *flags], cwd=pytestconfig.rootpath
    )
    result = json.loads(output)
    assert 8 < result["work"] < 24
    assert result["speedup"] == pytest.approx(result["ours"]["rate"] / result["peer"]["rate"])
