"""The automatic judge of Table 4. Decoding never uses it.

The decoder checks acts with an SVM on word n-grams and facts by TF-IDF cosine. The judge is another
model, trained on other sentences, and has another rule for facts.
"""

import functools
from collections.abc import Sequence

from nltk.stem import PorterStemmer
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from pdnrg_jax.words import words_of

_SHARED_WORDS = 3
_stem = functools.lru_cache(2**16)(PorterStemmer().stem)


class ActJudge:
    """Logistic regression on character n-grams."""

    def __init__(self, texts: Sequence[str], acts: Sequence[str]):
        grams = TfidfVectorizer(analyzer="char", ngram_range=(2, 5), min_df=2, sublinear_tf=True)
        self._model = make_pipeline(grams, LogisticRegression(max_iter=300))
        # The same as C=30, an argument that scikit-learn 1.10 deprecates.
        weights = [30.0] * len(texts)
        self._model.fit(_marked(texts), list(acts), logisticregression__sample_weight=weights)

    def tag(self, texts: Sequence[str]) -> list[str]:
        return self._model.predict(_marked(texts)).tolist()


def realises_fact(text: str, fact: str) -> bool:
    """Whether it has three of the fact's content words, or half of them if that is fewer."""
    wanted = _content_words(fact)
    return len(wanted & _content_words(text)) >= max(1, min(_SHARED_WORDS, len(wanted) / 2))


def _content_words(text: str) -> set[str]:
    words = (word.split("'")[0] for word in words_of(text) if not word.endswith("n't"))
    return {_stem(word) for word in words if word not in ENGLISH_STOP_WORDS}


def _marked(texts: Sequence[str]) -> list[str]:
    return [f"^^{text}$$" for text in texts]
