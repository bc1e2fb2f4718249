"""The flags of the commands that make no run."""

import dataclasses
from pathlib import Path
from typing import Literal

from tyro.conf import OmitArgPrefixes, Positional

from dialogue_core.settings import check_positive
from launch.settings import CatalogueColumns, Devices, PdnrgLayout, Scoring
from pdnrg_jax.settings import DEFAULT_POLICY, Sampling


@dataclasses.dataclass(frozen=True, kw_only=True)
class Demo:
    """Train both models on the bundled synthetic sample, and show them at work."""

    out: Path = Path("runs/demo")
    """Where the two runs go."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class DataBuild(CatalogueColumns):
    """Build a TFDS data set. Training does this by itself."""

    corpus: Positional[Literal["topical-chat", "guess-movie"]]
    data: Path
    """Conversations or a catalogue, as for training."""
    out: Path
    """The TFDS data directory."""
    tagger: Path | None = None
    """A folder from `djax pdnrg train-tagger`, to annotate acts with. Default: the bundled one."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Fetch:
    """Download models and corpora ahead, for nodes without a network."""

    models: tuple[str, ...] = ()
    """Hub names. With no flags: the default GPT, embeddings and reader."""
    data: tuple[str, ...] = ()
    """Names of public corpora."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Export:
    """Write a model as a folder that stands alone."""

    model: Positional[Path]
    """A finished run, a model folder, or a checkpoint."""
    out: Path
    """A new folder."""
    format: Literal["hf", "stablehlo"] = "hf"
    """stablehlo adds programs that run without this package."""
    best: bool = False
    """Take the run's checkpoint with the best validation perplexity."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Report:
    """Write one HTML page about runs or a sweep."""

    runs: Positional[list[Path]]
    """Runs, or the folders of sweeps."""
    out: Path


@dataclasses.dataclass(frozen=True, kw_only=True)
class TaggerTraining:
    """Train a dialogue act tagger."""

    data: tuple[Path, ...]
    """Any of: sample, swda, mrda, a folder with swda_data or mrda_data, a TSV of act and text."""
    out: Path
    """A new folder."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class PdnrgExample(PdnrgLayout):
    """Print a training example, token by token."""

    data: Path
    """As for training."""
    number: int = 0
    """Which example of the first epoch."""

    def __post_init__(self) -> None:
        check_positive(self, "number", least=0)


@dataclasses.dataclass(frozen=True, kw_only=True)
class AbPage:
    """Write a blind A/B page for two systems' replies."""

    first: Positional[Path]
    """Generations that `djax pdnrg eval` saved."""
    second: Positional[Path | None] = None
    """Another system's, for the same turns. Default: people's replies."""
    out: Path
    """The page. Its key is written beside it; don't send that to raters."""
    items: int = 200
    """Turns to rate, at most."""

    def __post_init__(self) -> None:
        check_positive(self, "items")


@dataclasses.dataclass(frozen=True, kw_only=True)
class AbScore:
    """Turn raters' files into wins, ties and losses."""

    key: Positional[Path]
    ratings: Positional[list[Path]]
    """One file from each rater."""
    json: bool = False


@dataclasses.dataclass(frozen=True, kw_only=True)
class Drawing:
    sampling: OmitArgPrefixes[Sampling] = dataclasses.field(default_factory=Sampling)
    ranker: Literal["tfidf", "bm25"] = "tfidf"
    """How a policy selects knowledge."""
    seed: int = 0

    def __post_init__(self) -> None:
        check_positive(self, "seed", least=0)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Decoding(Drawing):
    batch_size: int | None = None
    """Turns that are decoded at once. Default: by the device and the samples."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive(self, "batch_size")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Replying(Drawing):
    model: Positional[Path]
    """A finished run or a model folder."""
    policy: str = DEFAULT_POLICY
    """kd-da-p, simple, propq, allq, a file of
    rules, or a trained planner."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class PdnrgEval(Decoding, Scoring):
    """Score replies against people's."""

    data: Path
    """As for training."""
    split: str
    """Such as test_freq."""
    plan: str = "gold"
    """gold for the true turn's plan, or a policy: kd-da-p, simple, propq, allq, a file of
    rules, or a trained planner."""
    limit: int | None = None
    """Score a fixed random sample of this many turns. Default: all."""
    out: Path | None = None
    """The folder for the generations. Default: MODEL/evaluations."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive(self, "limit")
        Scoring.__post_init__(self)


@dataclasses.dataclass(frozen=True, kw_only=True)
class PdnrgGenerate(Replying, Decoding, Devices):
    """Reply to each history in a file."""

    input: Path
    """JSON Lines with "history", and "knowledge" or "plan"."""

    def __post_init__(self) -> None:
        super().__post_init__()
        Devices.__post_init__(self)


@dataclasses.dataclass(frozen=True, kw_only=True)
class PdnrgChat(Replying):
    """Talk with a model, and see each sentence's act and fact."""

    knowledge: Path | None = None
    """A text file. Each sentence of each line is a fact."""
