"""Knowledge selection by TF-IDF cosine (equation 1)."""

import dataclasses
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

    def select(self, queries: Sequence[str], knowledge: Sequence[str]) -> list[str | None]:
        """For each query the closest sentence, or None if that is under the threshold."""
        if not queries or not knowledge:
            return [None] * len(queries)
        return closest(cosines(self.vectors(queries), self.vectors(knowledge)), knowledge)


def cosines(queries: Any, knowledge: Any) -> np.ndarray:
    # Sparse products cost as much as there are columns, so drop those that no query uses.
    used = np.unique(queries.indices)
    return (knowledge[:, used] @ queries[:, used].T).toarray().T


def closest(similarities: np.ndarray, knowledge: Sequence[str]) -> list[str | None]:
    best = zip(similarities.argmax(1), similarities.max(1), strict=True)
    return [knowledge[place] if cosine >= THRESHOLD else None for place, cosine in best]
