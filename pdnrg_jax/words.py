"""Comparing texts by their words. All are lower-cased, since GPT-1 writes no capitals."""

import difflib
import re
from collections import Counter
from collections.abc import Sequence

_COPIED_SHARE = 0.8


def words_of(text: str) -> list[str]:
    return re.findall(r"\w+(?:'\w+)*", text.lower().replace("\u2019", "'"))


def overlap(said: Sequence[str], wanted: Sequence[str]) -> tuple[float, float, float]:
    """Unigram precision, recall and F1."""
    common = (Counter(said) & Counter(wanted)).total()
    if common == 0:
        return 0, 0, 0
    return common / len(said), common / len(wanted), 2 * common / (len(said) + len(wanted))


def is_copy(text: str, fact: str) -> bool:
    """Whether four fifths of the sentence's words come from the fact, in the fact's order."""
    words = words_of(text)
    runs = difflib.SequenceMatcher(
        None, words, words_of(fact), autojunk=False
    ).get_matching_blocks()
    return bool(words) and sum(run.size for run in runs) >= _COPIED_SHARE * len(words)
