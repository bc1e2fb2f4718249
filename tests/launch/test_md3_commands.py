import io
import json

import pytest

import md3_jax
from data_builders import SAMPLE
from dialogue_core.errors import UserError
from launch.cli import main
from md3_jax.catalogue import read_catalogue, split_catalogue

DATA = SAMPLE / "catalogue.jsonl"
UNSEEN = split_catalogue(read_catalogue(DATA)).test


@pytest.fixture(scope="module")
def run(tiny_embeddings, tmp_path_factory):
    out = tmp_path_factory.mktemp("md3")
    flags = (
        "--agent paper --sizes.hidden 20 --encoder-steps 120 --nlu-steps 120 --policy-steps 30 "
        "--encoder-learning-rate 0.01 --nlu-learning-rate 0.01 --policy-learning-rate 0.02 "
        "--mesh data=1"
    )
    paths = "--data", str(DATA), "--embeddings", tiny_embeddings, "--out", str(out)
    assert main(["md3", "train", *paths, *flags.split()]) == 0
    return out


def write_texts(path, documents):
    path.write_text("\n".join(json.dumps({"name": d.name, "text": d.text}) for d in documents))
    return path


def play(guesser, target):
    game = guesser.start()
    while game.move.attribute:
        game.answer(target.kb_full.get(game.move.attribute, [""])[0])
    return game


def test_metrics_count_episodes(run):
    lines = list(map(json.loads, (run / "metrics.jsonl").read_text().splitlines()))
    assert all({"step", "loss", "seconds", "episodes"} <= line.keys() for line in lines)
    assert (lines[-1]["step"], lines[-1]["episodes"]) == (270, 30 * 256)


def test_dapo_beats_rand_on_unseen_documents(run, djax):
    command = "md3", "eval", run, "--episodes", 1010, "--json", "--candidates", 32, "all"
    dapo, rand = (json.loads(djax(*command, "--policy", name).out) for name in ("dapo", "rand"))
    assert [row["candidates"] for row in dapo] == [32, len(UNSEEN)]
    for ours, random in zip(dapo, rand, strict=True):
        assert ours["s3"] > random["s3"] and ours["s1"] > 0.5
        assert ours["reward"] > random["reward"] and ours["turns"] < random["turns"]


def test_eval_leaves_out_what_training_saw(run, djax):
    error = djax("md3", "eval", run, "--data", DATA, "--candidates", 121, code=2).err
    assert "there are 120 documents" in error


def test_the_agent_needs_names_and_texts_alone(run, tmp_path):
    documents = UNSEEN[:20]
    guesser = md3_jax.load(run, catalogue=write_texts(tmp_path / "texts.jsonl", documents))
    games = [play(guesser, target) for target in documents]
    assert sum(d.name in game.move.text for d, game in zip(documents, games, strict=True)) >= 14
    assert sum(chance for _, chance in games[0].ranking(20)) == pytest.approx(1, abs=1e-4)
    with pytest.raises(UserError, match="made its guess"):
        games[0].answer("No.")


def test_one_document_is_guessed_at_once(run, tmp_path):
    game = md3_jax.load(run, write_texts(tmp_path / "one.jsonl", UNSEEN[:1])).start()
    assert game.move.attribute is None and game.ranking(5) == [(UNSEEN[0].name, 1.0)]


def test_play(run, djax, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("No idea, sorry.\n" * 4))
    said = djax("md3", "play", run).out
    assert said.count("Agent:") == 5 and "I guess" in said
