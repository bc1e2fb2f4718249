"""The tree layout: a turn's context is computed once for all its sentences and candidates.

    history ─┬─ frame 1 ─┬─ sentence 1 <end>
             │           └─ distractor <end> ...
             └─ sentence 1 ─┬─ frame 2 ─┬─ sentence 2 <end>
                            │           └─ ...

Tokens lie in preorder. Each has the position, and sees the tokens, that it would in a row alone.
"""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from pdnrg_jax.gpt import Tokens
from pdnrg_jax.prompt import Span
from pdnrg_jax.settings import Limits

_POOL = 64  # trees that the packer chooses from


class Branch(NamedTuple):
    """One sentence to learn."""

    context: Span
    frame: Span
    candidates: list[Span]
    """The true sentence, then the distractors."""

    @property
    def leaves(self) -> list[Span]:
        """The candidates as inputs. Only the choice among them reads an end token."""
        if len(self.candidates) > 1:
            return self.candidates
        return [Span(ids[:-1], segments[:-1]) for ids, segments in self.candidates]


class Size(NamedTuple):
    tokens: int
    targets: int
    sentences: int

    def minus(self, other: "Size") -> "Size":
        return Size(self[0] - other[0], self[1] - other[1], self[2] - other[2])

    def holds(self, other: "Size") -> bool:
        return self[0] >= other[0] and self[1] >= other[1] and self[2] >= other[2]


class Row(NamedTuple):
    tokens: Tokens
    ends: Int[Any, "length"]
    target_places: Int[Any, "targets"]
    """The tokens whose next token is predicted."""
    targets: Int[Any, "targets"]
    is_target: Bool[Any, "targets"]
    choice_places: Int[Any, "sentences candidates"]
    """The last token of each candidate; the true one is first."""
    is_sentence: Bool[Any, "sentences"]
    is_token: Bool[Any, "length"]


@dataclasses.dataclass(eq=False)
class Tree:
    branches: list[Branch]
    size: Size

    @classmethod
    def of(cls, branch: Branch) -> "Tree":
        tokens = sum(len(span.ids) for span in (branch.context, branch.frame, *branch.leaves))
        return cls([branch], Size(tokens, len(branch.candidates[0].ids), 1))

    def add(self, branch: Branch, capacity: Size) -> bool:
        """Takes the branch if its context continues the trunk and the tree would still fit."""
        trunk, alone = self.branches[-1].context, Tree.of(branch).size
        shared = len(trunk.ids)
        size = Size(
            self.size.tokens + alone.tokens - shared,
            self.size.targets + alone.targets,
            self.size.sentences + 1,
        )
        if not capacity.holds(size) or branch.context.shared_start(trunk) < shared:
            return False
        self.branches.append(branch)
        self.size = size
        return True


def row_size(limits: Limits, tokens: int, target_share: float) -> Size:
    """Logits are computed for a fixed number of targets, so rows allow only their usual share."""
    tokens = -(-tokens // 32) * 32
    targets = max(limits.sentence + 1, int(tokens * target_share))
    return Size(tokens, targets, sentences=max(8, targets // 9))


def grow_trees(branches: Iterable[Branch], capacity: Size) -> list[Tree]:
    """One turn's trees. A sentence starts a new one if its context was cut or the row is full."""
    trees: list[Tree] = []
    for branch in branches:
        if not (trees and trees[-1].add(branch, capacity)):
            trees.append(Tree.of(branch))
    return trees


def pack(trees: Iterable[Tree], capacity: Size) -> Iterator[list[Tree]]:
    """Fills each row with the tree that has waited longest, then the largest that still fit."""
    pool: list[Tree] = []
    stream = iter(trees)
    while True:
        while len(pool) < _POOL and (arrived := next(stream, None)):
            pool.append(arrived)
        if not pool:
            return
        row = [pool.pop(0)]
        room = capacity.minus(row[0].size)
        for tree in sorted(pool, key=lambda tree: -tree.size.tokens):
            if room.holds(tree.size):
                room = room.minus(tree.size)
                row.append(tree)
                pool.remove(tree)
        yield row


def lay_out(trees: Sequence[Tree], capacity: Size) -> Row:
    ids, positions, segments = np.zeros((3, capacity.tokens), np.int32)
    ends = np.arange(1, capacity.tokens + 1, dtype=np.int32)  # padding sees only itself
    target_places: list[int] = []
    targets: list[int] = []
    choices: list[list[int]] = []
    filled = 0

    def put(span: Span, position: int) -> slice:
        nonlocal filled
        where = slice(filled, filled := filled + len(span.ids))
        ids[where], segments[where] = span
        positions[where] = range(position, position + len(span.ids))
        return where

    for tree in trees:
        trunk, depth = [], 0
        for branch in tree.branches:
            context, frame, (true, *_) = branch
            trunk.append(put(context.tail(depth), depth))
            depth = len(context.ids)
            framed = put(frame, depth)
            leaves = [put(candidate, depth + len(frame.ids)) for candidate in branch.leaves]
            for leaf in leaves:
                ends[leaf] = leaf.stop
            ends[framed] = filled
            # The true sentence follows its frame directly.
            target_places += range(framed.stop - 1, framed.stop - 1 + len(true.ids))
            targets += true.ids
            choices.append([leaf.stop - 1 for leaf in leaves])
        for where in trunk:
            ends[where] = filled
    return Row(
        Tokens(ids, positions, segments),
        ends,
        _fill(target_places, capacity.targets),
        _fill(targets, capacity.targets),
        np.arange(capacity.targets) < len(targets),
        _fill(choices, capacity.sentences),
        np.arange(capacity.sentences) < len(choices),
        np.arange(capacity.tokens) < filled,
    )


def _fill(items: list[Any], length: int) -> np.ndarray:
    return np.array(items + items[-1:] * (length - len(items)), np.int32)
