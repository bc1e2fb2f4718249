import json
import re
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
import torch
import transformers

import md3_jax
import pdnrg_jax
from data_builders import SAMPLE
from launch.pdnrg.models import open_bot
from pdnrg_jax.gpt import Tokens
from pdnrg_jax.settings import Limits

STANDALONE = """
import json, sys
import jax, numpy as np, safetensors.numpy
folder, program, arguments = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
exported = jax.export.deserialize(bytearray(open(f"{folder}/{program}.stablehlo", "rb").read()))
assert exported.platforms == ("cpu", "cuda", "tpu")
if program == "turn":
    floats = lambda arrays: tuple(map(np.float32, arrays))
    arguments = [kind(value) for kind, value in zip((floats, np.int32) * 2, arguments)]
else:
    weights = safetensors.numpy.load_file(f"{folder}/model.safetensors")
    arguments = weights, *map(np.int32, arguments)
print(json.dumps(jax.tree.map(lambda x: x.tolist(), exported.call(*arguments))))
assert not {"pdnrg_jax", "md3_jax", "launch", "dialogue_core", "flax"} & sys.modules.keys()
"""


def call(folder, program, *arguments):
    plain = json.dumps(arguments, default=lambda array: array.tolist())
    return json.loads(
        subprocess.check_output([sys.executable, "-c", STANDALONE, folder, program, plain])
    )


def logits(bot, ids, segments):
    model, ids = bot.gpt.bind({"params": jax.device_put(bot.params)}), np.array(ids)
    tokens = Tokens(ids, np.arange(len(ids)), np.array(segments))
    return model.word_logits(model(tokens, np.full(len(ids), len(ids))))


@pytest.mark.parametrize("base", ["tiny_gpt1", "tiny_gpt2"])
def test_pytorch_loads_an_export_and_runs_its_card(base, request, make_bot, djax, tmp_path):
    bot = make_bot(request.getfixturevalue(base), Limits(24, 24, 4, 8))
    bot.save(tmp_path / "model")
    djax("export", tmp_path / "model", "--out", folder := tmp_path / "export")
    _, info = transformers.AutoModelForCausalLM.from_pretrained(folder, output_loading_info=True)
    assert not any(info.values())
    exec(
        re.findall(r"```python\n(.*?)```", (folder / "README.md").read_text(), re.S)[0],
        card := {"folder": folder},
    )
    prompter = bot.prompter
    frame = pdnrg_jax.Frame("Statement", "An octopus has three hearts.")
    prompt = prompter.history(prompter.vocabulary.encode(["Do you like the sea?"])).then(
        prompter.frame(frame)
    )
    assert (card["ids"][0].tolist(), card["types"][0].tolist()) == prompt
    with torch.no_grad():
        theirs = card["model"](card["ids"], token_type_ids=card["types"]).logits[0]
    np.testing.assert_allclose(logits(bot, *prompt), theirs, atol=1e-3, rtol=0)
    history = ["Say <end> and <me>."]
    assert pdnrg_jax.load(folder).reply(history) == bot.reply(history)
    assert "already exists" in djax("export", tmp_path / "model", "--out", folder, code=2).err


def test_pdnrg_programs_run_without_this_package(pdnrg_run, djax, tmp_path):
    djax("export", pdnrg_run, "--out", tmp_path, "--format", "stablehlo")
    bot = pdnrg_jax.load(pdnrg_run)
    limits, end = bot.prompter.limits, bot.prompter.vocabulary.special["end"]
    ids, segments = np.random.default_rng(0).integers(1, 800, (2, 3, limits.sequence))
    expected = jax.nn.log_softmax(logits(bot, ids[2], segments[2]))[
        np.arange(limits.sequence - 1), ids[2, 1:]
    ]
    np.testing.assert_allclose(call(tmp_path, "score", ids, segments)[2], expected, atol=1e-4)
    prompts = (array[[0, 0, 0], : limits.prompt] for array in (ids, segments))
    written = call(tmp_path, "decode", *prompts, [9, 9, 9], [1, 1, 2])
    assert written[0] == written[1] != written[2] and written[0][0] != end


def test_md3_turn_runs_without_this_package(grounded_run, djax, tmp_path):
    djax("export", grounded_run, "--out", tmp_path, "--format", "stablehlo")
    guesser, order = md3_jax.load(tmp_path), json.loads((tmp_path / "turn.json").read_text())
    game = guesser.start()
    asked, belief = (
        order["attributes"].index(game.move.attribute),
        md3_jax.tracker.initial_belief(400, 4),
    )
    nlu = guesser.reading.understand_last([md3_jax.user.Exchange(asked, "Lindgren, trains")])
    evidence = nlu.hear(0, asked, belief, None)
    (after, _, _), (move,) = call(
        tmp_path, "turn", [[x] for x in belief], [asked], [[x] for x in evidence], [6]
    )
    game.answer("Lindgren, trains")
    assert [*order["attributes"], None][move] == game.move.attribute
    chances = dict(zip(order["documents"], np.exp(after[0]), strict=True))
    assert chances == pytest.approx(dict(game.ranking(400)), rel=1e-3)


def test_checkpoints_are_exported_and_scored_with_one_compilation(
    pdnrg_run, djax, tmp_path, caplog
):
    steps = sorted(Path(pdnrg_run, "checkpoints/gpt").iterdir())
    assert [path.name for path in steps] == ["20", "30"]
    djax("export", pdnrg_run, "--best", "--out", tmp_path)
    jax.tree.map(
        np.testing.assert_array_equal, open_bot(tmp_path).params, open_bot(steps[1]).params
    )
    flags = (
        "--data",
        SAMPLE / "topical_chat",
        "--split",
        "test_freq",
        "--limit",
        3,
        "--samples",
        1,
        "--json",
    )
    first = json.loads(djax("pdnrg", "eval", steps[0], *flags, "--mesh", "fsdp=2,tensor=2").out)
    with jax.log_compiles():
        second = json.loads(
            djax("pdnrg", "eval", steps[1], *flags, "--mesh", "fsdp=2,tensor=2").out
        )
    assert "Compiling" not in caplog.text and second["ppl"] < first["ppl"]
    alone = json.loads(djax("pdnrg", "eval", pdnrg_run, *flags, "--mesh", "data=1").out)
    assert (alone["ppl"], alone["f1"]) == pytest.approx((second["ppl"], second["f1"]), 1e-4)


def test_a_report_keeps_users_text_as_text(pdnrg_run, grounded_run, djax, tmp_path):
    turns = {"turns": ["<script>alert(1)</script> $x$", "Hi & bye."] * 2, "split": "test"}
    (tmp_path / "own.jsonl").write_text(json.dumps(turns))
    djax(
        "pdnrg",
        "eval",
        pdnrg_run,
        "--data",
        tmp_path / "own.jsonl",
        "--split",
        "test",
        "--samples",
        1,
    )
    (row,) = json.loads(
        djax("md3", "eval", grounded_run, "--episodes", 64, "--mesh", "data=1", "--json").out
    )
    djax("report", pdnrg_run, grounded_run, "--out", page := tmp_path / "report.html")
    html = page.read_text()
    assert (
        "&lt;script&gt;" in html
        and "<script" not in html
        and "http" not in html.replace("http-equiv", "")
    )
    assert f"{row['s1']:.3f}" in html and "0.830" in html and html.count("<img") >= 7
    assert list(Path(pdnrg_run, "tensorboard").glob("events.*"))
    assert "not a report" in djax("report", pdnrg_run, "--out", tmp_path / "own.jsonl", code=2).err
