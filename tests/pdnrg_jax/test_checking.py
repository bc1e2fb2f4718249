import pytest

from data_builders.acts import default_tagger
from pdnrg_jax import Frame
from pdnrg_jax.annotation import fit_tfidf
from pdnrg_jax.checking import Checker

FACT = "An octopus has three hearts."
SAMPLES = [
    "An octopus has three hearts.",
    "Do you like to swim?",
    "Did you know that the octopus has three hearts?",
    "I read in a book that there are three hearts in an octopus.",
    "Wow, that is cool.",
]


@pytest.fixture(scope="module")
def checker(conversations):
    return Checker(default_tagger(), fit_tfidf(conversations))


@pytest.mark.parametrize(
    ("frame", "place"),
    [(Frame("PropQ", FACT), 2), (Frame("Statement", FACT), 3), (Frame("Feedback"), 4)],
)
def test_the_choice_has_the_act_and_the_fact_and_is_no_copy(checker, frame, place):
    assert checker.choose(SAMPLES, frame, []) == (place, True, True)


def test_among_equals_the_one_most_like_the_others_wins(checker):
    samples = ["Do cats purr?", "Do you play golf?", "Do you play tennis?", "Do you like tennis?"]
    assert checker.choose(samples, Frame("PropQ"), []).place == 2


def test_failures_are_reported(checker):
    assert not checker.choose(SAMPLES, Frame("Apology"), []).follows_plan
    assert checker.choose(SAMPLES, Frame("Feedback"), ["wow that is cool!"]).place != 4
    assert not checker.choose(SAMPLES[:1], Frame("Statement"), SAMPLES).is_new
