"""Knowledge selection by TF-IDF cosine (equation 1) or BM25."""

import dataclasses
import logging
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.preprocessing import normalize

THRESHOLD = 0.2

# Hashing gives a word that training never saw the highest weight, where a vocabulary would drop it.
_COUNTER = HashingVectorizer(
    n_features=2**20, strip_accents="unicode", alternate_sign=False, norm=None, dtype=np.float32
)


@dataclasses.dataclass(frozen=True)
class Tfidf:
    idf: np.ndarray

    @classmethod
    def fit(cls, sentences: Iterable[str]) -> "Tfidf":
        """Each distinct sentence counts once, however many reading sets hold it."""
        counts = _COUNTER.transform(sorted({*sentences, ""}))
        return cls(TfidfTransformer().fit(counts).idf_.astype(np.float32))

    def vectors(self, texts: Sequence[str]) -> Any:
        """Sparse rows of unit length."""
        counts = _COUNTER.transform(texts)
        counts.data *= self.idf[counts.indices]
        return normalize(counts, copy=False)


class TfidfIndex:
    """Knowledge sentences, ready to be searched."""

    def __init__(self, tfidf: Tfidf, sentences: Sequence[str]):
        self._tfidf, self._sentences = tfidf, sentences
        self._vectors = tfidf.vectors(sentences or [""]).tocsc()

    def select(self, queries: Sequence[str]) -> list[str | None]:
        """For each query the best sentence, or None if its cosine is under the threshold."""
        return closest(self._similarities(queries), self._sentences)

    def _similarities(self, queries: Sequence[str]) -> np.ndarray:
        return cosines(self._tfidf.vectors(queries), self._vectors)


class Bm25Index(TfidfIndex):
    """BM25 picks the sentence. Its scores have no scale, so the threshold stays on the cosine."""

    def __init__(self, tfidf: Tfidf, sentences: Sequence[str]):
        import bm25s  # late, since importing it starts JAX's backend

        logging.getLogger("bm25s").setLevel(logging.WARNING)  # it sets itself to DEBUG
        super().__init__(tfidf, sentences)
        self._words, self._bm25 = _COUNTER.build_analyzer(), bm25s.BM25()
        # bm25s takes no empty lists, so every text has one word that says nothing.
        self._bm25.index([["-", *self._words(s)] for s in sentences or [""]], show_progress=False)

    def _similarities(self, queries: Sequence[str]) -> np.ndarray:
        scores = np.array([self._bm25.get_scores(self._words(query) or ["-"]) for query in queries])
        return super()._similarities(queries) * (scores == scores.max(1, keepdims=True))


RANKERS = {"tfidf": TfidfIndex, "bm25": Bm25Index}


def cosines(queries: Any, knowledge: Any) -> np.ndarray:
    # Sparse products cost as much as there are columns, so drop those that no query uses.
    used = np.unique(queries.indices)
    return (knowledge[:, used] @ queries[:, used].T).toarray().T


def closest(similarities: np.ndarray, knowledge: Sequence[str]) -> list[str | None]:
    best = zip(similarities.argmax(1), similarities.max(1), strict=True)
    return [knowledge[place] if cosine >= THRESHOLD else None for place, cosine in best]
