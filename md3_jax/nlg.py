"""Templates for the agent's moves and the simulated user's answers, from attribute names alone."""

import functools
import random
import re
from pathlib import Path

from dialogue_core.files import read_json
from md3_jax.settings import Phrasings


def question(attribute: str) -> str:
    name = label(attribute)
    if name.endswith(" by"):
        return f"Who was it {name}?"
    return f"What {_verb(name)} its {name}?"


def answer(attribute: str, value: str | None, phrasings: Phrasings, rng: random.Random) -> str:
    """What a user says who knows `value`, or who doesn't know (None)."""
    if value is None:
        return rng.choice(_templates(phrasings)["unknowns"])
    template, name = rng.choice(_templates(phrasings)["answers"]), label(attribute)
    lead = f"it was {name}" if name.endswith(" by") else f"its {name} {_verb(name)}"
    if template.startswith("{clause}"):
        lead = lead.capitalize()
    return template.format(value=value, clause=f"{lead} {value}")


def guess(name: str) -> str:
    return f'I guess it is "{name}".'


@functools.cache
def label(attribute: str) -> str:
    return re.sub(r"^(has|in) ", "", attribute.replace("_", " ").lower())


def _verb(name: str) -> str:
    return "are" if re.search(r"[^sui]s$", name) else "is"


@functools.cache
def _templates(phrasings: Phrasings) -> dict[str, list[str]]:
    return read_json(Path(__file__).parent / "phrasings" / f"{phrasings}.json")
