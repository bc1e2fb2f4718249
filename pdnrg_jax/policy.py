"""The dialogue policy: selects knowledge, then plans acts (section 3)."""

import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dialogue_core.errors import UserError
from dialogue_core.locations import location
from pdnrg_jax.knowledge import RANKERS, Tfidf
from pdnrg_jax.plan import NO_ACT, Frame, Request
from pdnrg_jax.rules import BUNDLED, Rule, Situation, find_rule, load_rules
from pdnrg_jax.seq2seq import ActPlanner
from pdnrg_jax.settings import DEFAULT_POLICY
from pdnrg_jax.tagger import Tagger

_CARRY_KNOWLEDGE = ("Statement", "PropQ", "SetQ", "ChoiceQ", NO_ACT)


def load_policy(policy: str | Path) -> ActPlanner | Sequence[Rule]:
    is_learned = str(policy).lower() not in BUNDLED and location(policy).is_dir()
    return ActPlanner.load(policy) if is_learned else load_rules(policy)


class Planner:
    def __init__(
        self,
        tfidf: Tfidf,
        tagger: Tagger,
        policy: str | Path = DEFAULT_POLICY,
        ranker: str = "tfidf",
    ):
        """`policy` is a bundled policy's name, a file of rules, or a trained planner's folder."""
        if ranker not in RANKERS:
            raise UserError(f"unknown ranker {ranker!r}; the rankers are {', '.join(RANKERS)}")
        self.tfidf, self.tagger = tfidf, tagger
        self._policy = load_policy(policy)
        # The same sentences are indexed once, however often they are passed.
        self._index = functools.lru_cache(4)(functools.partial(RANKERS[ranker], tfidf))

    def plan(self, request: Request, rng: np.random.Generator) -> list[Frame]:
        previous_fact, fact = self._index(tuple(request.knowledge)).select(
            ["", "", *request.history][-2:]
        )
        turns = [self.tagger.tag_turn(turn) for turn in request.history[-2:]]
        if isinstance(self._policy, ActPlanner):
            planned = self._policy.plan(turns)
            carriers = [n for n, act in enumerate(planned) if act in _CARRY_KNOWLEDGE]
            acts = [(act, n in carriers[-1:]) for n, act in enumerate(planned)]
        else:
            situation = Situation(
                previous_act=turns[-1][-1].act if turns and turns[-1] else None,
                knowledge="same" if fact == previous_fact else "different",
            )
            acts = find_rule(self._policy, situation).draw(rng)
        topic = request.topics.get(fact) if fact else None
        return [Frame(act, fact if grounded else None, topic) for act, grounded in acts]
