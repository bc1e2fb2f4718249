"""Tiny models made on the spot, so that the tests need no network."""

import csv
import json
import os
from pathlib import Path

import jax
import numpy as np
import pytest
import safetensors.numpy
import tokenizers

from data_builders import SAMPLE

# Importing submitit would close every log handler, and with one of them pytest's stderr.
os.environ["SUBMITIT_LOG_LEVEL"] = "NOCONFIG"
# The models are tiny, so nearly all of the time is compiling.
os.environ["XLA_FLAGS"] = "--xla_backend_optimization_level=1"
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 4)


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["DJAX_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def real_data():
    if "DJAX_DATA" not in os.environ:
        pytest.skip("DJAX_DATA does not name a folder of real data")
    return Path(os.environ["DJAX_DATA"])


@pytest.fixture(scope="session")
def conversations(_own_cache):
    from data_builders.topical_chat import AnnotatedTopicalChat, read_conversations
    from launch.data import open_data

    return read_conversations(open_data(AnnotatedTopicalChat, SAMPLE / "topical_chat"), "train")


def _tiny_gpt(folder, kind):
    import torch
    import transformers

    texts = (SAMPLE / "acts.tsv").read_text().splitlines()
    if kind == "GPT2":
        tokenizer = tokenizers.ByteLevelBPETokenizer()
        tokenizer.train_from_iterator(
            texts, 900, special_tokens=["<|endoftext|>"], show_progress=False
        )
    else:
        tokenizer = tokenizers.CharBPETokenizer(lowercase=True)
        tokenizer.train_from_iterator(texts, 900, show_progress=False)
    tokenizer.save(str(folder / "tokenizer.json"))
    config = getattr(transformers, f"{kind}Config")(
        vocab_size=tokenizer.get_vocab_size(), n_positions=384, n_embd=32, n_layer=2, n_head=4
    )
    torch.manual_seed(0)
    model = getattr(transformers, f"{kind}LMHeadModel")(config)
    with torch.no_grad():  # at their usual start, biases are zero and attention is flat
        for parameter in model.parameters():
            parameter += 0.2 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def tiny_gpt1(tmp_path_factory):
    return _tiny_gpt(tmp_path_factory.mktemp("gpt1"), "OpenAIGPT")


@pytest.fixture(scope="session")
def tiny_gpt2(tmp_path_factory):
    return _tiny_gpt(tmp_path_factory.mktemp("gpt2"), "GPT2")


@pytest.fixture(
    params=["tiny_gpt1", "tiny_gpt2", "openai-community/openai-gpt", "openai-community/gpt2"]
)
def any_gpt(request):
    if request.param.startswith("tiny"):
        return request.getfixturevalue(request.param)
    if not os.environ.get("DJAX_HUB_TESTS"):
        pytest.skip("set DJAX_HUB_TESTS=1 to download the real weights")
    return request.param


@pytest.fixture(scope="session")
def make_bot(conversations):
    """Makes an untrained bot from a base model."""
    from data_builders.acts import default_tagger
    from pdnrg_jax.annotation import fit_tfidf
    from pdnrg_jax.bot import Bot
    from pdnrg_jax.policy import Planner
    from pdnrg_jax.training import FineTuning
    from pdnrg_jax.variants import Variant

    def make(base, limits, variant=Variant()):
        tuning = FineTuning(base, limits, variant)
        planner = Planner(fit_tfidf(conversations), default_tagger())
        params = jax.device_put(tuning.initial_params(seed=0))
        return Bot(tuning.gpt, params, tuning.prompter, planner)

    return make


@pytest.fixture(scope="session")
def tiny_embeddings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("embeddings")
    texts = [(SAMPLE / name).read_text() for name in ("catalogue.jsonl", "acts.tsv")]
    splitter = tokenizers.pre_tokenizers.BertPreTokenizer()
    words = sorted({word for text in texts for word, _ in splitter.pre_tokenize_str(text.lower())})
    tokenizer = tokenizers.BertWordPieceTokenizer(
        {word: n for n, word in enumerate(["[UNK]", "[SEP]", "[CLS]", *words])}
    )
    tokenizer.save(str(folder / "tokenizer.json"))
    table = np.random.default_rng(0).standard_normal((tokenizer.get_vocab_size(), 40), np.float32)
    safetensors.numpy.save_file({"word_embeddings.weight": table}, folder / "model.safetensors")
    return str(folder)


@pytest.fixture
def djax(capsys):
    """Runs a command in this process, checks its exit code, and returns what it printed."""
    from launch.cli import main

    def run(*arguments, code=0):
        capsys.readouterr()
        exit_code = main(list(map(str, arguments)))
        printed = capsys.readouterr()
        assert exit_code == code, printed.err
        return printed

    return run


@pytest.fixture(scope="session")
def pdnrg_command(tiny_gpt1, tmp_path_factory):
    flags = "--steps 30 --validate-every 10 --learning-rate 0.01 "
    flags += "--limits.history 24 --limits.sentence 16"
    paths = (
        "--data",
        SAMPLE / "topical_chat",
        "--base",
        tiny_gpt1,
        "--out",
        tmp_path_factory.mktemp("pdnrg"),
    )
    return ["pdnrg", "train", *flags.split(), *map(str, paths)]


@pytest.fixture(scope="session")
def pdnrg_run(pdnrg_command):
    from launch.cli import main

    assert main(pdnrg_command) == 0
    return pdnrg_command[-1]


@pytest.fixture(scope="session")
def catalogue(tmp_path_factory):
    """The sample's board games, as a user's table, each with a made-up designer."""
    first = "Anna Boris Clara Dmitri Elena Farid Greta Hugo Ingrid Jonas".split()
    last = [
        a + b
        for a in "Lind Berg Holm Sand Ström Dahl Falk Nord".split()
        for b in ("qvist", "ström", "gren", "man", "berg")
    ]
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("catalogue") / "games.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["Title", "Description", "Designed by", "Year", "Theme", "Material"])
        for game in map(json.loads, (SAMPLE / "catalogue.jsonl").read_text().splitlines()):
            designer, artist = (f"{rng.choice(first)} {rng.choice(last)}" for _ in range(2))
            credits = rng.permutation([f"{designer} designed it.", f"The art is by {artist}."])
            cells = (
                "; ".join(game["kb_full"].get(a, ())) for a in ("release_year", "theme", "material")
            )
            writer.writerow([game["name"], " ".join([game["text"], *credits]), designer, *cells])
    return path


@pytest.fixture(scope="session")
def grounded_run(catalogue, tmp_path_factory):
    from launch.cli import main

    out = tmp_path_factory.mktemp("grounded")
    flags = "--tagger-steps", "120", "--policy-steps", "10", "--mesh", "data=1"
    assert main(["md3", "train", "--data", str(catalogue), "--out", str(out), *flags]) == 0
    return out
