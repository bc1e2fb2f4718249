"""Table 3's text metrics, and how far replies follow their plans.

All texts are lower-cased and cut into words in one way, since GPT-1 writes no capitals.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean

from rouge_score.rouge_scorer import RougeScorer
from sacrebleu.metrics import BLEU

from dialogue_core.sentences import split_sentences
from pdnrg_jax.knowledge import THRESHOLD, Tfidf
from pdnrg_jax.plan import NO_ACT, Sentence
from pdnrg_jax.tagger import Tagger


def words_of(text: str) -> list[str]:
    return re.findall(r"\w+(?:'\w+)*", text.lower().replace("\u2019", "'"))


def text_metrics(replies: Sequence[str], references: Sequence[str]) -> dict[str, float]:
    """BLEU and diversity are over the corpus; the rest are means over turns."""
    said, wanted = list(map(words_of, replies)), list(map(words_of, references))
    precision, recall, f1 = map(fmean, zip(*map(_overlap, said, wanted), strict=True))
    rouge = RougeScorer(["rougeL"])
    return {
        "bleu1": _bleu(said, wanted, 1),
        "bleu4": _bleu(said, wanted, 4),
        "rouge_l": fmean(s["rougeL"].fmeasure for s in map(rouge.score, references, replies)),
        "f1": f1,
        "precision": precision,
        "recall": recall,
        "distinct1": _distinct(said, 1),
        "distinct2": _distinct(said, 2),
        "words": fmean(map(len, said)),
        "sentences": fmean(len(split_sentences(reply)) for reply in replies),
    }


def plan_metrics(
    sentences: Sequence[Sentence], tagger: Tagger, tfidf: Tfidf
) -> dict[str, float | None]:
    """Judged by the annotation's own rules; None where the plans asked for nothing."""
    hits = defaultdict(list)
    for sentence, act in zip(sentences, tagger.tag([s.text for s in sentences]), strict=True):
        if sentence.act != NO_ACT:
            hits[sentence.act].append(act == sentence.act)
    knowledge_accuracy = None
    if grounded := [(s.text, s.knowledge) for s in sentences if s.knowledge]:
        texts, facts = map(tfidf.vectors, zip(*grounded, strict=True))
        knowledge_accuracy = float((texts.multiply(facts).sum(1) >= THRESHOLD).mean())
    act_accuracy = fmean(map(fmean, hits.values())) if hits else None
    return {"act_accuracy": act_accuracy, "knowledge_accuracy": knowledge_accuracy}


def _overlap(said: list[str], wanted: list[str]) -> tuple[float, float, float]:
    common = (Counter(said) & Counter(wanted)).total()
    if common == 0:
        return 0, 0, 0
    return common / len(said), common / len(wanted), 2 * common / (len(said) + len(wanted))


def _bleu(said: list[list[str]], wanted: list[list[str]], order: int) -> float:
    bleu = BLEU(tokenize="none", max_ngram_order=order, smooth_method="none")
    return bleu.corpus_score(list(map(" ".join, said)), [list(map(" ".join, wanted))]).score / 100


def _distinct(texts: list[list[str]], order: int) -> float:
    grams = [tuple(words[i : i + order]) for words in texts for i in range(len(words) - order + 1)]
    return len(set(grams)) / max(len(grams), 1)
