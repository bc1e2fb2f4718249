"""From annotated turns to packed rows."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from dialogue_core.batching import LazyRows, stack
from pdnrg_jax.conversation import Example, Turn
from pdnrg_jax.plan import Frame
from pdnrg_jax.prompt import Ids, Prompter
from pdnrg_jax.tree import Branch, Row, Size, Tree, grow_trees, lay_out, pack, row_size

_ROWS_TO_MEASURE = 200


class Target(NamedTuple):
    """A sentence to predict; for Baseline-Turn, a turn."""

    frame: Frame
    ids: Ids
    in_context: Ids
    """Its tokens once it has been said."""


class TokenizedTurns:
    """Turns as tokens, each with its history and frames."""

    def __init__(self, examples: Sequence[Example], prompter: Prompter):
        self.examples, self.prompter = examples, prompter
        self.conversations = list({id(e.conversation): e.conversation for e in examples}.values())
        turns = [turn for conversation in self.conversations for turn in conversation.turns]
        variant = prompter.variant
        texts = list({text: None for turn in turns for text in variant.targets(turn)})
        self.ids = dict(zip(texts, prompter.vocabulary.encode(texts), strict=True))
        self.sentences = [text for example in examples for text in variant.targets(example.turn)]
        self.trimmed = sum(
            len(self.ids[text]) > prompter.limits.sentence for text in self.sentences
        )
        self._targets: dict[int, list[Target]] = {}

    def targets(self, turn: Turn) -> list[Target]:
        if id(turn) not in self._targets:
            variant = self.prompter.variant
            self._targets[id(turn)] = [
                Target(frame, self.ids[text], self.prompter.in_context(frame.act, self.ids[text]))
                for frame, text in zip(variant.gold_plan(turn), variant.targets(turn), strict=True)
            ]
        return self._targets[id(turn)]

    def branches(self, example: Example) -> list[Branch]:
        """Each sentence of the turn as decoding would meet it, and as its own only candidate."""
        turns, prompter = example.conversation.turns[: example.number], self.prompter
        history = prompter.history(
            [
                [token for target in self.targets(turn) for token in target.in_context]
                for turn in turns
            ]
        )
        targets = self.targets(example.turn)
        return [
            Branch(
                prompter.context(history, [earlier.in_context for earlier in targets[:n]]),
                prompter.frame(target.frame),
                [prompter.candidate(target.ids)],
            )
            for n, target in enumerate(targets)
        ]

    def scoring_rows(self) -> Row:
        """Every sentence once, without distractors."""
        # With three turns or so in a row, the packer leaves little of it empty.
        limits = self.prompter.limits
        capacity = row_size(limits, limits.sequence * 7 // 5, target_share=0.2)
        trees = (t for e in self.examples for t in grow_trees(self.branches(e), capacity))
        return stack([lay_out(row, capacity) for row in pack(trees, capacity)])


class Recipe(Protocol):
    """A way to lay out the training data as trees."""

    turns: TokenizedTurns
    capacity: Size

    def epoch(self, rng: np.random.Generator) -> Iterable[Tree]: ...


class TrainingRows:
    """Shuffled epochs, end to end, cut into steps with a fixed number of full rows.

    So a step has about `batch_size` sentences, and there is one shape to compile.
    """

    def __init__(self, recipe: Recipe, batch_size: int, seed: int):
        self._recipe, self._seed = recipe, seed
        sample = itertools.islice(self._rows(), _ROWS_TO_MEASURE)
        per_row = sum(tree.size.sentences for row in sample for tree in row) / _ROWS_TO_MEASURE
        self.rows_per_step = max(1, round(batch_size / per_row))
        self.steps_per_epoch = len(recipe.turns.sentences) / (per_row * self.rows_per_step)
        self._stream, self._next_step = self._rows(), 0

    def __call__(self, step: int) -> Row:
        return self.lazily(step).take(np.arange(self.rows_per_step))

    def lazily(self, step: int) -> LazyRows:
        trees, capacity = self.trees(step), self._recipe.capacity
        return LazyRows(
            len(trees), lambda numbers: stack([lay_out(trees[n], capacity) for n in numbers])
        )

    def trees(self, step: int) -> list[list[Tree]]:
        """The trees of each row. Steps come fastest in order: an earlier one replays the stream."""
        if step < self._next_step:
            self._stream, self._next_step = self._rows(), 0
        skipped = (step - self._next_step) * self.rows_per_step
        self._next_step = step + 1
        return list(itertools.islice(self._stream, skipped, skipped + self.rows_per_step))

    def _rows(self) -> Iterator[list[Tree]]:
        epochs = map(self._recipe.epoch, itertools.repeat(np.random.default_rng(self._seed)))
        return pack(itertools.chain.from_iterable(epochs), self._recipe.capacity)
