"""The flags of the commands that don't train."""

import dataclasses
from pathlib import Path
from typing import Literal

from tyro.conf import OmitArgPrefixes, Positional

from dialogue_core.errors import UserError
from dialogue_core.settings import check_positive
from pdnrg_jax.settings import Sampling


@dataclasses.dataclass(frozen=True, kw_only=True)
class Demo:
    """Train both models on the bundled synthetic sample, and show them at work."""

    out: Path = Path("runs/demo")
    """Where the two runs go."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class DataBuild:
    """Build a TFDS data set. Training does this by itself."""

    corpus: Positional[Literal["topical-chat", "guess-movie"]]
    data: Path
    """A Topical-Chat folder, or a catalogue file."""
    out: Path
    """The TFDS data directory."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Decoding:
    sampling: OmitArgPrefixes[Sampling] = dataclasses.field(default_factory=Sampling)
    seed: int = 0
    batch_size: int = 16
    """Turns that are decoded at once."""

    def __post_init__(self) -> None:
        check_positive(self, "batch_size")
        check_positive(self, "seed", least=0)


@dataclasses.dataclass(frozen=True, kw_only=True)
class PdnrgEval(Decoding):
    """Score replies against people's."""

    models: Positional[list[Path]]
    """Finished runs or model folders."""
    data: Path
    """A Topical-Chat folder, or a folder from `djax data build`."""
    split: str
    """Such as test_freq."""
    plan: Literal["gold", "kd-da-p"] = "gold"
    """The true turn's plan, or the policy's."""
    limit: int | None = None
    """Score a fixed random sample of this many turns. Default: all."""
    json: bool = False
    """Print a line of JSON for each model."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive(self, "limit")
        _check_models(self.models)


@dataclasses.dataclass(frozen=True, kw_only=True)
class PdnrgGenerate(Decoding):
    """Reply to each history in a file."""

    model: Positional[Path]
    """A finished run or a model folder."""
    input: Path
    """JSON Lines with "history", and "knowledge" or "plan"."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Md3Eval:
    """Score simulated games on documents that training never saw."""

    models: Positional[list[Path]]
    """Finished runs or model folders."""
    data: Path | None = None
    """A catalogue; the documents that the model trained on are left out. Default: the test part
    of the model's own."""
    candidates: tuple[int | Literal["all"], ...] = (32,)
    """Documents in a game."""
    user: Literal["paper"] = "paper"
    policy: Literal["dapo", "rand", "rand-no-repeat"] = "dapo"
    episodes: int = 5000
    """Games for each number of candidates."""
    seed: int = 0
    json: bool = False
    """Print a line of JSON for each model."""

    def __post_init__(self) -> None:
        check_positive(self, "episodes")
        check_positive(self, "seed", least=0)
        _check_models(self.models)
        if not self.candidates or any(n != "all" and n < 1 for n in self.candidates):
            raise UserError("--candidates takes numbers above 0, or all")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Md3Play:
    """Think of a document, and answer the agent's questions."""

    model: Positional[Path]
    """A finished run or a model folder."""
    data: Path | None = None
    """A catalogue; names and texts are enough. Default: the model's own."""


def _check_models(models: list[Path]) -> None:
    if not models:
        raise UserError("name a model: a finished run or a model folder")
