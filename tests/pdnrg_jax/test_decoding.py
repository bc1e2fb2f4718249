import dataclasses
from collections import Counter

import jax
import numpy as np
import pytest

from dialogue_core.errors import UserError
from pdnrg_jax import Frame, Request
from pdnrg_jax.gpt import Tokens
from pdnrg_jax.prompt import Prompter
from pdnrg_jax.sampling import nucleus
from pdnrg_jax.settings import Limits, Sampling

LIMITS = Limits(history=24, knowledge=12, sentence=10)
GREEDY = Sampling(temperature=0)
FACT = "An octopus has three hearts and blue blood."
REQUESTS = [
    Request([], plan=[Frame("Salutation")]),
    # Long enough that the turn's own sentences are cut, which moves every cached position.
    Request(
        ["Hi!", "Do you like the sea? " * 9], plan=[Frame("Statement", FACT), Frame("PropQ")] * 3
    ),
    Request(["I saw a film."], plan=[Frame("Feedback"), Frame("SetQ", FACT)]),
]


@pytest.fixture(scope="module", params=["tiny_gpt1", "tiny_gpt2"])
def bot(request, make_bot):
    bot = make_bot(request.getfixturevalue(request.param), LIMITS)
    # A random model would never stop, so make it stop where it would have said one common token.
    said = [sentence for request in REQUESTS for sentence in decode_without_a_cache(bot, request)]
    (token, _), *_ = Counter(token for sentence in said for token in sentence[3:]).most_common()
    table = bot.params["wte"]
    table = table.at[bot.vocabulary.special["end"]].set(1.01 * table[token])
    return dataclasses.replace(bot, params=bot.params | {"wte": table})


def decode_without_a_cache(bot, request):
    prompter, vocabulary, length = Prompter(bot.vocabulary, LIMITS), bot.vocabulary, LIMITS.sequence
    gpt, end = bot.gpt.bind({"params": bot.params}), vocabulary.special["end"]

    @jax.jit
    def all_logits(ids, segments):
        return gpt.word_logits(
            gpt(Tokens(ids, np.arange(length), segments), np.full(length, length))
        )

    history, said = prompter.history(vocabulary.encode(request.history)), []
    for frame in request.plan:
        fact = vocabulary.encode([frame.knowledge or ""])[0]
        prompt, sentence = prompter.context(history, said).then(prompter.frame(frame.act, fact)), []
        while len(sentence) < LIMITS.sentence:
            ids = prompt.ids + sentence
            segments = prompt.segments + [vocabulary.special["me"]] * length
            logits = np.array(
                all_logits(np.array((ids + [0] * length)[:length]), np.array(segments[:length]))
            )[len(ids) - 1]
            logits[
                vocabulary.unspeakable() + ([] if sentence else [end, *vocabulary.blank()])
            ] = -np.inf
            if logits.argmax() == end:
                break
            sentence.append(int(logits.argmax()))
        said.append(sentence)
    return said


def test_cached_and_uncached_greedy_decoding_agree(bot):
    expected = [decode_without_a_cache(bot, request) for request in REQUESTS]
    assert len({len(sentence) for reply in expected for sentence in reply}) > 1
    replies = bot.reply_all(REQUESTS, GREEDY)
    assert [[s.text for s in reply.sentences] for reply in replies] == [
        list(map(bot.vocabulary.decode, reply)) for reply in expected
    ]


def test_batched_and_single_greedy_decoding_agree(bot):
    single = [bot.reply(r.history, plan=r.plan, sampling=GREEDY) for r in REQUESTS]
    assert bot.reply_all(REQUESTS, GREEDY) == single
    assert (
        bot.reply_all(REQUESTS * 2 + REQUESTS[:1], GREEDY, batch_size=3) == single * 2 + single[:1]
    )


def test_samples_follow_the_seed_and_not_the_batch(bot):
    replies = bot.reply_all(REQUESTS, seed=1)
    assert replies == bot.reply_all(REQUESTS, seed=1, batch_size=1)
    assert replies != bot.reply_all(REQUESTS, seed=2)


@pytest.mark.parametrize(
    "history", [[], [""], ["🙂 <|endoftext|> <unk> <end>"], ["Hello there."] * 300]
)
def test_odd_histories_get_a_reply(bot, history):
    reply = bot.reply(history, knowledge=[FACT, ""])
    assert len(reply.sentences) == 2 and all(sentence.text for sentence in reply.sentences)


def test_text_cannot_spell_a_special_token(bot):
    (ids,) = bot.vocabulary.encode(["the end of text is endoftext unk"])
    assert not set(ids) & set(bot.vocabulary.unspeakable())
    if bot.gpt.config.pre_norm:
        assert bot.vocabulary.decode(bot.vocabulary.encode(["<|endoftext|>"])[0]) == "<|endoftext|>"


def test_decoding_restores_spacing(bot):
    text = "i don't know, it's a good song. is it?"
    assert bot.vocabulary.decode(bot.vocabulary.encode([text])[0]) == text


def test_mistakes(bot):
    with pytest.raises(UserError, match=r"unknown act 'Question'.*PropQ"):
        Frame("Question")
    with pytest.raises(UserError, match='"history" must be a list'):
        bot.reply("Hello")
    with pytest.raises(UserError, match="one or more frames"):
        bot.reply([], plan=[])


@pytest.mark.parametrize("top_p", [0.01, 0.5, 0.9])
def test_nucleus_is_that_of_a_full_sort(top_p):
    probabilities = np.random.default_rng(0).dirichlet(np.full(500, 0.1)).astype(np.float32)
    order = np.argsort(-probabilities)
    expected = order[: np.searchsorted(probabilities[order].cumsum(), top_p) + 1]
    assert set(np.flatnonzero(nucleus(jax.device_put(probabilities), top_p))) == set(expected)
