"""The default agent, trained on a table and then given documents that it has never seen."""

import io
import json
import re
import subprocess
import sys

import jax
import numpy as np
import pytest

import md3_jax
from dialogue_core.errors import UserError
from md3_jax.user import Exchange

TEXT = "{} is a board game from {}. Its {} figures suit the theme of {}. "
TEXT += "{} designed it. The art is by {}."
GAMES = {
    "A": (1994, "metal", "ghosts", "Zoë Okonkwo", "Hugo Marsh"),
    "B": (2015, "cork", "trains", "Hugo Marsh", "Zoë Okonkwo"),
    "C": (2003, "metal", "trains", "Clara Pemberton", "Jonas Vik"),
    "D": (2018, "cork", "ghosts", "Anna Whitlock", "Jonas Vik"),
}


def write(path, rows):
    path.write_text("\n".join(json.dumps({"name": name, "text": text}) for name, text in rows))
    return path


@pytest.fixture(scope="module")
def guesser(grounded_run, tmp_path_factory):
    rows = [(name, TEXT.format(f"Game {name}", *facts)) for name, facts in GAMES.items()]
    return md3_jax.load(grounded_run, write(tmp_path_factory.mktemp("new") / "new.jsonl", rows))


def chances(guesser, attribute, *answers):
    """The belief after these answers, whatever the policy would have asked."""
    game = guesser.start()
    for answer in answers:
        game.move = md3_jax.game.Move("", attribute)
        game.answer(answer)
    return dict(game.ranking(4))


@pytest.mark.parametrize(
    ("attribute", "answer", "leaders"),
    [
        ("designed_by", "Zoë Okonkwo", "A"),  # and not B, which she illustrated
        ("designed_by", "okonkwo", "A"),
        ("designed_by", "ZOE OKONKWO!", "A"),
        ("designed_by", "Pembreton, I think", "C"),
        ("designed_by", "I'm not sure, maybe Clara?", "C"),
        ("designed_by", "No clue, but it's from 2018", "D"),
        ("designed_by", "not Okonkwo or Marsh", "CD"),
        ("designed_by", "It wasn't Marsh but Whitlock", "D"),
        ("year", "sometime in the nineties", "A"),
        ("year", "the 2010s", "BD"),
        ("year", "2004", "C"),
        ("year", "I'm 94% sure it's from '03", "C"),
        ("year", "before 2010", "AC"),
        ("theme", "trains, and the pieces were cork", "B"),
        ("theme", "it isn't about trains", "AD"),
    ],
)
def test_answers(guesser, attribute, answer, leaders):
    belief = chances(guesser, attribute, answer)
    others = [belief[name] for name in GAMES if name not in leaders]
    assert min(belief[name] for name in leaders) > 2 * max(others) and min(others) > 0


@pytest.mark.parametrize(
    "answer", ["", "dunno", "Beats me!", "It doesn't ring a bell", "idk 🤷", "?"]
)
def test_ways_not_to_know(guesser, answer):
    assert chances(guesser, "designed_by", answer) == chances(
        guesser, "designed_by", "I don't know."
    )


def test_saying_it_twice_adds_nothing(guesser):
    assert chances(guesser, "theme", "trains", "trains") == pytest.approx(
        chances(guesser, "theme", "trains")
    )


def test_a_live_answer_is_heard_as_a_simulated_one(guesser):
    exchanges = [Exchange(0, "Marsh, in 2015"), Exchange(3, "the 90s"), Exchange(2, "No idea.")]
    belief = md3_jax.tracker.initial_belief(4, 4)
    for number, exchange in enumerate(exchanges):
        pooled = guesser.reading.understand(exchanges).hear(
            number, exchange.attribute, belief, np.arange(4)
        )
        live = guesser.reading.understand_last([exchange]).hear(0, exchange.attribute, belief, None)
        np.testing.assert_allclose(np.concatenate(pooled), np.concatenate(live), atol=1e-5)


