"""Table 2's models, as settings of one model."""

import dataclasses
from collections.abc import Sequence

from dialogue_core.errors import UserError
from pdnrg_jax.conversation import Turn
from pdnrg_jax.plan import NO_ACT, Frame
from pdnrg_jax.settings import VariantName


@dataclasses.dataclass(frozen=True)
class Variant:
    name: VariantName = "flag"
    past_acts: bool = False
    """Each sentence of the context is preceded by its act."""

    def __post_init__(self) -> None:
        if self.past_acts and not self.has_acts:
            raise UserError(f"{self.name} uses no acts; --past-acts needs acts, flag or topic")

    @property
    def has_acts(self) -> bool:
        return self.name in ("acts", "flag", "topic")

    @property
    def has_flag(self) -> bool:
        """Whether each sentence has its own fact or none. Otherwise all share the turn's."""
        return self.name in ("flag", "topic")

    @property
    def has_topic(self) -> bool:
        return self.name == "topic"

    def adapt(self, plan: Sequence[Frame]) -> list[Frame]:
        """A plan as this model takes it. The turn's fact is the first in the plan."""
        if self.has_flag:
            return list(plan)
        fact = next((frame.knowledge for frame in plan if frame.knowledge), None)
        if self.name == "baseline-turn":
            return [Frame(NO_ACT, fact)]
        return [dataclasses.replace(frame, knowledge=fact) for frame in plan]

    def gold_plan(self, turn: Turn) -> list[Frame]:
        topic = " ".join(turn.topics) or None
        return self.adapt(
            [
                Frame(s.act, s.knowledge if self.has_flag else turn.knowledge, topic)
                for s in turn.sentences
            ]
        )

    def targets(self, turn: Turn) -> list[str]:
        """The text for each frame of the gold plan."""
        return [turn.text] if self.name == "baseline-turn" else [s.text for s in turn.sentences]
