import io
import json
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from tokenizers import Tokenizer

import md3_jax
from data_builders import SAMPLE
from dialogue_core.errors import UserError
from launch.cli import main
from md3_jax.baselines.mrc import Reader
from md3_jax.catalogue import split_catalogue
from md3_jax.catalogue_file import read_catalogue
from md3_jax.paper.vocabulary import load_embeddings
from md3_jax.storage import load_agent

DATA = SAMPLE / "catalogue.jsonl"
UNSEEN = split_catalogue(read_catalogue(DATA).documents).test


@pytest.fixture(scope="module")
def flags(tiny_embeddings, tmp_path_factory):
    settings = (
        "--agent paper --sizes.hidden 20 --encoder-steps 120 --nlu-steps 120 --policy-steps 30 "
        "--encoder-learning-rate 0.01 --nlu-learning-rate 0.01 --policy-learning-rate 0.02 "
        "--mesh data=1"
    )
    paths = "--data", DATA, "--embeddings", tiny_embeddings, "--out", tmp_path_factory.mktemp("md3")
    return [*settings.split(), *map(str, paths)]


@pytest.fixture(scope="module")
def run(flags):
    assert main(["md3", "train", *flags]) == 0
    return Path(flags[-1])


@pytest.fixture(scope="module")
def tiny_reader(tiny_embeddings, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reader")
    tokenizer = Tokenizer.from_file(f"{tiny_embeddings}/tokenizer.json")
    tokenizer.save(str(folder / "tokenizer.json"))
    config = transformers.DistilBertConfig(
        vocab_size=tokenizer.get_vocab_size(),
        dim=32,
        hidden_dim=64,
        n_heads=2,
        n_layers=2,
        initializer_range=0.1,
    )
    torch.manual_seed(0)
    transformers.DistilBertForQuestionAnswering(config).save_pretrained(folder)
    return str(folder)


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
    dapo, rand = (json.loads(djax(*command, "--policy", name).out) for name in ("learned", "rand"))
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
        games[0].answer("Trains.")


def test_one_document_is_guessed_at_once(run, tmp_path):
    game = md3_jax.load(run, write_texts(tmp_path / "one.jsonl", UNSEEN[:1])).start()
    assert game.move.attribute is None and game.ranking(5) == [(UNSEEN[0].name, 1.0)]


def test_play(run, djax, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("No idea, sorry.\n" * 4))
    said = djax("md3", "play", run).out
    assert said.count("Agent:") == 5 and "I guess" in said


def test_table_2(run, flags, tiny_reader, djax):
    command = "md3", "table", 2, *flags, "--reader", tiny_reader, "--episodes", 256, "--json"
    rows = {(row["row"], row["candidates"]): row for row in json.loads(djax(*command).out)}
    assert len(rows) == 9 * 2  # the sample has too few documents for 128 candidates
    s1 = {name: row["s1"] for (name, count), row in rows.items() if count == 32}
    assert s1["Human Human"] > max(s1["DaLU DaPO"], 0.9)
    assert s1["DaLU DaPO"] > max(s1["DaLU w/o AB"], s1["MRC DaPO (zero-shot)"])


def test_a_higher_threshold_takes_more_turns(run, flags, djax):
    rows = json.loads(djax("md3", "table", 4, *flags, "--episodes", 256, "--json").out)
    turns = [row["turns"] for row in rows]
    assert turns == sorted(turns) and turns[0] < turns[-1]
    assert rows[0]["entropy_by_turn"] == sorted(rows[0]["entropy_by_turn"], reverse=True)


def test_joint_training_moves_the_nlu_and_the_paper_protocol_is_labelled(
    run, flags, djax, tmp_path
):
    options = "--pretrained", run, "--joint", "--policy-on-test", "--policy-steps", 2
    djax("md3", "train", *flags, *options, "--out", tmp_path)
    before, after = (load_agent(folder)[0] for folder in (run, tmp_path))
    assert not np.allclose(before.params["nlu"]["w_s"], after.params["nlu"]["w_s"])
    assert after.policy_saw_test and not before.policy_saw_test


def test_the_reader_matches_pytorch(tiny_reader):
    reader, tokens = Reader.load(tiny_reader), np.random.default_rng(0).integers(50, size=(1, 12))
    ours = reader.module.apply({"params": reader.params}, tokens, np.array([9]), None)[0, :9]
    model = transformers.DistilBertForQuestionAnswering.from_pretrained(tiny_reader).eval()
    theirs = torch.stack(model(torch.tensor(tokens[:, :9]), return_dict=False), -1)[0].detach()
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_a_fine_tuned_reader_beats_an_untrained_one(run, tiny_reader, djax, tmp_path):
    options = "--base", tiny_reader, "--steps", 150, "--learning-rate", 3e-3, "--mesh", "data=1"
    djax("md3", "train-reader", "--data", DATA, "--out", tmp_path, *options)
    command = "md3", "eval", run, "--nlu", "mrc", "--episodes", 256, "--mesh", "data=1", "--json"
    (before,), (after,) = (
        json.loads(djax(*command, "--reader", r).out) for r in (tiny_reader, tmp_path)
    )
    assert (before["nlu"], after["nlu"]) == ("mrc, zero-shot", "mrc")
    assert after["s1"] > before["s1"] + 0.1


def test_glove_files(tmp_path):
    (tmp_path / "glove.txt").write_text("the 1 0 2\nRiver 0 1 1\n. . . 3 1 0\n")
    tokenizer, table = load_embeddings(str(tmp_path / "glove.txt"), 4)
    assert tokenizer.encode("The river bank").ids == [0, 1, 3] and table.shape == (4, 4)
