"""Rule policies: tables of act sequences, in JSON files that a user can copy and edit."""

import itertools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dialogue_core.errors import UserError
from dialogue_core.files import expect, expect_texts, located, read_records
from pdnrg_jax.plan import ACTS, parse_act

BUNDLED = {path.stem: path for path in sorted(Path(__file__).with_name("policies").glob("*.json"))}
_CONDITIONS: dict[str, tuple[Any, ...]] = {
    "previous_act": (None, *ACTS),
    "knowledge": ("same", "different"),
}


class Situation(NamedTuple):
    previous_act: str | None
    """Of the last sentence said; None in the first turn."""
    knowledge: str
    """Whether the selected fact is the one that was selected for the previous turn."""


class Rule(NamedTuple):
    conditions: dict[str, Any]
    sequences: list[list[tuple[str, bool]]]
    """Acts, each with whether it gets the fact."""
    chances: list[float]

    def draw(self, rng: np.random.Generator) -> list[tuple[str, bool]]:
        return self.sequences[rng.choice(len(self.sequences), p=self.chances)]


def find_rule(rules: Sequence[Rule], situation: Situation) -> Rule:
    """The first whose conditions all hold."""
    for rule in rules:
        if rule.conditions.items() <= situation._asdict().items():
            return rule
    raise UserError(
        f"no rule covers previous_act {situation.previous_act or 'null'} with "
        f"{situation.knowledge} knowledge; end with a rule that has no conditions"
    )


def load_rules(policy: str | Path) -> list[Rule]:
    """A bundled policy by name, or a user's file."""
    path = BUNDLED.get(str(policy).lower(), Path(policy))
    if not path.is_file():
        raise UserError(
            f"the policy {policy} is not a file, a trained planner or one of {', '.join(BUNDLED)}"
        )
    rules = []
    for place, record in read_records(path):
        with located(place):
            rules.append(_parse_rule(dict(expect(record, dict, "a rule"))))
    with located(path):
        for values in itertools.product(*_CONDITIONS.values()):
            find_rule(rules, Situation(*values))
    return rules


def _parse_rule(record: dict[str, Any]) -> Rule:
    weights = record.pop("sequences", None) or []
    if not isinstance(weights, dict):
        listed = expect_texts(weights, '"sequences"')
        weights = {sequence: listed.count(sequence) for sequence in listed}
    for name, value in record.items():
        if name not in _CONDITIONS:
            raise UserError(f'unknown key "{name}"; a rule has sequences, {", ".join(_CONDITIONS)}')
        if value not in _CONDITIONS[name]:
            allowed = ", ".join(option or "null" for option in _CONDITIONS[name])
            raise UserError(f'"{name}" is {value!r}, and must be one of {allowed}')
    if not weights or not all(sequence.strip() for sequence in weights):
        raise UserError('"sequences" must hold one or more sequences, such as "Feedback PropQ*"')
    for sequence, weight in weights.items():
        if not isinstance(weight, int | float) or not 0 < weight < math.inf:
            raise UserError(f'the weight of "{sequence}" must be a number above 0, not {weight!r}')
    weights = dict(sorted(weights.items()))  # so that the order of keys changes no draw
    sequences = [
        [(parse_act(act.removesuffix("*")), act.endswith("*")) for act in sequence.split()]
        for sequence in weights
    ]
    return Rule(record, sequences, [weight / sum(weights.values()) for weight in weights.values()])
