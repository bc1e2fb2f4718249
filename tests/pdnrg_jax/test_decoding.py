import dataclasses
from collections import Counter

import jax
import numpy as np
import pytest

from dialogue_core.batching import pad_sequences
from dialogue_core.errors import UserError
from pdnrg_jax import Frame, Request, generation
from pdnrg_jax.gpt import Tokens
from pdnrg_jax.sampling import sample
from pdnrg_jax.settings import Limits, Sampling

LIMITS = Limits(history=24, knowledge=12, sentence=10)
GREEDY = Sampling(samples=1, temperature=0)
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
    table = table.at[bot.prompter.vocabulary.special["end"]].set(1.01 * table[token])
    return dataclasses.replace(bot, params=bot.params | {"wte": table})


def decode_without_a_cache(bot, request):
    prompter, vocabulary, length = bot.prompter, bot.prompter.vocabulary, LIMITS.sequence
    gpt, end = bot.gpt.bind({"params": bot.params}), vocabulary.special["end"]

    @jax.jit
    def all_logits(ids, segments):
        return gpt.word_logits(
            gpt(Tokens(ids, np.arange(length), segments), np.full(length, length))
        )

    history, said = prompter.history(vocabulary.encode(request.history)), []
    for frame in request.plan:
        prompt, sentence = prompter.context(history, said).then(prompter.frame(frame)), []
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
        list(map(bot.prompter.vocabulary.decode, reply)) for reply in expected
    ]


def test_batched_and_single_greedy_decoding_agree(bot):
    single = [bot.reply(r.history, plan=r.plan, sampling=GREEDY) for r in REQUESTS]
    assert bot.reply_all(REQUESTS, GREEDY) == single
    assert (
        bot.reply_all(REQUESTS * 2 + REQUESTS[:1], GREEDY, batch_size=3) == single * 2 + single[:1]
    )


def test_an_accelerator_s_schedule_gives_the_same_replies(bot, monkeypatch):
    """There, rows read their prompts together, also beside rows that are amid a sentence."""
    requests, sampling = REQUESTS * 3, Sampling(samples=2)
    expected = bot.reply_all(requests, sampling, batch_size=1)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    assert bot.reply_all(requests, sampling, batch_size=4) == expected


def test_a_conversation_compiles_only_at_its_start(bot, caplog):
    history = ["Hi!"]
    history.append(bot.reply(history, [FACT]).text)
    with jax.log_compiles():
        for n in range(6):
            history += ["Tell me about the octopus. " * n, bot.reply(history, [FACT]).text]
    assert "Compiling" not in caplog.text


def test_samples_that_share_a_cache_do_not_see_each_other(bot, monkeypatch):
    """Each sample takes a random token from the likeliest two, as its own past alone ranks them."""
    monkeypatch.setattr(
        generation,
        "sample",
        lambda logits, _, key: jax.lax.top_k(logits, 2)[1][jax.random.randint(key, (), 0, 2)],
    )
    prompter, vocabulary, sampling = (
        bot.prompter,
        bot.prompter.vocabulary,
        Sampling(samples=8, top_p=0.123),
    )
    prompt = prompter.history(vocabulary.encode([FACT] * 2)).then(
        prompter.frame(Frame("PropQ", FACT))
    )
    length, nothing = len(prompt.ids), np.zeros(vocabulary.size, bool)
    padded = (pad_sequences([values], 64) for values in prompt)
    prompts = generation.Prompts(
        *padded, np.array([0]), np.array([length]), nothing[None], np.zeros((1, 4), int)
    )
    writer = generation.Writer(bot.gpt, sampling, -1)
    caches = generation.empty_caches(writer, LIMITS, 1, split=True)
    assert length < caches[0].near.values.shape[2] < length + 8 * 9
    blank = generation.Samples(np.full((1, 8, 10), -1), np.array([0]), np.array([True]))
    (samples,) = generation.write_samples(writer, bot.params, nothing, caches, prompts, blank)[
        0
    ].ids
    assert len({tuple(ids) for ids in samples.tolist()}) >= 6
    gpt = bot.gpt.bind({"params": bot.params})
    for ids in samples.tolist():
        whole = prompt.then(prompter.said("me", ids).tail(1))
        tokens = Tokens(np.array(whole.ids), np.arange(length + 10), np.array(whole.segments))
        logits = gpt.word_logits(gpt(tokens, np.full(length + 10, length + 10)))[length - 1 : -1]
        assert (np.argsort(-logits)[:, :2] == np.array(ids)[:, None]).any(1).all()


