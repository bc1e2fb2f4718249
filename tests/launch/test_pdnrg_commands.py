import io
import json
import subprocess
import sys
from pathlib import Path

import pytest

import pdnrg_jax
from data_builders import SAMPLE

DATA = SAMPLE / "topical_chat"


@pytest.fixture
def train(pdnrg_command):
    return pdnrg_command


@pytest.fixture
def run(pdnrg_run):
    return pdnrg_run


SCORES = (
    "ppl bleu1 bleu4 rouge_l f1 precision recall distinct1 distinct2 words sentences act_accuracy "
    "knowledge_accuracy split plan decoding turns"
)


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
    assert len(Path(first["generations"]).read_text().splitlines()) == 5
    assert first["intervals"]["f1"][0] <= first["f1"] <= first["intervals"]["f1"][1]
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


def test_chat_follows_a_users_policy(run, djax, tmp_path, monkeypatch):
    (tmp_path / "policy.json").write_text('[{"sequences": ["Thanking SetQ*"]}]')
    (tmp_path / "facts.txt").write_text("Cats\nAn octopus has three hearts. The Moon is dry.\n")
    monkeypatch.setattr("sys.stdin", io.StringIO("Tell me of the octopus and its hearts.\n\nOk.\n"))
    flags = "--knowledge", tmp_path / "facts.txt", "--policy", tmp_path / "policy.json"
    said = djax("pdnrg", "chat", run, *flags).out
    assert said.count("[Thanking]") == 2
    assert said.count("[SetQ: An octopus has three hearts.]") == said.count("[SetQ]") == 1


@pytest.mark.parametrize(
    "flags",
    [
        "--variant baseline-turn --recipe paper",
        "--variant baseline-sent",
        "--variant acts",
        "--variant acts --past-acts --recipe paper",
        "--variant flag --past-acts",
        "--variant topic",
        "--variant topic --past-acts",
    ],
)
def test_every_variant_trains_and_generates(train, djax, tmp_path, flags):
    djax(*train[:-1], tmp_path, *flags.split(), "--steps", 2, "--validation-turns", 0)
    reply = pdnrg_jax.load(tmp_path).reply(["Hi.", "I saw an octopus."], ["An octopus is soft."])
    assert len(reply.sentences) == (1 if "baseline-turn" in flags else 2)
    assert all(sentence.text for sentence in reply.sentences)


def test_the_seq2seq_planner_learns_and_plans(run, djax, tmp_path):
    flags = "--steps", 60, "--width", 16, "--learning-rate", 0.02, "--mesh", "data=2"
    djax("pdnrg", "train-planner", "--data", DATA, "--out", tmp_path, *flags)
    lines = list(map(json.loads, (tmp_path / "metrics.jsonl").read_text().splitlines()))
    assert lines[-1]["valid_ppl"] < lines[0]["initial_valid_ppl"] / 2
    bot, fact = pdnrg_jax.load(run, policy=tmp_path, ranker="bm25"), "An octopus has three hearts."
    assert bot.reply([]).sentences[0].act == "Salutation"
    reply = bot.reply(["Hi!", "Do you know how many hearts an octopus has?"], [fact])
    assert [sentence.knowledge for sentence in reply.sentences].count(fact) == 1


def test_own_conversations_with_own_tagger(train, djax, tmp_path):
    sentences = {
        "Statement": "I have {} cats.",
        "PropQ": "Do you have {} cats?",
        "Apology": "Sorry {}",
    }
    (tmp_path / "acts.tsv").write_text(
        "act\ttext\n"
        + "".join(f"{act}\t{text.format(n)}\n" for act, text in sentences.items() for n in range(6))
    )
    tagging = "pdnrg", "train-tagger", "--data", tmp_path / "acts.tsv", "--out", tmp_path / "tagger"
    djax(*tagging)
    assert "exists" in djax(*tagging, code=2).err
    chats = [{"turns": [f"Do you have {n} cats?", "I have no cats."]} for n in range(9)]
    (tmp_path / "chats.jsonl").write_text("\n".join(map(json.dumps, chats)))
    data = "--data", tmp_path / "chats.jsonl"
    djax(*train[:-1], tmp_path / "run", *data, "--tagger", tmp_path / "tagger", "--steps", 2)
    assert pdnrg_jax.load(tmp_path / "run").planner.tagger.acts == sorted(sentences)
    table = djax("pdnrg", "eval", tmp_path / "run", *data, "--split", "test", "--samples", 1).out
    assert "share of PropQ" in table and "people" in table


def test_example_shows_each_label_beside_the_token_before_it(tiny_gpt1, djax):
    shown = djax("pdnrg", "example", "--data", DATA, "--base", tiny_gpt1, "--recipe", "paper").out
    rows = [line.split(maxsplit=5) for line in shown.splitlines()[1:]]
    labelled = [n for n, row in enumerate(rows) if len(row) == 6 and not row[5].startswith("(")]
    assert labelled and all(rows[n][5].strip() == rows[n + 1][4] for n in labelled)
    assert shown.count("(distractor)") == 4 * shown.count("(true sentence)") > 0
