"""Text as words that match whatever their case, accents and endings such as 's."""

import re
import unicodedata

DECADES = (
    "twenties",
    "thirties",
    "forties",
    "fifties",
    "sixties",
    "seventies",
    "eighties",
    "nineties",
)
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # scripts that are matched by character
_TOKEN = re.compile(rf"[{_UNSPACED}]|\d+\.\d+|[^\W{_UNSPACED}]+|[.,;:!?()\"/]")
_DROPPED = re.compile(
    r"[\u0300-\u036f]"  # accents
    r"|,? (?:[JS]r|[js]r)\b\.?"
    r"|(?<=\b[A-Z])\."  # after an initial
    r"|(?<=\d),(?=\d{3}\b)"
    r"|(?<=[^\W\d])['\u2019][sS]\b|['\u2019]"
)
_PLAIN_LETTERS = str.maketrans("øØłŁđĐı", "oOlLdDi")


def tokens(text: str) -> list[str]:
    """Words, in their own case, and punctuation."""
    if not text.isascii():
        text = unicodedata.normalize("NFKD", text).translate(_PLAIN_LETTERS)
    return _TOKEN.findall(_DROPPED.sub("", text))


def is_word(token: str) -> bool:
    return token[0].isalnum()


def words(text: str) -> list[str]:
    return [token.casefold() for token in tokens(text) if is_word(token)]


def as_number(word: str) -> float | None:
    return float(word) if re.fullmatch(r"\d{1,15}(\.\d+)?", word) else None


def is_year(word: str) -> bool:
    return re.fullmatch(r"1\d{3}|20\d\d", word) is not None
