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


def mesh_sizes(spec: str) -> dict[str, int]:
    sizes = dict.fromkeys(("data", "fsdp", "tensor"), 1)
    pairs = [pair.partition("=")[::2] for pair in spec.replace(" ", "").split(",")]
    is_valid = all(axis in sizes and size.isdecimal() and int(size) for axis, size in pairs)
    if not is_valid or len(dict(pairs)) < len(pairs):
        raise UserError(f"--mesh must look like data=4 or data=2,fsdp=2,tensor=2, not {spec!r}")
    return sizes | {axis: int(size) for axis, size in pairs}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Devices:
    mesh: str | None = None
    """Such as data=2,fsdp=2,tensor=2. Default: every device, on the data axis."""
    coordinator: str | None = None
    """For several hosts: HOST:PORT of the first, or tpu to ask the TPU VM. Default: from srun or
    TPU_WORKER_HOSTNAMES."""
    processes: int | None = None
    """With --coordinator, how many there are. 1 runs alone, whatever the environment says."""
    process_id: int | None = None
    """With --coordinator, this one's number, from 0."""

    def __post_init__(self) -> None:
        if self.mesh is not None:
            mesh_sizes(self.mesh)
        given = self.coordinator, self.processes, self.process_id
        is_explicit = self.coordinator != "tpu" and self.processes != 1 and given != (None,) * 3
        if is_explicit and (None in given or ":" not in str(self.coordinator)):
            raise UserError("give --coordinator HOST:PORT, --processes and --process-id together")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Hardware(Devices):
    """How a job runs. These may change when it resumes, as they don't change its result."""

    microbatch: int | None = None
    """Rows that a device takes at once; gradients accumulate over the rest. Lower it to save
    memory. Default: for GPT 1 on a CPU and 16 elsewhere; otherwise all."""
    checkpoint_minutes: float = 5
    """Time between checkpoints."""
    keep_checkpoints: int = 2
    """The latest that are kept. So is the one with the best validation perplexity."""
    validate_every: int | None = None
    """Steps between validations, each with a checkpoint. Default: at the start and the end."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive(self, "microbatch", "keep_checkpoints", "validate_every")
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
        if self.seed >= 2**32:
            raise UserError(f"seed must be below 2**32, not {self.seed}")

    def resolved(self, data_identity: str) -> dict[str, Any]:
        """All that shapes the result."""
        free = {field.name for field in dataclasses.fields(Hardware)}
        free |= {"out", "remat", "dry_run", "tagger"}  # the data names its tagger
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
    remat: bool | None = None
    """Recompute each block in the backward pass, to save memory. Default: beyond 12 layers."""
    dry_run: bool = False
    """Compile a step, print each device's memory and the collectives, and write nothing."""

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
class Scoring(Devices):
    models: Positional[list[Path]]
    """Finished runs, model folders, or checkpoints such as RUN/checkpoints/gpt/500."""
    json: bool = False
    """Print a line of JSON for each model."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.models:
            raise UserError("name a model: a finished run or a model folder")
