"""English that frames an answer and is no part of it. Apostrophes are already dropped."""

import functools
import re

import wordfreq


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


NEGATIONS = _set("not never isnt wasnt arent werent dont doesnt didnt neither nor except without")
LINKS = _set(
    "a about an and any anyone be been believe by even ever feature from had has have in is it its "
    "made of one or really set that the think was were with"
)
DESCRIBING = _set("about with set features featuring involves involving theres")
"""After one of these, any word may be from the document."""
_CHATTER = _set(
    """
    absolutely actually afraid after again ago ah all almost also although am another answer
    anything anyway are around as ask at back beats because before being best bet better bit blank
    blanked blanking both brain buddy came can cannot cant certain certainly check checked circa
    clearly clue clueless come comes confident correct correctly could couldnt course damned
    definitely did do does doubt down dude dunno early easy either else eludes er escapes exactly
    fact fails faintest fairly far feel feeling foggiest for forget forgot forgotten get give go
    going gonna good gosh got gotta guess guessing gut ha haha havent he head heard help her here
    him his hm hmm hmmm honest honestly how however hunch i id idea idk idr if iirc ill im into ive
    just kind kinda knew know knows last late lean leaning let lets like likely lol look looked
    looks mate may maybe me meh memory mid might mind mine mistaken more most much must my name
    need next no none nope nothing now obviously off oh ok okay on once only oof other our out over
    pass perhaps please positive possibly pretty probably put question quite quote rather read
    recall reckon remember right roughly rusty said say saying says see seem seems serves she
    should shrug shrugs skip slipped so some somebody someone something sometime somewhere sorry
    sort sounds still stumped suppose sure surely swear take tbh tell than thanks their them then
    there these they thing things this those though thought time to told too top totally try ugh uh
    um umm uncertain unknown unless unsure up us very wait wanna want way we well what when where
    which while who whoever why will wish wont would wouldnt wrong yeah yep yes you youd your youre
    youve yup
    """
)
FILLERS = NEGATIONS | LINKS | DESCRIBING | _CHATTER

# Their words could be taken for values.
_IDIOM = re.compile(
    r"\b(mystery to me|tip of my tongue|ring(s|ing)? (a|any|no) bells?|rack(ing)? my brains?"
    r"|best shot|long shot|((shot|stab) )?in the dark|greek to me|search me|hands down|at a loss"
    r"|my money(.?s)?|long (time|while|one)|too long|life of me|no clue|hard to say|fat chance"
    r"|(god|lord|heaven|goodness) (only )?knows|(wild|educated|rough) guess|n/a)\b"
    r"|\d+ ?(%|percent\b)|\b(50/50|50-50|10/10|\d+ (times )?out of \d+)\b",
    re.IGNORECASE,
)


@functools.lru_cache(1 << 16)
def frequency(word: str) -> float:
    """Its share of all English words."""
    return wordfreq.word_frequency(word, "en")


def without_idioms(answer: str) -> str:
    return _IDIOM.sub(",", answer)
