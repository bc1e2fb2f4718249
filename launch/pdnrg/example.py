"""`djax pdnrg example`."""

import itertools

import numpy as np

from data_builders.topical_chat import AnnotatedTopicalChat, read_conversations
from dialogue_core.errors import UserError
from launch import terminal
from launch.data import open_data, open_tagger
from launch.flags import PdnrgExample
from pdnrg_jax.conversation import examples_of
from pdnrg_jax.training import FineTuning
from pdnrg_jax.tree import lay_out
from pdnrg_jax.variants import Variant


def print_example(flags: PdnrgExample) -> None:
    tuning = FineTuning(flags.base, flags.limits, Variant(flags.variant, flags.past_acts))
    data = open_data(AnnotatedTopicalChat, flags.data, tagger=open_tagger(flags.tagger))
    recipe = tuning.recipe(flags.recipe, examples_of(read_conversations(data, "train")))
    tree = next(itertools.islice(recipe.epoch(np.random.default_rng(0)), flags.number, None), None)
    if tree is None:
        raise UserError(f"an epoch has no example {flags.number}; give a lower --number")
    row, spell = lay_out([tree], recipe.capacity), tuning.vocabulary.spell
    labels = dict(zip(row.target_places.tolist(), map(spell, row.targets), strict=True))
    for true, *distractors in row.choice_places.tolist():
        if distractors:
            labels |= {true: "(true sentence)"} | dict.fromkeys(distractors, "(distractor)")
    ids, positions, segments = row.tokens
    assert segments is not None
    terminal.print_table(
        [
            ["place", "position", "seen before", "segment", "token", "label"],
            *(
                [n, positions[n], row.ends[n], spell(segments[n]), spell(ids[n]), labels.get(n, "")]
                for n in range(tree.size.tokens)
            ),
        ]
    )
