"""Years as people give them: 1994, '94, the mid 90s, the nineties, before 1980."""

import re

from md3_jax.words import DECADES, is_year

_PARTS = {"early": (0, 4), "mid": (3, 7), "late": (5, 9)}
_LAST_SHORT_YEAR = 29  # '29 is 2029, and '30 is 1930
_OPEN_RANGE = 150


def years_meant(words: list[str], asked_for_year: bool) -> tuple[int, int, int] | None:
    """How many of the last words give a time, and its first and last year."""
    *earlier, word = words
    before = next((other for other in reversed(earlier) if other != "the"), "")
    if word in DECADES:
        word = f"19{DECADES.index(word) + 2}0s"
    if decade := re.fullmatch(r"(\d0|[12]\d\d0)s", word):
        start = _in_full(decade[1])
        first, last = (start + off for off in _PARTS.get(before, (0, 9)))
    elif is_year(word) or (asked_for_year and re.fullmatch(r"\d\d", word)):
        first = last = _in_full(word)
        if earlier[-1:] in (["and"], ["to"]) and len(earlier) > 1 and is_year(earlier[-2]):
            return 3, min(int(earlier[-2]), last), max(int(earlier[-2]), last)
        if before in ("around", "about", "circa", "roughly"):
            return 1, first - 2, last + 2
    else:
        return None
    if before in ("before", "pre"):
        return 1, first - _OPEN_RANGE, first - 1
    if before in ("after", "post"):
        return 1, last + 1, last + _OPEN_RANGE
    return 1, first, last


def _in_full(digits: str) -> int:
    year = int(digits)
    return year if year > 99 else year + (2000 if year <= _LAST_SHORT_YEAR else 1900)
