import json
from collections import Counter

import numpy as np
import pytest

from data_builders.acts import default_tagger
from dialogue_core.errors import UserError
from pdnrg_jax import Request
from pdnrg_jax.annotation import fit_tfidf
from pdnrg_jax.knowledge import RANKERS, TfidfIndex
from pdnrg_jax.policy import Planner
from pdnrg_jax.rules import Situation, find_rule, load_rules
from pdnrg_jax.tagger import Tagger

OCTOPUS, QUOKKA = "An octopus has three hearts.", "Quokkas live on Rottnest Island."
STATEMENT, QUESTION = "I read that an octopus has three hearts.", "Do you know where quokkas live?"


@pytest.fixture(scope="module")
def planner(conversations):
    return Planner(fit_tfidf(conversations), default_tagger())


@pytest.mark.parametrize("index", RANKERS.values())
def test_selection_uses_words_that_training_never_saw_and_has_a_threshold(planner, index):
    queries = [STATEMENT, "Tell me about quokkas", "What a nice day it has been", ""]
    assert index(planner.tfidf, [OCTOPUS, QUOKKA, "!"]).select(queries) == [
        OCTOPUS,
        QUOKKA,
        None,
        None,
    ]
    assert index(planner.tfidf, []).select(queries) == [None] * 4


def test_bm25_weighs_words_by_the_sentences_at_hand(planner):
    # "octopus" is rare in chat, so TF-IDF follows it; here nearly every sentence has it.
    sentences = ["octopus", *(f"octopus number {n}" for n in range(20)), "football and quokkas"]
    chosen = {
        name: index(planner.tfidf, sentences).select(["octopus football"])
        for name, index in RANKERS.items()
    }
    assert chosen == {"tfidf": ["octopus"], "bm25": ["football and quokkas"]}


def test_the_same_knowledge_is_indexed_once(planner, monkeypatch):
    built = []
    monkeypatch.setitem(RANKERS, "tfidf", lambda *given: built.append(given) or TfidfIndex(*given))
    fresh = Planner(planner.tfidf, planner.tagger)
    for turn in (STATEMENT, QUESTION):
        fresh.plan(Request([turn], [OCTOPUS, QUOKKA]), np.random.default_rng(0))
    assert len(built) == 1


@pytest.mark.parametrize(
    ("history", "fact", "sequences"),
    [
        ([], None, {"Salutation Statement", "Salutation PropQ"}),
        ([STATEMENT], OCTOPUS, {"Feedback Statement*", "Feedback PropQ*"}),
        ([STATEMENT, QUESTION], QUOKKA, {"Statement PropQ*", "Feedback PropQ*"}),
        ([STATEMENT, "Three hearts in an octopus? Wow!"], None, {"Feedback Statement"}),
        ([QUESTION, "Three hearts in an octopus? Wow!"], OCTOPUS, {"Feedback PropQ*"}),
    ],
)
def test_kd_da_p(planner, history, fact, sequences):
    plans = [
        planner.plan(Request(history, [OCTOPUS, QUOKKA]), np.random.default_rng(n))
        for n in range(12)
    ]
    assert {" ".join(f.act + "*" * bool(f.knowledge) for f in plan) for plan in plans} == sequences
    assert {plan[-1].knowledge for plan in plans} == {fact}


def test_tagger_survives_saving(tmp_path):
    expected = {
        "Have you ever been to a volcano?": "PropQ",
        "where do penguins sleep?": "SetQ",
        "My neighbour keeps bees in the garden behind the house.": "Statement",
        "Oh wow, that is cool.": "Feedback",
        "Thanks so much for the tip!": "Thanking",
    }
    default_tagger().save(tmp_path / "tagger")
    assert Tagger.load(tmp_path / "tagger").tag(list(expected)) == list(expected.values())


def test_a_predicted_plan_takes_the_topic_of_its_fact(planner):
    request = Request([STATEMENT], [OCTOPUS, QUOKKA], topics={OCTOPUS: "sci_tech", QUOKKA: "books"})
    assert {frame.topic for frame in planner.plan(request, np.random.default_rng(0))} == {
        "sci_tech"
    }


@pytest.mark.parametrize(
    ("policy", "shares"),
    [
        ("PropQ", {"PropQ": 0.657, "SetQ": 0.034}),
        ("allq", {"PropQ": 0.219, "SetQ": 0.219, "ChoiceQ": 0.219}),
        ("simple", {"Feedback": 0.5, "Statement": 0.25, "PropQ": 0.25}),
    ],
)
def test_bundled_policies(policy, shares):
    rule, rng = (
        find_rule(load_rules(policy), Situation("Statement", "same")),
        np.random.default_rng(0),
    )
    drawn = [pair for _ in range(5000) for pair in rule.draw(rng)]
    counts = Counter(act for act, _ in drawn)
    assert {act: counts[act] / len(drawn) for act in shares} == pytest.approx(shares, abs=0.02)
    assert all(
        grounded == act.endswith(("Q", "Statement", "NoDialogueAct")) for act, grounded in drawn
    )


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"sequences": ["Feedback Joke*"]}, "record 1: unknown act 'Joke'"),
        ({"sequences": {"Feedback": -1}}, "must be a number above 0"),
        ({"sequences": [" "]}, "one or more sequences"),
        ({"previous": "PropQ", "sequences": ["Feedback"]}, 'unknown key "previous"'),
        ({"knowledge": "new", "sequences": ["Feedback"]}, "one of same, different"),
        ({"previous_act": None, "sequences": ["Feedback"]}, "no rule covers previous_act Apology"),
    ],
)
def test_a_users_policy_is_validated(tmp_path, rule, message):
    (tmp_path / "policy.json").write_text(json.dumps([rule]))
    with pytest.raises(UserError, match=message):
        load_rules(tmp_path / "policy.json")
