import dataclasses
import math

import jax
import pytest

from pdnrg_jax import Sentence
from pdnrg_jax.conversation import pick_examples
from pdnrg_jax.evaluation import evaluate, request_for
from pdnrg_jax.loss import perplexity
from pdnrg_jax.metrics import plan_metrics, text_metrics
from pdnrg_jax.rows import TokenizedTurns
from pdnrg_jax.settings import Limits

LIMITS = Limits(history=32, knowledge=8, sentence=24)


@pytest.fixture(scope="module")
def bot(make_bot, tiny_gpt2):
    return make_bot(tiny_gpt2, LIMITS)


@pytest.fixture(scope="module")
def examples(conversations):
    return pick_examples(conversations, 101)


def test_perplexity_does_not_depend_on_batch_size(bot, examples):
    turns = TokenizedTurns(examples, bot.vocabulary, LIMITS)
    assert len(turns.scoring_rows().ends) % 32
    single, batched = (perplexity(bot.gpt, bot.params, turns, size) for size in (1, 32))
    assert batched == pytest.approx(single, rel=1e-5)


def test_101_examples_at_batch_32_score_exactly_101(bot, examples):
    scores = evaluate(bot, examples, batch_size=32)
    lengths = list(
        map(len, bot.vocabulary.encode([s.text for e in examples for s in e.turn.sentences]))
    )
    assert scores["turns"] == 101
    assert scores["scored_sentences"] == len(lengths)
    assert scores["scored_tokens"] == sum(min(length, 24) + 1 for length in lengths)
    assert scores["trimmed_sentences"] == sum(length > 24 for length in lengths) > 0


def test_a_model_that_knows_nothing_has_the_vocabulary_as_its_perplexity(bot, examples):
    blank = jax.tree.map(lambda weights: 0 * weights, bot.params)
    scores = perplexity(bot.gpt, blank, TokenizedTurns(examples, bot.vocabulary, LIMITS), 32)
    assert scores["ppl"] == pytest.approx(bot.vocabulary.size, rel=1e-4)


def test_a_predicted_plan_never_sees_the_reference(examples):
    example = examples[5]
    turns = list(example.conversation.turns)
    turns[example.number] = dataclasses.replace(
        example.turn, sentences=(), knowledge="x", topics=()
    )
    other = example._replace(
        conversation=dataclasses.replace(example.conversation, turns=tuple(turns))
    )
    assert request_for(other, gold_plan=False) == request_for(example, gold_plan=False)


def test_text_metrics_worked_by_hand():
    scores = text_metrics(["The cat sat. The end!"], ["the cat sat on the mat"])
    expected = {
        "precision": 4 / 5,
        "recall": 4 / 6,
        "f1": 8 / 11,
        "rouge_l": 8 / 11,
        "bleu1": 4 / 5 * math.exp(1 - 6 / 5),
        "bleu4": 0,
        "distinct1": 4 / 5,
        "distinct2": 1,
        "words": 5,
        "sentences": 2,
    }
    assert scores == pytest.approx(expected)


def test_act_accuracy_is_a_mean_over_acts(bot):
    fact = "An octopus has three hearts."
    sentences = [
        *[Sentence("I heard that an octopus has three hearts.", "Statement", fact)] * 3,
        Sentence("I have been playing football for many years.", "PropQ", fact),
    ]
    scores = plan_metrics(sentences, bot.planner.tagger, bot.planner.tfidf)
    assert scores == {"act_accuracy": 0.5, "knowledge_accuracy": 0.75}
