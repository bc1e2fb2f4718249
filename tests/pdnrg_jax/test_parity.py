"""Our GPT and tree layout against Hugging Face's PyTorch models."""

import dataclasses
import functools
import json
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest
import torch
import transformers
from flax import serialization, traverse_util

from data_builders import SAMPLE
from data_builders.acts import read_tsv
from dialogue_core.batching import stack
from dialogue_core.model_folder import read_arrays
from dialogue_core.trainable import sum_terms
from pdnrg_jax import pretrained
from pdnrg_jax.conversation import Conversation, Turn, examples_of
from pdnrg_jax.gpt import GPT, Tokens
from pdnrg_jax.loss import row_loss
from pdnrg_jax.plan import Sentence
from pdnrg_jax.settings import Limits
from pdnrg_jax.training import FineTuning
from pdnrg_jax.tree import Size, grow_trees, lay_out, pack

FACT = "An octopus has three hearts, and two of them stop beating when it swims in the open sea."
TURNS = [
    [("Hi there!", "Salutation", None), ("Do you like the sea?", "PropQ", None)],
    [
        (
            "I do, and I go diving every summer with my two best friends from school.",
            "Statement",
            None,
        )
    ],
    [
        ("Wow.", "Feedback", None),
        ("Did you know that an octopus has three hearts?", "PropQ", FACT),
        (
            "I read that in a big book about the sea last week, and I was so surprised by it.",
            "Statement",
            FACT,
        ),
        ("What do you think?", "SetQ", None),
    ],
]
DISTRACTORS = ["No.", "I love that film.", "Who won the game last night?", "Bye for now!"]
LIMITS = Limits(history=20, knowledge=10, sentence=40)


def our_logits(base, ids):
    config = pretrained.load_config(base)
    gpt = GPT(config).bind({"params": jax.device_put(pretrained.load_weights(base, config))})
    length = len(ids)
    return jax.jit(
        lambda ids: gpt.word_logits(
            gpt(Tokens(ids, np.arange(length), None), np.full(length, length))
        )
    )(np.array(ids))


def test_logits_match_pytorch(any_gpt):
    model = transformers.AutoModelForCausalLM.from_pretrained(any_gpt).eval()
    # Ordinary text. On one sentence repeated, float32 itself falls short with gpt2: PyTorch's own
    # two attention kernels then differ by 4e-3.
    text = " ".join(read_tsv(SAMPLE / "acts.tsv").texts[:30])
    ids = FineTuning(any_gpt, LIMITS).vocabulary.encode([text])[0][:150]
    with torch.no_grad():
        expected = model(torch.tensor([ids])).logits[0].numpy()
    np.testing.assert_allclose(our_logits(any_gpt, ids), expected, atol=1e-3, rtol=0)


def test_hugging_face_flax_checkpoint_gives_its_recorded_logits(real_data):
    folder = real_data / "hf-flax-gpt2-tiny"
    expected = json.loads((folder / "expected.json").read_text())
    for ids, logits in zip(expected["input_ids"], expected["logits"], strict=True):
        np.testing.assert_allclose(our_logits(str(folder), ids), logits, atol=1e-4, rtol=0)


def test_msgpack_and_safetensors_agree(tiny_gpt2, tmp_path):
    flax_layout = {}
    for name, array in read_arrays(Path(tiny_gpt2, "model.safetensors")).items():
        leaf = "embedding" if ".w" in name[:13] else "scale" if "ln_" in name else "kernel"
        name = name.replace("weight", leaf)
        flax_layout[name] = array.T if name.endswith("kernel") else array
    tree = traverse_util.unflatten_dict(flax_layout, sep=".")
    (tmp_path / "flax_model.msgpack").write_bytes(serialization.msgpack_serialize(tree))
    shutil.copy(Path(tiny_gpt2, "config.json"), tmp_path)
    np.testing.assert_array_equal(
        our_logits(str(tmp_path), [5, 9, 2]), our_logits(tiny_gpt2, [5, 9, 2])
    )


def test_an_older_tokenizer_without_tokenizer_json(tiny_gpt2, tmp_path):
    vocabulary = FineTuning(tiny_gpt2).vocabulary
    vocabulary.tokenizer.model.save(str(tmp_path))
    shutil.copy(Path(tiny_gpt2, "config.json"), tmp_path)
    assert FineTuning(str(tmp_path)).vocabulary.encode([FACT]) == vocabulary.encode([FACT])


