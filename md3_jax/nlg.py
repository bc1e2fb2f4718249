"""Templates for the agent's moves and the simulated user's answers, from attribute names alone."""

import re

_ANSWERS = (
    "{value}",
    "It's {value}.",
    "{Clause}.",
    "I think {clause}.",
    "That would be {value}, as far as I know.",
)
_UNKNOWNS = (
    "I don't know.",
    "I'm not sure about that.",
    "No idea, sorry.",
    "I can't remember.",
    "Sorry, I forgot.",
)
PHRASINGS = len(_ANSWERS)


def question(attribute: str) -> str:
    label = _label(attribute)
    if label.endswith(" by"):
        return f"Who was it {label}?"
    return f"What {_verb(label)} its {label}?"


def answer(attribute: str, value: str | None, phrasing: int) -> str:
    """What a user says who knows `value`, or who doesn't know (None)."""
    if value is None:
        return _UNKNOWNS[phrasing]
    label = _label(attribute)
    lead = f"it was {label}" if label.endswith(" by") else f"its {label} {_verb(label)}"
    return _ANSWERS[phrasing].format(
        value=value, clause=f"{lead} {value}", Clause=f"{lead.capitalize()} {value}"
    )


def guess(name: str) -> str:
    return f'I guess it is "{name}".'


def _label(attribute: str) -> str:
    return re.sub(r"^(has|in) ", "", attribute.replace("_", " ").lower())


def _verb(label: str) -> str:
    return "are" if re.search(r"[^sui]s$", label) else "is"
