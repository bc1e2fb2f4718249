"""Fixed shapes, so that little is compiled twice."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from dialogue_core import spread


def bucket(length: int, smallest: int = 16) -> int:
    """The first of 16, 24, 32, 48, 64, 96, ... that holds `length`."""
    size = smallest
    while size * 3 // 2 < length:
        size *= 2
    return size if length <= size else size * 3 // 2


def pad_sequences(sequences: Sequence[Sequence[int]], length: int, fill: int = 0) -> np.ndarray:
    padded = np.full((len(sequences), length), fill, np.int32)
    for row, sequence in zip(padded, sequences, strict=True):
        row[: len(sequence)] = sequence
    return padded


def stack(rows: Sequence[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *rows)


class LazyRows(NamedTuple):
    """Rows that are made on demand, so that a host makes only its own."""

    size: int
    take: Callable[[np.ndarray], Any]

    @classmethod
    def of(cls, rows: Any) -> "LazyRows":
        return cls(row_count(rows), lambda numbers: jax.tree.map(lambda leaf: leaf[numbers], rows))


def row_count(rows: Any) -> int:
    return len(jax.tree.leaves(rows)[0])


def take_rows(rows: Any, start: int, size: int) -> tuple[Any, np.ndarray]:
    """`size` rows from `start`, and which are real: past the end, the last row is repeated."""
    wanted = np.arange(start, start + size)
    taken = np.minimum(wanted, row_count(rows) - 1)
    return jax.tree.map(lambda leaf: leaf[taken], rows), wanted == taken


def batches(rows: Any, size: int) -> Iterator[tuple[Any, np.ndarray]]:
    for start in range(0, row_count(rows), size):
        yield take_rows(rows, start, size)


def map_rows(apply: Callable[[Any], Any], rows: Any, size: int) -> Any:
    """`apply`'s result for every row, as NumPy arrays. Each device takes `size` rows at a time."""
    devices = spread.CURRENT.get()
    outputs = [apply(devices.split(batch)) for batch, _ in batches(rows, size * devices.rows)]
    return jax.tree.map(
        lambda *parts: np.concatenate(parts)[: row_count(rows)], *devices.gather(outputs)
    )


def by_length(lengths: Sequence[int], size: int) -> Iterator[tuple[np.ndarray, int]]:
    """The numbers of `size` items of about one length, and the bucket that holds them.

    The last group is filled up with its last item.
    """
    order = np.argsort(lengths, kind="stable")
    for numbers, _ in batches(order, size):
        yield numbers, bucket(lengths[numbers[-1]])


def map_by_length(
    apply: Callable[[np.ndarray, int], Any], lengths: Sequence[int], size: int
) -> Any:
    """The arrays that `apply` gives for each group of `by_length`, in the items' own order."""
    outputs = [apply(numbers, length) for numbers, length in by_length(lengths, size)]
    places = np.argsort(np.argsort(lengths, kind="stable"))
    return jax.tree.map(lambda *parts: np.concatenate(parts)[places], *outputs)