def separate_rows(vocabulary, turn, sentence):
    """Five rows for a sentence, built from the documented layout without the product's code."""

    def tagged(segment, specials, text, limit=None):
        words = (
            vocabulary.tokenizer.encode(f" {text}", add_special_tokens=False).ids if text else []
        )
        ids = [vocabulary.special[name] for name in specials] + words[:limit]
        return [(token, vocabulary.special[segment]) for token in ids]

    history = []
    for number in range(turn):
        speaker = "you" if (turn - number) % 2 else "me"
        history += tagged(speaker, [speaker], " ".join(text for text, _, _ in TURNS[number]))
    prompt = history[-LIMITS.history :]
    if sentence:
        own = " ".join(text for text, _, _ in TURNS[turn][:sentence])
        prompt += tagged("me", ["me"], own)[-LIMITS.history :]
    text, act, fact = TURNS[turn][sentence]
    prompt += tagged(
        "frame", [act, "knowledge" if fact else "no-knowledge"], fact, LIMITS.knowledge
    )
    end = tagged("me", ["end"], None)
    return [
        prompt + tagged("me", ["me"], c, LIMITS.sentence) + end for c in [text, *DISTRACTORS]
    ], len(prompt) + 1


def pytorch_loss(model, vocabulary):
    language, tokens, choices = 0, 0, []
    for turn, sentences in enumerate(TURNS):
        for sentence in range(len(sentences)):
            rows, start = separate_rows(vocabulary, turn, sentence)
            padded = torch.nn.utils.rnn.pad_sequence(
                list(map(torch.tensor, rows)), batch_first=True
            )
            ids, segments = padded[None, ..., 0].contiguous(), padded[None, ..., 1].contiguous()
            labels = torch.full_like(ids, -100)
            labels[0, 0, start : len(rows[0])] = ids[0, 0, start : len(rows[0])]
            output = model(
                ids,
                token_type_ids=segments,
                labels=labels,
                mc_token_ids=torch.tensor([[len(row) - 1 for row in rows]]),
                mc_labels=torch.tensor([0]),
            )
            language += output.loss * (len(rows[0]) - start)
            tokens += len(rows[0]) - start
            choices.append(output.mc_loss)
    return language / tokens + sum(choices) / len(choices)


def tree_rows(tuning):
    turns = tuple(
        Turn(tuple(Sentence(*s) for s in t), n % 2, None, ()) for n, t in enumerate(TURNS)
    )
    examples = examples_of([Conversation("test", turns, ((), ()), {})])
    tokenized, capacity, trees = tuning.tokenize(examples), Size(288, 100, 6), []
    for example in examples:
        branches = tokenized.branches(example)
        for branch in branches:
            branch.candidates.extend(
                map(tokenized.prompter.candidate, tuning.vocabulary.encode(DISTRACTORS))
            )
        trees += grow_trees(branches, capacity)
    rows = list(pack(trees, capacity))
    # The case must hold a shared trunk, a cut context, a row with several trees, and several rows.
    assert max(len(tree.branches) for tree in trees) > 1
    assert len(trees) > len(TURNS) and len(trees) > len(rows) > 1
    return stack([lay_out(row, capacity) for row in rows])


def test_tree_loss_and_gradients_match_double_heads_on_separate_rows(any_gpt):
    tuning = FineTuning(any_gpt, LIMITS)
    kind = "GPT2" if tuning.gpt.config.pre_norm else "OpenAIGPT"
    torch.manual_seed(0)
    model = getattr(transformers, f"{kind}DoubleHeadsModel").from_pretrained(any_gpt).eval()
    model.resize_token_embeddings(tuning.vocabulary.size, mean_resizing=False)
    expected = pytorch_loss(model, tuning.vocabulary)
    expected.backward()
    params = pretrained.convert({n: p.detach().numpy() for n, p in model.named_parameters()})
    expected_gradients = pretrained.convert(
        {n: p.grad.numpy() for n, p in model.named_parameters()}
    )

    def loss(params, rows):
        real = np.ones(len(rows.ends), bool)
        terms = sum_terms(functools.partial(row_loss, tuning.gpt), params, None, rows, None, real)
        return sum(terms[name].total / terms[name].count for name in ("language", "choice"))

    value, gradients = jax.jit(jax.value_and_grad(loss))(params, tree_rows(tuning))
    assert float(value) == pytest.approx(expected.item(), rel=1e-5)
    wanted = traverse_util.flatten_dict(expected_gradients, sep="/")
    for name, gradient in traverse_util.flatten_dict(gradients, sep="/").items():
        tolerance = 1e-3 * np.abs(wanted[name]).max() + 1e-6
        np.testing.assert_allclose(gradient, wanted[name], atol=tolerance, rtol=0, err_msg=name)


def test_bfloat16_is_close_to_float32(tiny_gpt1):
    tuning = FineTuning(tiny_gpt1, LIMITS)
    row, params = jax.tree.map(lambda leaf: leaf[0], tree_rows(tuning)), tuning.initial_params(0)

    def language(dtype):
        gpt = dataclasses.replace(tuning.gpt, dtype=dtype)
        loss = jax.value_and_grad(
            lambda p: row_loss(gpt, p, None, row, jax.random.key(0))["language"].total
        )
        return jax.jit(loss)(params)

    (half, gradients), (full, _) = language(jax.numpy.bfloat16), language(jax.numpy.float32)
    assert half != full and float(half) == pytest.approx(float(full), rel=0.01)
    assert {leaf.dtype for leaf in jax.tree.leaves((half, gradients))} == {np.dtype("float32")}