def test_a_game_goes_on_after_rejections_and_compiles_nothing(guesser, caplog):
    game, guessed = guesser.start(), []
    with jax.log_compiles():
        while not game.over:
            if game.move.attribute is None:
                guessed.append(game.ranking(1)[0][0])
            game.answer("Whitlock, 2018" if game.move.attribute else "no")
    assert guessed[0] == "D" and sorted(guessed) == list(GAMES)
    assert "Compiling" not in caplog.text


def test_odd_catalogues_and_answers(grounded_run, tmp_path):
    game = md3_jax.load(grounded_run, write(tmp_path / "one.jsonl", [("Only", "")])).start()
    assert game.move.attribute is None and game.ranking() == [("Only", 1.0)]
    twins = [("Twin", ""), ("Twin", TEXT.format("Twin", *GAMES["A"]))]
    game = md3_jax.load(grounded_run, write(tmp_path / "two.jsonl", twins)).start()
    with pytest.raises(UserError, match="10,000 characters"):
        game.answer("x" * 2**20)
    game.answer("Okonkwo 1994 " * 700)
    assert game.leaders(1)[0].document.text and sum(p for _, p in game.ranking()) == pytest.approx(
        1
    )


def test_it_beats_bm25_with_the_hazy_user_on_any_mesh(grounded_run, djax):
    command = (
        "md3",
        "eval",
        grounded_run,
        "--user",
        "hazy",
        "--candidates",
        "all",
        "--episodes",
        500,
        "--json",
    )
    (row,) = json.loads(djax(*command, "--baseline", "--mesh", "data=1").out)
    assert row["phrasings"] == "test" and row["s1"] > row["bm25"]["s1"] + 0.03
    assert row["confident_s1"] > 0.9
    (sharded,) = json.loads(djax(*command, "--mesh", "data=2,fsdp=2").out)
    assert sharded["s1"] == pytest.approx(row["s1"], abs=0.005)


def test_play_shows_the_words_that_matched(grounded_run, djax, monkeypatch, tmp_path):
    rows = [(name, TEXT.format(name, *facts)) for name, facts in GAMES.items()]
    monkeypatch.setattr("sys.stdin", io.StringIO("Clara Pembertn, 2003\n" + "yes\n" * 8))
    said = djax("md3", "play", grounded_run, "--data", write(tmp_path / "a.jsonl", rows)).out
    assert "clara pemberton, 2003" in said and 'I guess it is "C"' in said


def test_the_example_that_joins_both_models(
    grounded_run, pdnrg_run, pytestconfig, monkeypatch, capsys
):
    (code,) = re.findall(
        r"```python\n(.*?)```", (pytestconfig.rootpath / "docs/together.md").read_text(), re.S
    )
    code = code.replace("runs/demo/md3", str(grounded_run)).replace("runs/demo/pdnrg", pdnrg_run)
    monkeypatch.setattr("builtins.input", lambda prompt: "about trains, from 2004")
    exec(code, names := {})
    grounded = [sentence.knowledge for sentence in names["reply"].sentences if sentence.knowledge]
    assert grounded and all(fact in names["document"].text for fact in grounded)
    assert "trains" in names["document"].text and names["reply"].text in capsys.readouterr().out


def test_a_second_load_compiles_nothing(grounded_run, tmp_path, monkeypatch):
    code = (
        "import sys, jax, md3_jax; jax.monitoring.register_event_listener(print); "
        "md3_jax.load(*sys.argv[1:]).start().answer('1994')"
    )
    monkeypatch.setenv("DJAX_CACHE", str(tmp_path))
    catalogue = write(tmp_path / "new.jsonl", [("A", "From 1994."), ("B", "From 2015.")])
    command = [sys.executable, "-c", code, grounded_run, catalogue]
    first, second = (subprocess.check_output(command, text=True) for _ in range(2))
    assert "cache_misses" in first
    assert second.count("cache_hits") == second.count("compile_requests") > 0
