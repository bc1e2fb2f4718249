"""Understanding by shared words: BM25 on the texts, and the overlap with an MRC reader's spans."""

import logging
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse
from flax import struct
from jaxtyping import Array

from md3_jax import nlg
from md3_jax.grounded.small_talk import FILLERS, without_idioms
from md3_jax.matches import Matches
from md3_jax.schema import Schema
from md3_jax.tracker import Belief, Candidates, Evidence
from md3_jax.user import Exchange
from md3_jax.words import words

_OVERLAP_FLOOR = 0.02  # without it, one missed extraction would rule the target out


class LexicalNlu(struct.PyTreeNode):
    matches: Matches
    is_overlap: bool = struct.field(pytree_node=False)

    def hear(
        self, utterance: Array, attribute: Array, belief: Belief, candidates: Candidates
    ) -> Evidence:
        scores = self.matches.row(utterance, candidates)
        marked = jax.nn.one_hot(attribute, len(belief.attributes))
        return Evidence(jnp.log(scores + _OVERLAP_FLOOR) if self.is_overlap else scores, marked)


def bm25_nlu(texts: Sequence[str], exchanges: Sequence[Exchange], schema: Schema) -> LexicalNlu:
    """A document's score is the sum over the answers. They lose their small talk first."""
    import bm25s

    logging.getLogger("bm25s").setLevel(logging.WARNING)  # it sets itself to DEBUG
    index = bm25s.BM25()
    index.index([words(text) or [""] for text in texts], show_progress=False)
    parts = tuple(index.scores[name] for name in ("data", "indices", "indptr"))
    rows = scipy.sparse.csr_array(parts, shape=(len(parts[2]) - 1, len(texts)))
    skipped = FILLERS | {word for name in schema.attributes for word in words(nlg.label(name))}
    numbers = index.vocab_dict
    terms = [
        [
            numbers[word]
            for word in words(without_idioms(answer))
            if word in numbers and word not in skipped
        ]
        for _, answer in exchanges
    ]
    return LexicalNlu(Matches.of(terms, rows), is_overlap=False)


def overlap_nlu(spans: Sequence[Sequence[str]], exchanges: Sequence[Exchange]) -> LexicalNlu:
    """`spans` is [documents, attributes]. A score is the share of a span's words in the answer."""
    numbers: dict[tuple[int, str], int] = {}
    entries = [
        (1 / len(content), numbers.setdefault((attribute, word), len(numbers)), document)
        for document, own in enumerate(spans)
        for attribute, span in enumerate(own)
        for content in [sorted(set(words(span)) - FILLERS)]
        for word in content
    ]
    shares, *places = np.reshape(entries, (-1, 3)).T
    rows = scipy.sparse.csr_array((shares, np.array(places, int)), (len(numbers), len(spans)))
    terms = [
        sorted({numbers[key] for word in words(answer) if (key := (attribute, word)) in numbers})
        for attribute, answer in exchanges
    ]
    return LexicalNlu(Matches.of(terms, rows), is_overlap=True)
