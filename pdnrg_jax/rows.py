"""From annotated turns to packed rows."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from dialogue_core.batching import stack
from dialogue_core.errors import UserError
from pdnrg_jax.conversation import Example
from pdnrg_jax.prompt import Prompter
from pdnrg_jax.settings import Limits
from pdnrg_jax.tree import Branch, Row, Size, Tree, grow_trees, lay_out, pack
from pdnrg_jax.vocabulary import Vocabulary

_ROWS_TO_MEASURE = 200


class TokenizedTurns:
    """Turns as tokens, each with its history and frames."""

    def __init__(self, examples: Sequence[Example], vocabulary: Vocabulary, limits: Limits):
        self.examples = examples
        self.prompter = Prompter(vocabulary, limits)
        conversations = {id(example.conversation): example.conversation for example in examples}
        sentences = [s for c in conversations.values() for turn in c.turns for s in turn.sentences]
        texts = list({text: None for s in sentences for text in (s.text, s.knowledge or "")})
        self.ids = dict(zip(texts, vocabulary.encode(texts), strict=True))
        self.sentences = [s.text for example in examples for s in example.turn.sentences]
        self.trimmed = sum(len(self.ids[text]) > limits.sentence for text in self.sentences)

    def branches(self, example: Example) -> list[Branch]:
        """Each sentence of the turn, as its own only candidate."""
        turns = example.conversation.turns[: example.number]
        history = self.prompter.history(
            [[token for s in turn.sentences for token in self.ids[s.text]] for turn in turns]
        )
        said = [self.ids[sentence.text] for sentence in example.turn.sentences]
        return [
            Branch(
                self.prompter.context(history, said[:n]),
                self.prompter.frame(sentence.act, self.ids[sentence.knowledge or ""]),
                [self.prompter.candidate(said[n])],
            )
            for n, sentence in enumerate(example.turn.sentences)
        ]

    def scoring_rows(self) -> Row:
        """Every sentence once, without distractors."""
        capacity = row_capacity(self.prompter.limits, 0)
        trees = (t for e in self.examples for t in grow_trees(self.branches(e), capacity))
        return stack([lay_out(row, capacity) for row in pack(trees, capacity)])


def row_capacity(limits: Limits, distractors: int) -> Size:
    """Room for the longest prompt and sentence, with distractors of half that sentence's length."""
    tokens = -(-(limits.sequence + distractors * (limits.sentence // 2 + 1)) // 32) * 32
    targets = max(limits.sentence + 1, int(tokens * (0.15 if distractors else 0.25)))
    return Size(tokens, targets, sentences=max(8, tokens // 64))


class TrainingRows:
    """Shuffled epochs, end to end, cut into steps with a fixed number of full rows.

    So a step has `batch_size` sentences on average, and there is one shape to compile.
    """

    def __init__(self, turns: TokenizedTurns, batch_size: int, distractors: int, seed: int):
        if distractors and len({tuple(turns.ids[text]) for text in turns.sentences}) < 2:
            raise UserError("the training data needs two different sentences, to draw distractors")
        self._turns, self._distractors, self._seed = turns, distractors, seed
        self.capacity = row_capacity(turns.prompter.limits, distractors)
        sample = itertools.islice(self._rows(), _ROWS_TO_MEASURE)
        per_row = sum(tree.size.sentences for row in sample for tree in row) / _ROWS_TO_MEASURE
        self.rows_per_step = max(1, round(batch_size / per_row))
        self.steps_per_epoch = len(turns.sentences) / (per_row * self.rows_per_step)
        self._stream, self._next_step = self._rows(), 0

    def __call__(self, step: int) -> Row:
        return stack([lay_out(row, self.capacity) for row in self.trees(step)])

    def trees(self, step: int) -> list[list[Tree]]:
        """The trees of each row. Steps come fastest in order: an earlier one replays the stream."""
        if step < self._next_step:
            self._stream, self._next_step = self._rows(), 0
        skipped = (step - self._next_step) * self.rows_per_step
        self._next_step = step + 1
        return list(itertools.islice(self._stream, skipped, skipped + self.rows_per_step))

    def _rows(self) -> Iterator[list[Tree]]:
        return pack(self._trees(), self.capacity)

    def _trees(self) -> Iterator[Tree]:
        rng, turns = np.random.default_rng(self._seed), self._turns
        while True:
            for number in rng.permutation(len(turns.examples)):
                example = turns.examples[number]
                branches = turns.branches(example)
                for branch, sentence in zip(branches, example.turn.sentences, strict=True):
                    self._add_distractors(branch, turns.ids[sentence.text], rng)
                yield from grow_trees(branches, self.capacity)

    def _add_distractors(self, branch: Branch, true: list[int], rng: np.random.Generator) -> None:
        turns = self._turns
        room = self.capacity.tokens - sum(len(s.ids) for s in (*branch[:2], *branch.candidates))
        for to_come in reversed(range(self._distractors)):
            other = true
            while other == true:
                other = turns.ids[turns.sentences[rng.integers(len(turns.sentences))]]
            # Cut only in the rare row that would overflow; later ones keep a token and their end.
            branch.candidates.append(turns.prompter.candidate(other[: room - 1 - 2 * to_come]))
            room -= len(branch.candidates[-1].ids)