def test_no_sentence_repeats_an_earlier_one_even_when_all_samples_would(bot):
    # With these weights the model says the same whatever the context.
    params = jax.tree.map(lambda weights: 0 * weights, bot.params)
    stuck, plan = dataclasses.replace(bot, params=params), [Frame("Feedback")] * 3
    plain, checked = (
        stuck.reply([], plan=plan, sampling=Sampling(n, temperature=0)) for n in (1, 2)
    )
    assert len({sentence.text for sentence in plain.sentences}) == 1
    assert len({sentence.text for sentence in checked.sentences}) == 3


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


def test_the_plan_varies_from_turn_to_turn_under_one_seed(bot):
    histories = ([f"I have been to the sea {n} times."] for n in range(12))
    assert {bot.reply(history).sentences[1].act for history in histories} == {"Statement", "PropQ"}


def test_text_cannot_spell_a_special_token(bot):
    (ids,) = bot.prompter.vocabulary.encode(["the end of text is endoftext unk"])
    assert not set(ids) & set(bot.prompter.vocabulary.unspeakable())
    if bot.gpt.config.pre_norm:
        assert (
            bot.prompter.vocabulary.decode(bot.prompter.vocabulary.encode(["<|endoftext|>"])[0])
            == "<|endoftext|>"
        )


def test_decoding_restores_spacing(bot):
    text = "i don't know, it's a good song. is it?"
    assert bot.prompter.vocabulary.decode(bot.prompter.vocabulary.encode([text])[0]) == text


def test_mistakes(bot):
    with pytest.raises(UserError, match=r"unknown act 'Question'.*PropQ"):
        Frame("Question")
    with pytest.raises(UserError, match='"history" must be a list'):
        bot.reply("Hello")
    with pytest.raises(UserError, match="half a character"):
        bot.reply(["Hello \ud83d"])
    with pytest.raises(UserError, match="one or more frames"):
        bot.reply([], plan=[])


@pytest.mark.parametrize("top_p", [1e-60, 0.01, 0.5, 0.9])
def test_the_tokens_drawn_are_the_nucleus_of_a_full_sort(top_p):
    probabilities = np.random.default_rng(0).dirichlet(np.full(500, 0.1)).astype(np.float32)
    order = np.argsort(-probabilities)
    expected = order[: np.searchsorted(probabilities[order].cumsum(), top_p) + 1]
    keys, sampling = jax.random.split(jax.random.key(0), 4000), Sampling(1, top_p, temperature=1)
    drawn = jax.vmap(lambda key: sample(jax.numpy.log(probabilities), sampling, key))(keys)
    assert set(drawn.tolist()) == set(expected)


def test_tokens_are_drawn_in_proportion_within_the_nucleus():
    probabilities = np.full(600, 0.05 / 597)
    probabilities[[3, 200, 599]] = 0.5, 0.15, 0.3
    keys, sampling = jax.random.split(jax.random.key(0), 4000), Sampling(temperature=1)
    drawn = jax.vmap(lambda key: sample(jax.numpy.log(probabilities), sampling, key))(keys)
    shares = {token: count / 4000 for token, count in Counter(drawn.tolist()).items()}
    assert shares == pytest.approx({3: 0.5 / 0.95, 200: 0.15 / 0.95, 599: 0.3 / 0.95}, abs=0.02)
