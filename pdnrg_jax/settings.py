"""PD-NRG's settings."""

import dataclasses
from typing import Literal

from dialogue_core.errors import UserError
from dialogue_core.settings import check_positive

DEFAULT_POLICY = "kd-da-p"
VariantName = Literal["baseline-turn", "baseline-sent", "acts", "flag", "topic"]


@dataclasses.dataclass(frozen=True)
class Limits:
    """Lengths, in tokens."""

    history: int = 128
    """Kept of the earlier turns, and again of the turn's own earlier sentences."""
    knowledge: int = 32
    """Kept of a frame's fact."""
    topic: int = 8
    """Kept of a frame's topic."""
    sentence: int = 64
    """Of a sentence that is trained on, scored or generated."""

    def __post_init__(self) -> None:
        check_positive(self, "history", "knowledge", "topic", "sentence")

    @property
    def prompt(self) -> int:
        """The longest prompt: context, the frame, and the token that starts the sentence."""
        return 2 * self.history + self.knowledge + self.topic + 3

    @property
    def sequence(self) -> int:
        """The longest prompt with the longest sentence and its end."""
        return self.prompt + self.sentence + 1


@dataclasses.dataclass(frozen=True)
class Sampling:
    """How tokens are drawn."""

    samples: int = 8
    """Samples of each sentence, of which one that follows the plan is kept. 1 is plain top-p."""
    top_p: float = 0.9
    """Draw from the likeliest tokens that together hold this much probability."""
    temperature: float = 0.7
    """0 is greedy decoding."""

    def __post_init__(self) -> None:
        check_positive(self, "samples")
        check_positive(self, "temperature", least=0)
        if not 0 < self.top_p <= 1:
            raise UserError(f"top_p must be above 0 and at most 1, not {self.top_p}")
