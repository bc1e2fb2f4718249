"""English words that frame an answer and are no part of it. Apostrophes are already dropped."""

import re


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


NEGATIONS = _set("not never isnt wasnt arent werent dont doesnt didnt neither nor except without")
LINKS = _set(
    "a an and any anyone be been believe by even ever from had has have in is it its made of one "
    "or really that the think was were with"
)
FILLERS = (
    NEGATIONS
    | LINKS
    | _set(
        "about actually after again ago ah all almost also although am answer anything anyway are "
        "around as at back because before bet best better bit both can cannot cant certain certainly "
        "circa come correct correctly could couldnt course definitely did do does doubt early easy "
        "either er fairly far feel feeling for get go going gonna good got gotta guess guessing gut "
        "ha haha havent he her here him his hm hmm hmmm honest honestly how however i id idea if "
        "iirc ill im into ive just kind kinda know late let lets like likely lol look looks may maybe me "
        "memory mid might mind mistaken more most much must my name need no none nope nothing now oh "
        "ok okay on only other our out over perhaps please positive possibly pretty probably put "
        "question quite quote rather recall reckon remember right roughly said say saying see seem "
        "seems serves she should so some somebody someone something sometime somewhere sorry sort "
        "sounds still suppose sure surely tbh tell than thanks their them then there these they thing "
        "this those though thought time to too top try uh um unless up us very wait wanna want "
        "way we well what when where which who whoever why will wont would wouldnt wrong yeah yep yes "
        "you your yup"
    )
)
_DOESNT_KNOW = re.compile(
    r"\b(no|not|never|dont|didnt|doesnt|cant|cannot|couldnt|wouldnt|havent|wish|nothing|none"
    r"|dunno|idk|unsure|unknown|uncertain|clueless|stumped|forg[eo]t\w*|blank\w*|skip|pass|next"
    r"|beats|escapes|slip\w+|lost|gone|search me|got me|who knows|as good as|sorry|n a)\b"
)


def doesnt_know(words: str) -> bool:
    """For an answer in which no value was found."""
    return _DOESNT_KNOW.search(words) is not None
