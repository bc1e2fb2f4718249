"""A value as someone half remembers it."""

import random
import re
import string

from md3_jax.settings import Habits, Kind
from md3_jax.words import DECADES, as_number, is_year


def blur(value: str, kind: Kind, habits: Habits, rng: random.Random) -> str:
    draw = rng.random()
    if kind == "person":
        if draw < habits.surname:
            value = re.sub(r",? ([JS]r\.?|II|III|IV)$", "", value).split()[-1]
        return _mistype(value, rng) if rng.random() < habits.typo else value
    if kind == "year" and is_year(value):
        if draw < habits.roughly:
            return _decade(int(value) // 10 * 10, rng)
        if draw < habits.roughly + habits.year_off:
            return str(int(value) + rng.choice((-1, 1)))
    if kind == "number" and (number := as_number(value)) and draw < habits.roughly:
        return f"about {float(f'{number:.1g}'):,.15g}"
    return value


def _decade(start: int, rng: random.Random) -> str:
    ways = [f"the {start}s"]
    if 1930 <= start <= 1990:
        ways += [f"the {start % 100}s", f"the {DECADES[(start - 1920) // 10]}"]
    return rng.choice(ways)


def _mistype(name: str, rng: random.Random) -> str:
    """Drops, adds or changes one letter, or swaps two."""
    places = [n for n in range(1, len(name)) if name[n - 1 : n + 1].isalpha()]
    if not places:
        return name
    n = rng.choice(places)
    letter = rng.choice([other for other in string.ascii_lowercase if other != name[n]])
    before, here = name[n - 1], name[n]
    pair = rng.choice([before, before + letter + here, before + letter, here + before])
    return name[: n - 1] + pair + name[n + 1 :]
