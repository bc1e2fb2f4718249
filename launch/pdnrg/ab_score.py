"""`djax pdnrg ab-score`: Table 6's figures, from raters' files."""

import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from nltk.metrics.agreement import AnnotationTask
from scipy.stats import binomtest

from dialogue_core.errors import UserError
from dialogue_core.files import field, located, read_json
from launch import terminal
from launch.flags import AbScore

_VOTES = {"first": 1, "unsure": 0, "second": -1}

Vote = tuple[str, int, int]  # rater, item, and +1, 0 or -1 for the first system


def score(flags: AbScore) -> None:
    key = read_json(flags.key)
    with located(flags.key):
        sides, systems = field(key, "first_is_at", list), field(key, "systems", list)
    raters: dict[str, Path] = {}
    votes: list[Vote] = []
    for path in flags.ratings:
        ratings = read_json(path)
        with located(path):
            rater, choices = field(ratings, "rater", str), field(ratings, "choices", list)
            if ratings.get("page") != key.get("page") or len(choices) != len(sides):
                raise UserError(f"these ratings are of another page than {flags.key}")
            if rater in raters:
                raise UserError(
                    f"is from the same rater as {raters[rater]}; give only the later one"
                )
            if unknown := [choice for choice in choices if choice not in (None, *_VOTES)]:
                raise UserError(f"a choice must be {', '.join(_VOTES)} or null, not {unknown[0]!r}")
        raters[rater] = path
        votes += [
            (rater, n, _VOTES[c] * (-1 if sides[n] else 1)) for n, c in enumerate(choices) if c
        ]
    if not votes:
        raise UserError("the raters' files hold no ratings")
    result = {
        "system": systems[0],
        "against": systems[1],
        "raters": len(raters),
        **summarise(votes),
    }
    if flags.json:
        print(json.dumps(result))
    else:
        terminal.print_table(list(result.items()))


def summarise(votes: list[Vote]) -> dict[str, Any]:
    """Each turn counts once, for the side with more votes: votes on one turn aren't independent."""
    by_item = defaultdict(list)
    for _, item, vote in votes:
        by_item[item].append(vote)
    outcomes = Counter(int(np.sign(sum(cast))) for cast in by_item.values())
    decided = outcomes[1] + outcomes[-1]
    paired = [(rater, item, str(vote)) for rater, item, vote in votes if len(by_item[item]) > 1]
    return {
        "turns": len(by_item),
        **{
            name: outcomes[sign] / len(by_item)
            for name, sign in (("wins", 1), ("ties", 0), ("losses", -1))
        },
        "alpha": float(AnnotationTask(paired).alpha())
        if len({v for *_, v in paired}) > 1
        else None,
        "p_value": float(binomtest(outcomes[1], decided).pvalue) if decided else None,
    }
