from collections import Counter

import jax
import numpy as np
import pytest

from pdnrg_jax.conversation import examples_of
from pdnrg_jax.rows import TrainingRows
from pdnrg_jax.settings import Limits
from pdnrg_jax.training import FineTuning


@pytest.fixture(scope="module")
def turns(tiny_gpt1, conversations):
    # Limits this tight make most sentences the longest, so rows are pushed to overflow.
    return FineTuning(tiny_gpt1, Limits(8, 4, 8)).tokenize(examples_of(conversations))


def test_a_batch_depends_on_the_seed_and_step_alone(turns):
    rows = TrainingRows(turns, 16, 4, seed=0)
    in_order = [rows(step) for step in range(8)]
    jax.tree.map(np.testing.assert_array_equal, TrainingRows(turns, 16, 4, seed=0)(7), in_order[7])
    jax.tree.map(np.testing.assert_array_equal, rows(2), in_order[2])
    assert (TrainingRows(turns, 16, 4, seed=1)(7).targets != in_order[7].targets).any()


def test_epochs_hold_every_sentence_with_its_distractors(turns):
    rows = TrainingRows(turns, 16, 4, seed=0)
    steps = round(3 * rows.steps_per_epoch)
    trees = [tree for step in range(steps) for row in rows.trees(step) for tree in row]
    branches = [branch for tree in trees for branch in tree.branches]
    assert len(branches) / steps == pytest.approx(16, rel=0.15)
    assert all(len(branch.candidates) == 5 for branch in branches)
    assert all(rows.capacity.holds(tree.size) for tree in trees)
    seen = Counter(tuple(branch.candidates[0].ids) for branch in branches)
    wanted = Counter(
        tuple(turns.prompter.candidate(turns.ids[text]).ids) for text in turns.sentences
    )
    assert all(2 * count <= seen[ids] <= 4 * count for ids, count in wanted.items())
