"""The settings of training jobs. Each field is a flag of the command line."""

import dataclasses
from pathlib import Path
from typing import Any, Literal, NamedTuple

from tyro.conf import Positional

from dialogue_core.errors import UserError
from dialogue_core.settings import check_positive
from md3_jax.settings import Columns
from pdnrg_jax.settings import Limits, VariantName


class RecipeDefaults(NamedTuple):
    batch_size: int
    learning_rate: float
    warmup: float


RECIPES = {"paper": RecipeDefaults(16, 6.25e-5, 0), "fast": RecipeDefaults(24, 1.5e-4, 0.05)}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Hardware:
    """How a job runs. These may change when it resumes, as they don't change its result."""

    mesh: str | None = None
    """The devices to use, such as data=4. Default: all."""
    microbatch: int | None = None
    """Rows that a device takes at once; gradients accumulate over the rest. Lower it to save
    memory. Default: for GPT 1 on a CPU and 16 elsewhere; otherwise all."""
    checkpoint_minutes: float = 5
    """Time between checkpoints."""

    def __post_init__(self) -> None:
        check_positive(self, "microbatch")
        check_positive(self, "checkpoint_minutes", least=0)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Training(Hardware):
    data: Path
    """The source, or a folder from `djax data build`."""
    out: Path
    """The run's folder. The same command again resumes it."""
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive(self, "seed", least=0)

    def resolved(self, data_identity: str) -> dict[str, Any]:
        """All that shapes the result."""
        free = {field.name for field in dataclasses.fields(Hardware)} | {
            "out",
            "tagger",
        }  # the data names its tagger
        settings = {k: v for k, v in dataclasses.asdict(self).items() if k not in free}
        settings = {k: str(v) if isinstance(v, Path) else v for k, v in settings.items()}
        return settings | {"data": data_identity}


@dataclasses.dataclass(frozen=True, kw_only=True)
class PdnrgLayout:
    """What decides how conversations become rows of tokens."""

    base: str = "openai-community/openai-gpt"
    """A GPT-1 or GPT-2 model: a hub name or a folder."""
    recipe: Literal["paper", "fast"] = "fast"
    """paper is appendix A.1. fast shares context between turns and has no distractors."""
    variant: VariantName = "flag"
    """The model of Table 2."""
    past_acts: bool = False
    """Show the model the acts of the sentences before."""
    limits: Limits = dataclasses.field(default_factory=Limits)
    tagger: Path | None = None
    """A folder from `djax pdnrg train-tagger`, to annotate acts with. Default: the bundled one."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class PdnrgTraining(PdnrgLayout, Training):
    """Fine-tune GPT to realise action plans."""

    steps: int | None = None
    """Default: three epochs."""
    minutes: float | None = None
    """Take as many steps as fit this time. Set-up and validation come on top."""
    batch_size: int | None = None
    """Sentences per step, rounded to whole rows. Default: the recipe's."""
    learning_rate: float | None = None
    """Default: the recipe's."""
    validation_turns: int = 64
    """Turns of the first valid* split that are scored before and after training."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive(self, "steps", "minutes", "batch_size", "learning_rate")
        check_positive(self, "validation_turns", least=0)
        if self.steps is not None and self.minutes is not None:
            raise UserError("give --steps or --minutes, not both")


@dataclasses.dataclass(frozen=True, kw_only=True)
class PlannerTraining(Training):
    """Train the seq2seq act planner."""

    steps: int = 1500
    batch_size: int = 64
    """Turns per step."""
    learning_rate: float = 2e-3
    width: int = 128
    """Of the embeddings and the decoder; the encoder has half of it in each direction."""
    tagger: Path | None = None
    """A folder from `djax pdnrg train-tagger`, to annotate acts with. Default: the bundled one."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive(self, "steps", "batch_size", "learning_rate", "width")
        if self.width % 2:
            raise UserError(f"width must be even, not {self.width}")


@dataclasses.dataclass(frozen=True, kw_only=True)
class CatalogueColumns:
    name_column: str | None = None
    """Default: name or title."""
    text_column: str | None = None
    """Default: text, doc, description, summary or the like."""
    attributes: tuple[str, ...] = ()
    """The columns to ask about. Default: all others but addresses and identifiers."""

    @property
    def columns(self) -> Columns:
        return Columns(self.name_column, self.text_column, self.attributes)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Scoring:
    models: Positional[list[Path]]
    """Finished runs or model folders."""
    mesh: str | None = None
    """The devices to use, as for training. Default: all."""
    json: bool = False
    """Print a line of JSON for each model."""

    def __post_init__(self) -> None:
        if not self.models:
            raise UserError("name a model: a finished run or a model folder")
