"""The measures of Tables 3 to 5, with bootstrap intervals over turns."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np
from rouge_score.rouge_scorer import RougeScorer
from sacrebleu.metrics import BLEU

from dialogue_core.intervals import Scores, bootstrap
from dialogue_core.sentences import split_sentences
from pdnrg_jax.judge import ActJudge, realises_fact
from pdnrg_jax.plan import Reply
from pdnrg_jax.words import is_copy, overlap, words_of

JUDGED_ACTS = ("Statement", "PropQ", "SetQ", "Feedback")
_MEANS = ("rouge_l", "precision", "recall", "f1", "words", "sentences")
_ROUGE = RougeScorer(["rougeL"])
_BLEU = BLEU(tokenize="none", effective_order=True)


def score_replies(
    replies: Sequence[Reply], references: Sequence[str], judge: ActJudge
) -> dict[str, Any]:
    """BLEU and diversity are over the corpus, realisation over sentences, the rest over turns."""
    verdicts = iter(judge.tag([sentence.text for reply in replies for sentence in reply.sentences]))
    turns = [
        _text_counts(reply.text, reference)
        | _plan_counts(reply, [next(verdicts) for _ in reply.sentences])
        for reply, reference in zip(replies, references, strict=True)
    ]
    scores, intervals = bootstrap(
        {name: np.array([turn[name] for turn in turns]) for name in turns[0]}, _score
    )
    said = [words_of(reply.text) for reply in replies]
    # Resampling repeats turns, which would bias diversity, so that has no interval.
    return scores | {f"distinct{n}": _distinct(said, n) for n in (1, 2)} | {"intervals": intervals}


def _text_counts(reply: str, reference: str) -> dict[str, Any]:
    said, wanted = words_of(reply), words_of(reference)
    bleu = _BLEU.sentence_score(" ".join(said), [" ".join(wanted)])
    rouge = _ROUGE.score(reference, reply)["rougeL"].fmeasure
    return {
        "turns": 1,
        "means": [rouge, *overlap(said, wanted), len(said), len(split_sentences(reply))],
        "matched_grams": bleu.counts,
        "grams": bleu.totals,
        "lengths": [bleu.sys_len, bleu.ref_len],
    }


def _plan_counts(reply: Reply, verdicts: list[str]) -> dict[str, Any]:
    pairs = [
        (s.act, s.text and verdict) for s, verdict in zip(reply.sentences, verdicts, strict=True)
    ]
    grounded = [(s.text, s.knowledge) for s in reply.sentences if s.knowledge]
    return {
        "planned": [sum(planned == act for planned, _ in pairs) for act in JUDGED_ACTS],
        "realised": [pairs.count((act, act)) for act in JUDGED_ACTS],
        "grounded": len(grounded),
        "facts": sum(realises_fact(*pair) for pair in grounded),
        "copies": sum(is_copy(*pair) for pair in grounded),
    }


def _score(sums: dict[str, np.ndarray]) -> Scores:
    acts = list(map(_share, sums["realised"], sums["planned"]))
    occurring = [share for share in acts if share is not None]
    return {
        **{f"bleu{order}": _bleu(sums, order) for order in (1, 4)},
        **dict(zip(_MEANS, sums["means"] / sums["turns"], strict=True)),
        "act_accuracy": fmean(occurring) if occurring else None,
        **{f"act_accuracy/{act}": share for act, share in zip(JUDGED_ACTS, acts, strict=True)},
        "knowledge_accuracy": _share(sums["facts"], sums["grounded"]),
        "copies": _share(sums["copies"], sums["grounded"]),
    }


def _share(part: Any, whole: Any) -> float | None:
    return part / whole if whole else None


def _bleu(sums: dict[str, np.ndarray], order: int) -> float:
    matched, grams = sums["matched_grams"][:order].tolist(), sums["grams"][:order].tolist()
    said, wanted = map(int, sums["lengths"])
    return BLEU.compute_bleu(matched, grams, said, wanted, max_ngram_order=order).score / 100


def _distinct(texts: list[list[str]], order: int) -> float:
    grams = [tuple(words[i : i + order]) for words in texts for i in range(len(words) - order + 1)]
    return len(set(grams)) / max(len(grams), 1)
