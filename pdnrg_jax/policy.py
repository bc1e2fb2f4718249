"""The dialogue policy: selects knowledge, then plans acts by a table of rules (section 3)."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dialogue_core.files import read_json
from dialogue_core.sentences import split_sentences
from pdnrg_jax.knowledge import Tfidf
from pdnrg_jax.plan import Frame
from pdnrg_jax.tagger import Tagger

_KD_DA_P = Path(__file__).with_name("policies") / "kd-da-p.json"


@dataclasses.dataclass(frozen=True)
class Planner:
    tfidf: Tfidf
    tagger: Tagger
    rules: list[dict[str, Any]] = dataclasses.field(default_factory=lambda: read_json(_KD_DA_P))
    """The first rule whose conditions all hold applies. A * marks the act that gets the fact."""

    def plan(
        self, history: Sequence[str], knowledge: Sequence[str], rng: np.random.Generator
    ) -> list[Frame]:
        before_last, last = ["", "", *history][-2:]
        previous_fact, fact = self.tfidf.select([before_last, last], knowledge)
        last_sentence = split_sentences(last)[-1:]
        situation = {
            "previous_act": self.tagger.tag(last_sentence)[0] if last_sentence else None,
            "knowledge": "same" if fact == previous_fact else "different",
        }
        rule = next(
            rule
            for rule in self.rules
            if all(rule.get(name, value) == value for name, value in situation.items())
        )
        acts = rule["sequences"][rng.integers(len(rule["sequences"]))].split()
        return [Frame(act.rstrip("*"), fact if act.endswith("*") else None) for act in acts]
