import numpy as np
import pytest

from data_builders.acts import default_tagger
from pdnrg_jax.annotation import fit_tfidf
from pdnrg_jax.policy import Planner
from pdnrg_jax.tagger import Tagger

OCTOPUS, QUOKKA = "An octopus has three hearts.", "Quokkas live on Rottnest Island."
STATEMENT, QUESTION = "I read that an octopus has three hearts.", "Do you know where quokkas live?"


@pytest.fixture(scope="module")
def planner(conversations):
    return Planner(fit_tfidf(conversations), default_tagger())


def test_selection_uses_words_that_training_never_saw_and_has_a_threshold(planner):
    queries = [STATEMENT, "Tell me about quokkas", "What a nice day it has been", ""]
    assert planner.tfidf.select(queries, [OCTOPUS, QUOKKA]) == [OCTOPUS, QUOKKA, None, None]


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
    plans = [planner.plan(history, [OCTOPUS, QUOKKA], np.random.default_rng(n)) for n in range(12)]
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
    default_tagger().save(tmp_path / "tagger.json")
    assert Tagger.load(tmp_path / "tagger.json").tag(list(expected)) == list(expected.values())
