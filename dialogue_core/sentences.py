"""Sentence splitting with NLTK's Punkt.

Punkt's trained data is a separate download that compute nodes can't reach, so its parameters are
here, and splits are the same everywhere.
"""

import re

from nltk.tokenize.punkt import PunktParameters, PunktSentenceTokenizer

_ABBREVIATIONS = (
    "a.d a.k.a a.m approx apr aug ave b.c bros ca capt co col corp d.c dec dept dr e.g feb ft gen "
    "gov i.e inc jan jr l.a lt ltd mr mrs ms mt n.y nov oct p.m ph.d prof rep rev sen sep sept sgt "
    "sr st u.k u.n u.s u.s.a v vol vs"
)
_STARTERS = "but do did he how however i in it she that the there they this we what you"
# "in Japan.The console", but not "Amazon.com" or "U.S.A".
_MISSING_SPACE = re.compile(r"(?<=[a-z0-9)\"]{2}[.!?])(?=[A-Z][a-z]*\b(?!\.))")

_parameters = PunktParameters()
_parameters.abbrev_types = set(_ABBREVIATIONS.split())
_parameters.sent_starters = set(_STARTERS.split())
_punkt = PunktSentenceTokenizer(_parameters)


def split_sentences(text: str) -> list[str]:
    """The sentences of `text`, with white space collapsed."""
    sentences: list[str] = []
    for piece in _punkt.tokenize(_MISSING_SPACE.sub(" ", " ".join(text.split()))):
        # Punkt cuts "Wow!!" or "Great! :)" in two.
        if sentences and not any(map(str.isalnum, piece)):
            sentences[-1] += piece if piece[0] in ".!?" else f" {piece}"
        else:
            sentences.append(piece)
    return sentences
