import dataclasses
import math

import jax
import pytest

from data_builders import SAMPLE
from data_builders.acts import default_judge, read_tsv
from pdnrg_jax import Reply, Sampling, Sentence
from pdnrg_jax.conversation import pick_examples
from pdnrg_jax.evaluation import evaluate, request_for
from pdnrg_jax.judge import realises_fact
from pdnrg_jax.loss import perplexity
from pdnrg_jax.metrics import score_replies
from pdnrg_jax.rows import TokenizedTurns
from pdnrg_jax.settings import Limits
from pdnrg_jax.variants import Variant
from pdnrg_jax.words import is_copy

LIMITS = Limits(history=32, knowledge=8, sentence=24)


@pytest.fixture(scope="module")
def bot(make_bot, tiny_gpt2):
    return make_bot(tiny_gpt2, LIMITS)


@pytest.fixture(scope="module")
def examples(conversations):
    return pick_examples(conversations, 101)


def test_perplexity_does_not_depend_on_batch_size(bot, examples):
    turns = TokenizedTurns(examples, bot.prompter)
    assert len(turns.scoring_rows().ends) % 32
    single, batched = (perplexity(bot.gpt, bot.params, turns, size) for size in (1, 32))
    assert batched.pop("intervals")["ppl"] == pytest.approx(
        single.pop("intervals")["ppl"], rel=1e-5
    )
    assert batched == pytest.approx(single, rel=1e-5)


def test_101_examples_at_batch_32_score_exactly_101(bot, examples):
    requests = [request_for(example, Variant(), gold_plan=True) for example in examples]
    replies = bot.reply_all(requests, Sampling(samples=1), batch_size=32)
    scores = evaluate(bot, examples, replies, default_judge(), gold_plan=True)
    lengths = list(
        map(
            len,
            bot.prompter.vocabulary.encode([s.text for e in examples for s in e.turn.sentences]),
        )
    )
    assert scores["turns"] == 101
    assert scores["scored_sentences"] == len(lengths)
    assert scores["scored_tokens"] == sum(min(length, 24) + 1 for length in lengths)
    assert scores["trimmed_sentences"] == sum(length > 24 for length in lengths) > 0


def test_a_model_that_knows_nothing_has_the_vocabulary_as_its_perplexity(bot, examples):
    blank = jax.tree.map(lambda weights: 0 * weights, bot.params)
    scores = perplexity(bot.gpt, blank, TokenizedTurns(examples, bot.prompter), 32)
    assert scores["ppl"] == pytest.approx(bot.prompter.vocabulary.size, rel=1e-4)


def test_a_predicted_plan_never_sees_the_reference(examples):
    example = examples[5]
    turns = list(example.conversation.turns)
    turns[example.number] = dataclasses.replace(
        example.turn, sentences=(), knowledge="x", topics=()
    )
    other = example._replace(
        conversation=dataclasses.replace(example.conversation, turns=tuple(turns))
    )
    assert request_for(other, Variant(), gold_plan=False) == request_for(
        example, Variant(), gold_plan=False
    )


def test_text_metrics_worked_by_hand():
    reply = Reply((Sentence("The cat sat. The end!", "Statement", None),))
    scores = score_replies([reply], ["the cat sat on the mat"], default_judge())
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
    assert {name: scores[name] for name in expected} == pytest.approx(expected)


def test_act_accuracy_is_a_mean_over_acts():
    fact = "An octopus has three hearts."
    sentences = [
        *[Sentence("I heard that an octopus has three hearts.", "Statement", fact)] * 3,
        Sentence("I have been playing football for many years.", "PropQ", fact),
    ]
    scores = score_replies([Reply(tuple(sentences))], [""], default_judge())
    assert (scores["act_accuracy"], scores["knowledge_accuracy"]) == (0.5, 0.75)


@pytest.mark.parametrize(
    ("text", "realised", "copied"),
    [
        ("The NFL has no official rule against female players.", True, True),
        ("well, the nfl has no rule against female players", True, True),
        ("Did you know that a female player breaks no NFL rules?", True, False),
        ("I love the NFL and its players.", False, False),
        ("", False, False),
    ],
)
def test_the_rules_for_facts_and_copies(text, realised, copied):
    fact = "The NFL has no official rule against female players."
    assert (realises_fact(text, fact), is_copy(text, fact)) == (realised, copied)


def test_saying_nothing_realises_no_act():
    silence = Reply(tuple(Sentence("", act, None) for act in ("Feedback", "Statement")))
    assert score_replies([silence], ["Yes."], default_judge())["act_accuracy"] == 0


def test_the_judge_and_the_tagger_share_no_sentence():
    tagger, judge = (read_tsv(SAMPLE / name).texts for name in ("acts.tsv", "judge_acts.tsv"))
    assert not set(map(str.lower, tagger)) & set(map(str.lower, judge))
