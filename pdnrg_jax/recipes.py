"""The two ways to lay out training data."""

from collections.abc import Iterator

import numpy as np

from dialogue_core.errors import UserError
from pdnrg_jax.conversation import Conversation
from pdnrg_jax.prompt import Ids, Span
from pdnrg_jax.rows import TokenizedTurns
from pdnrg_jax.tree import Branch, Tree, grow_trees, row_size

_DISTRACTORS = 4


class PaperRecipe:
    """A tree for each turn, and four distractors beside each sentence."""

    def __init__(self, turns: TokenizedTurns):
        if len({tuple(turns.ids[text]) for text in turns.sentences}) < 2:
            raise UserError("the training data needs two different sentences, to draw distractors")
        limits = turns.prompter.limits
        tokens = limits.sequence + _DISTRACTORS * (limits.sentence // 2 + 1)
        self.turns, self.capacity = turns, row_size(limits, tokens, target_share=0.15)

    def epoch(self, rng: np.random.Generator) -> Iterator[Tree]:
        for number in rng.permutation(len(self.turns.examples)):
            example = self.turns.examples[number]
            branches = self.turns.branches(example)
            for branch, target in zip(branches, self.turns.targets(example.turn), strict=True):
                self._add_distractors(branch, target.ids, rng)
            yield from grow_trees(branches, self.capacity)

    def _add_distractors(self, branch: Branch, true: Ids, rng: np.random.Generator) -> None:
        turns = self.turns
        spans = branch.context, branch.frame, *branch.candidates
        room = self.capacity.tokens - sum(len(span.ids) for span in spans)
        for to_come in reversed(range(_DISTRACTORS)):
            other = true
            while other == true:
                other = turns.ids[turns.sentences[rng.integers(len(turns.sentences))]]
            # Cut only in the rare row that would overflow; later ones keep a token and their end.
            branch.candidates.append(turns.prompter.candidate(other[: room - 1 - 2 * to_come]))
            room -= len(branch.candidates[-1].ids)


class FastRecipe:
    """One trunk for as many turns as fill a row, and no distractors.

    A trunk has one "me", so the other speaker's sentences are learnt as "you". Who is who is drawn
    anew each epoch.
    """

    def __init__(self, turns: TokenizedTurns, positions: int):
        limits = turns.prompter.limits
        size = row_size(limits, limits.sequence + limits.history, target_share=0.42)
        self.turns, self.capacity = turns, size._replace(tokens=min(size.tokens, positions))
        self._carried = max(1, limits.history // 4)  # context that a new trunk takes from the last

    def epoch(self, rng: np.random.Generator) -> Iterator[Tree]:
        for number in rng.permutation(len(self.turns.conversations)):
            yield from self._trees(self.turns.conversations[number], first=rng.integers(2))

    def _trees(self, conversation: Conversation, first: np.integer) -> list[Tree]:
        prompter, trunk = self.turns.prompter, Span([], [])
        trees: list[Tree] = []
        for number, turn in enumerate(conversation.turns):
            speaker = ("me", "you")[(first + number) % 2]
            for n, target in enumerate(self.turns.targets(turn)):
                frame = prompter.frame(target.frame, speaker)
                branch = Branch(trunk, frame, [prompter.candidate(target.ids, speaker)])
                if not (trees and trees[-1].add(branch, self.capacity)):
                    trunk = trunk.tail(-self._carried)
                    trees.append(Tree.of(branch._replace(context=trunk)))
                # Only a turn's first sentence has the speaker's token before it.
                trunk = trunk.then(prompter.said(speaker, target.in_context).tail(min(n, 1)))
        return trees
