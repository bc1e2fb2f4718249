import json
import subprocess
import sys
from pathlib import Path

import pytest

import pdnrg_jax
from data_builders import SAMPLE
from launch.cli import main

DATA = SAMPLE / "topical_chat"
SCORES = (
    "ppl bleu1 bleu4 rouge_l f1 precision recall distinct1 distinct2 words sentences act_accuracy "
    "knowledge_accuracy split plan decoding turns"
)


@pytest.fixture(scope="module")
def train(tiny_gpt1, tmp_path_factory):
    flags = "--steps 30 --learning-rate 0.01 --limits.history 24 --limits.sentence 16"
    out = tmp_path_factory.mktemp("pdnrg")
    return [
        "pdnrg",
        "train",
        "--data",
        str(DATA),
        "--base",
        tiny_gpt1,
        *flags.split(),
        "--out",
        str(out),
    ]


@pytest.fixture(scope="module")
def run(train):
    assert main(train) == 0
    return train[-1]


def test_training_lowers_held_out_perplexity_and_is_not_done_twice(run, train, djax):
    metrics = Path(run, "metrics.jsonl")
    before = metrics.read_text()
    lines = list(map(json.loads, before.splitlines()))
    assert lines[-1]["valid_ppl"] < lines[0]["initial_valid_ppl"] / 2
    assert lines[-1]["step"] == 30 and lines[-1]["sentences"] > 300
    djax(*train)
    assert "seed was 0, and is now 1" in djax(*train, "--seed", 1, code=2).err
    assert metrics.read_text() == before


@pytest.mark.parametrize("plan", ["gold", "kd-da-p"])
def test_eval(run, djax, plan):
    flags = "--split", "test_freq", "--limit", 5, "--plan", plan, "--json"
    first, second = map(
        json.loads, djax("pdnrg", "eval", run, run, "--data", DATA, *flags).out.splitlines()
    )
    assert first == second and set(SCORES.split()) <= first.keys()
    assert first["turns"] == 5 and (first["ppl"] is None) == (plan != "gold")


def test_generate_keeps_the_order_and_agrees_with_python(run, djax, tmp_path):
    fact = "An octopus has three hearts."
    requests = [
        {"history": ["Hi!"], "plan": [{"act": "PropQ", "knowledge": fact}]},
        {"history": ["I saw an octopus with three arms."], "knowledge": [fact]},
    ]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, requests)))
    first, second = map(
        json.loads,
        djax("pdnrg", "generate", run, "--input", tmp_path / "in.jsonl").out.splitlines(),
    )
    reply = pdnrg_jax.load(run).reply(history=["Hi!"], plan=[pdnrg_jax.Frame("PropQ", fact)])
    assert first == {
        "text": reply.text,
        "sentences": [{"text": reply.text, "act": "PropQ", "knowledge": fact}],
    }
    assert [sentence["knowledge"] for sentence in second["sentences"]] == [None, fact]


def test_mistakes_name_their_cause(run, djax, tmp_path):
    path = tmp_path / "in.jsonl"
    path.write_text('{"history": []}\n{"history": [], "plan": [{"act": "Joke"}]}')
    assert (
        "in.jsonl, line 2: unknown act 'Joke'"
        in djax("pdnrg", "generate", run, "--input", path, code=2).err
    )
    assert "not a model folder" in djax("md3", "eval", tmp_path, code=2).err
    assert "is not a command" in djax("pdnrg", "fly", code=2).err
    flags = "--data", DATA, "--out", tmp_path / "run", "--steps", 0
    assert "steps must be above 0" in djax("pdnrg", "train", *flags, code=2).err


@pytest.mark.parametrize(
    ("imported", "absent"),
    [
        ("launch.cli", "jax"),
        ("pdnrg_jax.bot, md3_jax.game", "tensorflow_datasets launch tyro orbax torch"),
    ],
)
def test_imports_stay_light(imported, absent):
    code = f"import sys, {imported}; print(set({absent.split()}) & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
