"""Attribute values as arrays, for labels and simulated users. The agent never sees them."""

from collections.abc import Sequence

import numpy as np

from dialogue_core.batching import pad_sequences
from md3_jax.catalogue import Facts

NO_VALUE = -1


class ValueTable:
    """Numbers every (attribute, value) pair of some documents."""

    def __init__(self, facts: Sequence[Facts], attributes: Sequence[str]):
        self.numbers: dict[tuple[str, str], int] = {}
        cells = [
            [self.numbers.setdefault((a, value), len(self.numbers)) for value in known.get(a, ())]
            for known in facts
            for a in attributes
        ]
        width = max(1, *map(len, cells))
        self.values = pad_sequences(cells, width, NO_VALUE).reshape(len(facts), -1, width)
        """[documents, attributes, values]"""

    def shared(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """[attributes, first, second]: whether two documents have a value in common."""
        left = self.values[first][:, None, :, :, None]
        right = self.values[second][None, :, :, None, :]
        return ((left == right) & (left != NO_VALUE)).any((-1, -2)).transpose(2, 0, 1)
