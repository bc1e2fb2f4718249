"""The dialogue act tagger: a calibrated linear SVM on word n-grams."""

import dataclasses
import itertools
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.special import softmax
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.svm import LinearSVC

from dialogue_core.files import read_json, write_json
from pdnrg_jax.plan import NO_ACT

_CONFIDENCE = 0.5
_FOLDS = 5


def _features(text: str) -> list[str]:
    """1- and 2-grams, with how the sentence opens and closes and how long it is."""
    words = re.findall(r"\w+|[^\w\s]", re.sub("['\u2019]", "", text.lower()))
    pairs = map(" ".join, itertools.pairwise(["<s>", *words, "</s>"]))
    longer = [f"<over> {length}" for length in (2, 4, 6, 9, 13) if len(words) > length]
    return [
        *words,
        *pairs,
        " ".join(["<s>", *words[:2]]),
        " ".join([*words[-1:], "<last>"]),
        *longer,
    ]


@dataclasses.dataclass(frozen=True)
class Tagger:
    acts: list[str]
    features: list[str]
    weights: np.ndarray
    """[features, acts]"""
    bias: np.ndarray

    @classmethod
    def fit(cls, texts: Sequence[str], acts: Sequence[str]) -> "Tagger":
        """Needs three or more acts, each with five or more sentences."""
        counter = CountVectorizer(analyzer=_features, binary=True)
        x, y = counter.fit_transform(texts), np.array(acts)
        svm = LinearSVC(C=0.1, random_state=0)
        margins = cross_val_predict(svm, x, y, cv=_FOLDS, method="decision_function")
        calibration = LogisticRegression(max_iter=1000).fit(margins, y)
        svm.fit(x, y)
        # Both steps are linear, so they fold into one matrix that needs no pickle.
        return cls(
            svm.classes_.tolist(),
            counter.get_feature_names_out().tolist(),
            svm.coef_.T @ calibration.coef_.T,
            svm.intercept_ @ calibration.coef_.T + calibration.intercept_,
        )

    def tag(self, texts: Sequence[str]) -> list[str]:
        """The act of each sentence, or NoDialogueAct where no act is likelier than not."""
        counter = CountVectorizer(analyzer=_features, binary=True, vocabulary=self.features)
        chances = softmax(counter.transform(texts) @ self.weights + self.bias, axis=1)
        best = zip(chances.argmax(1), chances.max(1), strict=True)
        return [self.acts[act] if chance > _CONFIDENCE else NO_ACT for act, chance in best]

    def save(self, path: Path) -> None:
        arrays = {"weights": self.weights.tolist(), "bias": self.bias.tolist()}
        write_json(path, {"acts": self.acts, "features": self.features, **arrays}, indent=None)

    @classmethod
    def load(cls, path: Path) -> "Tagger":
        stored = read_json(path)
        arrays = np.array(stored["weights"]), np.array(stored["bias"])
        return cls(stored["acts"], stored["features"], *arrays)
