"""Steps of a run with the paper recipe, in the form that each side takes."""

from pathlib import Path
from typing import Any, NamedTuple

from data_builders.topical_chat import AnnotatedTopicalChat, read_conversations
from launch.data import open_data
from launch.settings import RECIPES
from pdnrg_jax.conversation import examples_of
from pdnrg_jax.rows import TrainingRows
from pdnrg_jax.training import FineTuning
from pdnrg_jax.tree import Branch, Row

# At first the packer has small trees to spare, and rows hold more sentences than they will later.
_FIRST_STEP = 100


class Inputs(NamedTuple):
    rows: list[Row]
    sentences: list[list[Any]]
    """For each step and sentence, the prompt and the candidates as plain (ids, segments)."""
    vocabulary: int


def prepare(base: str, source: Path, steps: int) -> Inputs:
    tuning = FineTuning(base)
    examples = examples_of(read_conversations(open_data(AnnotatedTopicalChat, source), "train"))
    rows = TrainingRows(tuning.recipe("paper", examples), RECIPES["paper"].batch_size, seed=0)
    numbers = range(_FIRST_STEP, _FIRST_STEP + steps)
    sentences = [
        [_plain(branch) for row in rows.trees(step) for tree in row for branch in tree.branches]
        for step in numbers
    ]
    return Inputs([rows(step) for step in numbers], sentences, tuning.vocabulary.size)


def _plain(branch: Branch) -> Any:
    """Our own types would make the peer's process import JAX."""
    return tuple(branch.context.then(branch.frame)), [tuple(span) for span in branch.candidates]
