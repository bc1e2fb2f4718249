"""PD-NRG's benchmarks: the same real turns, in the form that each side takes."""

import dataclasses
import functools
import time

from benchmarks.branches import plain
from benchmarks.flags import Flags, Row, compare
from benchmarks.race import race
from data_builders.topical_chat import AnnotatedTopicalChat, read_conversations
from launch.data import open_data
from launch.settings import RECIPES
from launch.throughput import matmul_rate
from pdnrg_jax.conversation import Conversation, examples_of, pick_examples
from pdnrg_jax.rows import TrainingRows
from pdnrg_jax.settings import Limits
from pdnrg_jax.training import FineTuning

# At first the packer has small trees to spare, and rows hold more sentences than they will later.
_FIRST_STEP = 100
_SCORED_TURNS = 48
_MEAN_SENTENCE = 13  # tokens, in Topical-Chat


@functools.cache
def _conversations(flags: Flags, split: str) -> list[Conversation]:
    return read_conversations(open_data(AnnotatedTopicalChat, flags.chats), split)


def training(flags: Flags) -> list[Row]:
    tuning, examples = FineTuning(flags.base), examples_of(_conversations(flags, "train"))
    rows = {
        name: TrainingRows(tuning.recipe(name, examples), recipe.batch_size, seed=0)
        for name, recipe in RECIPES.items()
    }
    steps = range(_FIRST_STEP, _FIRST_STEP + flags.repeats)
    sentences = [
        [
            plain(branch)
            for row in rows["paper"].trees(step)
            for tree in row
            for branch in tree.branches
        ]
        for step in steps
    ]
    seconds = {name: _seconds_to_make_a_step(own) for name, own in rows.items()}
    sides = race(
        {
            name: ("ours.pdnrg:Trainer", flags.base, list(map(own, steps)))
            for name, own in rows.items()
        }
        | {
            "peer": (
                "peers.pdnrg_training:Trainer",
                flags.base,
                tuning.vocabulary.size,
                sentences,
                2,
            )
        },
        flags,
    )
    return [
        compare(f"PD-NRG training, {name} recipe", "sentences", sides[name], sides["peer"])
        | {"matmul_share": sides[name]["flops_per_second"] / matmul_rate()}
        | {"input_share": seconds[name] / sides[name]["seconds"]}
        for name in rows
    ]


def _seconds_to_make_a_step(rows: TrainingRows) -> float:
    start = time.perf_counter()
    for step in range(_FIRST_STEP):
        rows(step)
    return (time.perf_counter() - start) / _FIRST_STEP


def perplexity(flags: Flags) -> list[Row]:
    tuning = FineTuning(flags.base)
    examples = pick_examples(_conversations(flags, "test_freq"), _SCORED_TURNS)
    turns = tuning.tokenize(examples)
    sentences = [plain(branch) for example in examples for branch in turns.branches(example)]
    sides = race(
        {
            "ours": ("ours.pdnrg:Scorer", flags.base, examples),
            "peer": ("peers.pdnrg_use:Scorer", flags.base, tuning.vocabulary.size, sentences),
        },
        flags,
    )
    return [compare("Perplexity", "sentences", sides["ours"], sides["peer"])]


def _generation(flags: Flags, name: str, base: str, batch: int, turns: int) -> Row:
    """Untrained models never end a sentence, so both sides write the mean length."""
    limits = dataclasses.replace(Limits(), sentence=_MEAN_SENTENCE)
    tuning, examples = (
        FineTuning(base, limits),
        pick_examples(_conversations(flags, "test_freq"), turns),
    )
    branches = list(map(tuning.tokenize(examples).branches, examples))
    plans = [(tuple(own[0].context), [tuple(branch.frame) for branch in own]) for own in branches]
    sides = race(
        {
            "ours": ("ours.pdnrg:PlainWriter", base, limits, examples, batch),
            "peer": (
                "peers.pdnrg_use:Writer",
                base,
                tuning.vocabulary.size,
                plans,
                batch,
                _MEAN_SENTENCE,
            ),
        },
        flags,
    )
    return compare(f"Generating, {name}, batch {batch}", "turns", sides["ours"], sides["peer"])


def generation_gpt1(flags: Flags) -> list[Row]:
    # Without a cache the peer's products are large already, and a batch would only add padding.
    return [_generation(flags, "GPT-1", flags.base, batch=1, turns=3)]


def generation_gpt2(flags: Flags) -> list[Row]:
    return [_generation(flags, "GPT-2", flags.gpt2, *sizes) for sizes in ((1, 4), (16, 32))]


def plan_checking(flags: Flags) -> list[Row]:
    """Only a trained model shows how long samples are, and how often they are drawn again."""
    rows = []
    for name, batch, turns in ("in a conversation", 1, 12), ("in batches", None, 48):
        examples = pick_examples(_conversations(flags, "test_freq"), turns)
        writers = {str(n): ("ours.pdnrg:Writer", flags.model, examples, n, batch) for n in (8, 1)}
        checked, top_p = race(writers, flags).values()
        rows.append(compare(f"Plan-checked against our top-p, {name}", "turns", checked, top_p))
    return rows


def annotation(flags: Flags) -> list[Row]:
    sides = race(
        {side: (f"annotation:{side.title()}", flags.chats) for side in ("ours", "peer")},
        flags,
    )
    return [compare("Annotating Topical-Chat", "sentences", sides["ours"], sides["peer"])]
