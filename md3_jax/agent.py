"""What the two agents have in common. An agent reads texts, and nothing else."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self

import jax

from dialogue_core.trainable import Params
from md3_jax.policy import Policy
from md3_jax.schema import Schema
from md3_jax.settings import Phrasings
from md3_jax.tracker import Nlu
from md3_jax.user import Exchange


class Reading(Protocol):
    """What an agent has made of a catalogue."""

    trimmed: int
    """Texts that were too long to be read whole."""

    def understand(self, exchanges: Sequence[Exchange]) -> Nlu: ...

    def understand_last(self, exchanges: Sequence[Exchange]) -> Nlu:
        """The last exchange of a game, as utterance 0. The shapes are always the same."""
        ...

    def matched_words(self, exchanges: Sequence[Exchange], document: int) -> list[str]: ...

    def policy(self, agent: Any) -> Policy:
        """The policy of `agent`, whose understanding is the one that made this reading."""
        ...


@dataclasses.dataclass(frozen=True, kw_only=True)
class Agent:
    name: ClassVar[str]
    turns: ClassVar[int]
    """In a game with a person, the guess included."""
    phrasings: ClassVar[Phrasings]
    """Those that it is scored on."""
    takes_unasked_facts: ClassVar[bool] = False

    schema: Schema
    params: dict[str, Params]
    """By stage, as each is trained."""
    threshold: float = 0.5
    """K, for the policies that don't learn when to guess."""
    policy_saw_test: bool = False

    @property
    def ablation(self) -> str | None:
        return None

    def with_params(self, **parts: Params) -> Self:
        return dataclasses.replace(self, params=self.params | jax.device_put(parts))

    def read(self, texts: Sequence[str]) -> Reading:
        raise NotImplementedError

    def stored(self) -> tuple[dict[str, Any], dict[str, Callable[[Path], None]]]:
        """The settings of this kind of agent, and a writer for each of its files."""
        raise NotImplementedError

    @classmethod
    def restore(cls, folder: Path, settings: dict[str, Any], **common: Any) -> Self:
        raise NotImplementedError
