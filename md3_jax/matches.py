"""Scores of utterances against documents. A dense table of them would grow with the square."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse
from flax import struct
from jaxtyping import Array, Float, Int

from dialogue_core.batching import pad_sequences
from md3_jax.tracker import Candidates


class Matches(struct.PyTreeNode):
    """An utterance is a few terms, and a term a row of a sparse matrix. Their scores add up."""

    documents: int = struct.field(pytree_node=False)
    longest_row: int = struct.field(pytree_node=False)
    terms: Int[Array, "utterances terms"]
    starts: Int[Array, "rows+2"]
    columns: Int[Array, "entries"]
    scores: Float[Array, "entries"]

    @classmethod
    def of(cls, terms: Sequence[Sequence[int]], rows: scipy.sparse.csr_array) -> "Matches":
        rows.sort_indices()
        empty_row, documents = rows.shape
        longest = max(1, int(np.diff(rows.indptr).max(initial=0)))
        arrays = (
            pad_sequences(terms, max(1, *map(len, terms)), empty_row),
            np.append(rows.indptr, rows.nnz).astype(np.int32),
            # So that a slice of `longest` fits after any start.
            np.pad(rows.indices, (0, longest)).astype(np.int32),
            np.pad(rows.data, (0, longest)).astype(np.float32),
        )
        return cls(documents, longest, *jax.device_put(arrays))

    @classmethod
    def of_one(cls, scores: np.ndarray) -> "Matches":
        """One utterance, in shapes that don't depend on what it matches."""
        every = np.arange(len(scores))
        return cls.of([[0]], scipy.sparse.csr_array((scores, every, [0, len(scores)])))

    def row(self, utterance: Array, candidates: Candidates) -> Float[Array, "candidates"]:
        terms = self.terms[utterance]
        starts, ends = self.starts[terms], self.starts[terms + 1]
        if candidates is None:
            return self._scatter(starts, ends)
        return self._search(starts[:, None], ends[:, None], candidates).sum(0)

    def _scatter(self, starts: Array, ends: Array) -> Array:
        def entries(array: Array) -> Array:
            return jax.vmap(lambda n: jax.lax.dynamic_slice(array, [n], [self.longest_row]))(starts)

        inside = jnp.arange(self.longest_row) < (ends - starts)[:, None]
        scores = jnp.where(inside, entries(self.scores), 0)
        return jnp.zeros(self.documents).at[entries(self.columns)].add(scores)

    def _search(self, starts: Array, ends: Array, candidates: Array) -> Array:
        """Bisects each row for each candidate."""

        def halve(step: Array, place: Array) -> Array:
            further = place + (1 << (steps - 1 - step))
            return jnp.where(
                (further < ends) & (self.columns[further] <= candidates), further, place
            )

        steps = self.longest_row.bit_length()
        place = jax.lax.fori_loop(0, steps, halve, starts + jnp.zeros_like(candidates))
        return jnp.where(
            (place < ends) & (self.columns[place] == candidates), self.scores[place], 0
        )
