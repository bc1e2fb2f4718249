"""The dialogue act tagger: a calibrated linear SVM on word n-grams."""

import dataclasses
import functools
import hashlib
import itertools
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.special import softmax
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import cross_val_predict
from sklearn.svm import LinearSVC

from dialogue_core import model_folder
from dialogue_core.errors import UserError
from dialogue_core.sentences import split_sentences
from pdnrg_jax.plan import NO_ACT, Sentence

_KIND = "tagger"
_CONFIDENCE = 0.5
_FOLDS = 5
# Chances are calibrated for chat, whatever the training data's mix. From Topical-Chat's valid_freq.
_CHAT_SHARES = {
    "Statement": 0.6,
    "Feedback": 0.18,
    "PropQ": 0.12,
    "Salutation": 0.05,
    "SetQ": 0.035,
}
_RARE_SHARE = 0.003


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
    identity: str
    """A hash of the training data."""

    @classmethod
    def fit(cls, texts: Sequence[str], acts: Sequence[str]) -> "Tagger":
        counts = Counter(acts)
        if len(counts) < 3 or min(counts.values()) < _FOLDS:
            found = ", ".join(f"{count} {act}" for act, count in counts.items()) or "none"
            raise UserError(
                f"a tagger needs 3 acts or more, with {_FOLDS} sentences of each; found {found}"
            )
        counter = CountVectorizer(analyzer=_features, binary=True)
        x, y = counter.fit_transform(texts), np.array(acts)
        svm = LinearSVC(C=0.1, random_state=0)
        margins = cross_val_predict(svm, x, y, cv=_FOLDS, method="decision_function")
        weights = [_CHAT_SHARES.get(act, _RARE_SHARE) * len(acts) / counts[act] for act in acts]
        calibration = LogisticRegression(max_iter=1000).fit(margins, y, weights)
        svm.fit(x, y)
        # Both steps are linear, so they fold into one matrix that needs no pickle.
        return cls(
            svm.classes_.tolist(),
            counter.get_feature_names_out().tolist(),
            svm.coef_.T @ calibration.coef_.T,
            svm.intercept_ @ calibration.coef_.T + calibration.intercept_,
            hashlib.sha256(repr([*texts, *acts]).encode()).hexdigest()[:16],
        )

    def tag(self, texts: Sequence[str]) -> list[str]:
        """The act of each sentence, or NoDialogueAct where no act is likelier than not."""
        chances = self._chances(texts)
        best = zip(chances.argmax(1), chances.max(1), strict=True)
        return [self.acts[act] if chance > _CONFIDENCE else NO_ACT for act, chance in best]

    def tag_turn(self, text: str) -> list[Sentence]:
        texts = split_sentences(text)
        return [Sentence(text, act, None) for text, act in zip(texts, self.tag(texts), strict=True)]

    def chance_of(self, act: str, texts: Sequence[str]) -> np.ndarray:
        """1 for an act that the tagger never learnt, as it has nothing to object."""
        return (
            self._chances(texts)[:, self.acts.index(act)]
            if act in self.acts
            else np.ones(len(texts))
        )

    def _chances(self, texts: Sequence[str]) -> np.ndarray:
        if not texts:
            return np.zeros((0, len(self.acts)))
        return softmax(self._counter.transform(texts) @ self.weights + self.bias, axis=1)

    @functools.cached_property
    def _counter(self) -> CountVectorizer:
        return CountVectorizer(analyzer=_features, binary=True, vocabulary=self.features)

    def save(self, folder: Path) -> None:
        settings = {"acts": self.acts, "identity": self.identity, "features": self.features}
        model_folder.write(folder, _KIND, settings, {"weights": self.weights, "bias": self.bias})

    @classmethod
    def load(cls, folder: Path) -> "Tagger":
        _, stored, arrays = model_folder.read(folder, _KIND)
        return cls(stored["acts"], stored["features"], **arrays, identity=stored["identity"])


def macro_f1(true: Sequence[str], predicted: Sequence[str]) -> float:
    """Over the acts that occur in `true`."""
    return float(f1_score(true, predicted, labels=sorted(set(true)), average="macro"))
