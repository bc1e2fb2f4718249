from collections import Counter

import jax
import numpy as np
import pytest

from pdnrg_jax import Sentence
from pdnrg_jax.conversation import Conversation, Turn, examples_of
from pdnrg_jax.rows import TrainingRows
from pdnrg_jax.settings import Limits
from pdnrg_jax.training import FineTuning
from pdnrg_jax.tree import lay_out, pack
from pdnrg_jax.variants import Variant

CHAT = Conversation(
    "chat",
    (
        Turn((Sentence("Hi.", "Salutation", None),), 0, None, ()),
        Turn(
            (Sentence("Wow.", "Feedback", None), Sentence("Is it?", "PropQ", "own fact")),
            *(1, "turn fact", ("sci_tech",)),
        ),
    ),
    ((), ()),
    {},
)


@pytest.fixture(scope="module", params=["paper", "fast"])
def recipe(request, tiny_gpt1, conversations):
    # Limits this tight make most sentences the longest, so rows are pushed to overflow.
    tuning = FineTuning(tiny_gpt1, Limits(history=8, knowledge=4, topic=1, sentence=8))
    return tuning.recipe(request.param, examples_of(conversations))


def spell(vocabulary, ids):
    names = {number: f"<{name}>" for name, number in vocabulary.special.items()}
    return "".join(names.get(i) or vocabulary.tokenizer.decode([i]) for i in ids)


def test_a_batch_depends_on_the_seed_and_step_alone(recipe):
    rows = TrainingRows(recipe, 16, seed=0)
    in_order = [rows(step) for step in range(8)]
    jax.tree.map(np.testing.assert_array_equal, TrainingRows(recipe, 16, seed=0)(7), in_order[7])
    jax.tree.map(np.testing.assert_array_equal, rows(2), in_order[2])
    assert (TrainingRows(recipe, 16, seed=1)(7).targets != in_order[7].targets).any()


def test_epochs_hold_every_sentence(recipe):
    rows, turns = TrainingRows(recipe, 16, seed=0), recipe.turns
    steps = round(5 * rows.steps_per_epoch)
    trees = [tree for step in range(steps) for row in rows.trees(step) for tree in row]
    branches = [branch for tree in trees for branch in tree.branches]
    assert len(branches) / steps == pytest.approx(16, rel=0.15)
    assert all(recipe.capacity.holds(tree.size) for tree in trees)
    seen = Counter(tuple(branch.candidates[0].ids) for branch in branches)
    wanted = Counter(
        tuple(turns.prompter.candidate(turns.ids[text]).ids) for text in turns.sentences
    )
    assert all(4 * count <= seen[ids] <= 6 * count for ids, count in wanted.items())


@pytest.mark.parametrize(
    ("variant", "prompt"),
    [
        (Variant("baseline-turn"), "<you> Hi. turn fact<me>"),
        (Variant("baseline-sent"), "<you> Hi.<me> Wow. turn fact<me>"),
        (Variant("acts"), "<you> Hi.<me> Wow.<PropQ> turn fact<me>"),
        (Variant("flag"), "<you> Hi.<me> Wow.<PropQ><knowledge> own fact<me>"),
        (
            Variant("topic", past_acts=True),
            "<you><Salutation> Hi.<me><Feedback> Wow.<PropQ> sci tech<knowledge> own fact<me>",
        ),
    ],
)
def test_each_variants_last_prompt(tiny_gpt2, variant, prompt):
    tuning, examples = FineTuning(tiny_gpt2, variant=variant), examples_of([CHAT])
    context, frame, (target,) = tuning.tokenize(examples).branches(examples[-1])[-1]
    assert spell(tuning.vocabulary, context.then(frame).ids) == prompt
    expected = " Wow. Is it?<end>" if variant.name == "baseline-turn" else " Is it?<end>"
    assert spell(tuning.vocabulary, target.ids) == expected


def test_in_a_fast_row_a_sentence_sees_what_decoding_would_show_it(tiny_gpt2):
    tuning = FineTuning(tiny_gpt2)
    recipe, rng = tuning.recipe("fast", examples_of([CHAT])), np.random.default_rng(0)
    paths = set()
    for _ in range(8):
        (tree,) = recipe.epoch(rng)
        row = lay_out([tree], recipe.capacity)
        for last in row.choice_places[row.is_sentence, 0]:
            visible = [n for n in range(last + 1) if last < row.ends[n]]
            assert row.tokens.positions[visible].tolist() == list(range(len(visible)))
            paths.add(spell(tuning.vocabulary, row.tokens.ids[visible].tolist()))
    assert paths == {
        path
        for a, b in [("<me>", "<you>"), ("<you>", "<me>")]
        for path in [
            f"<Salutation><no-knowledge>{a} Hi.",
            f"{a} Hi.<Feedback><no-knowledge>{b} Wow.",
            f"{a} Hi.{b} Wow.<PropQ><knowledge> own fact{b} Is it?",
        ]
    }


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("name", ["paper", "fast"])
def test_in_any_row_each_sentence_sees_just_its_own_prompt(tiny_gpt2, name, seed):
    rng = np.random.default_rng(seed)

    def text():
        return " ".join(rng.choice(["sea", "Yes", "é", "<end>", "?"], rng.integers(1, 25)))

    def turn(number):
        facts = [text() if rng.random() < 0.4 else None for _ in range(rng.integers(1, 5))]
        return Turn(tuple(Sentence(text(), "Statement", f) for f in facts), number % 2, None, ())

    chat = Conversation("chat", tuple(map(turn, range(rng.integers(2, 9)))), ((), ()), {})
    limits = Limits(*map(int, rng.integers(4, 40, 4)))
    recipe = FineTuning(tiny_gpt2, limits).recipe(name, examples_of([chat]))
    rows = list(pack(recipe.epoch(rng), recipe.capacity))
    branches = [[branch for tree in trees for branch in tree.branches] for trees in rows]
    assert sum(map(len, branches)) == sum(len(turn.sentences) for turn in chat.turns)
    for trees, own in zip(rows, branches, strict=True):
        row = lay_out(trees, recipe.capacity)
        for branch, ends in zip(own, row.choice_places, strict=False):
            assert branch.leaves[0].ids in (true := branch.candidates[0].ids, true[:-1])
            for candidate, end in zip(branch.leaves, ends, strict=True):
                seen = np.flatnonzero(row.ends[: end + 1] > end)
                alone = branch.context.then(branch.frame).then(candidate)
                assert (row.tokens.ids[seen].tolist(), row.tokens.segments[seen].tolist()) == alone
                assert row.tokens.positions[seen].tolist() == list(range(len(seen)))
