"""The flags of MD3's commands."""

import dataclasses
from pathlib import Path
from typing import Literal

from tyro.conf import Positional

from dialogue_core.errors import UserError
from dialogue_core.settings import check_positive
from launch.settings import CatalogueColumns, Scoring, Training
from md3_jax.settings import DEFAULT_READER, REWARDS, NluName, Phrasings, PolicyName, Reward, Sizes

# Runs that differ only in these can share their understanding.
POLICY_SETTINGS = (
    *("seed", "policy_steps", "policy_learning_rate", "policy_on_test", "joint"),
    *("rewarded_ranks", "question_cost", "discount", "threshold", "attribute_belief"),
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class CatalogueTraining(CatalogueColumns, Training):
    kinds: tuple[str, ...] = ()
    """ATTRIBUTE=KIND, with person, year, number or other. Default: inferred from the values."""
    questions: Path | None = None
    """A YAML or JSON file with a question for any attribute. Default: made from its name."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Md3Training(CatalogueTraining):
    """Train an agent: its understanding, and then its policy."""

    agent: Literal["grounded", "paper"] = "grounded"
    pretrained: Path | None = None
    """A finished run on the same data. Its understanding is kept, and only a policy is trained."""
    pretraining_seed: int = 0
    """For the stages before the policy. --seed is the policy's."""
    policy_steps: int | None = None
    """Each plays 256 episodes. Default: 400, or 200 for the paper agent."""
    policy_learning_rate: float = 1e-3
    policy_on_test: bool = False
    """The paper's protocol: train the policy on the test part. Its scores then say so."""
    rewarded_ranks: int | None = None
    """R: a target ranked below this earns -1. Default: 1, or 5 for the paper agent."""
    question_cost: float | None = None
    """A right guess earns 2. Default: 0.03, or 0.1 for the paper agent."""
    discount: float | None = None
    """Default: 1, or 0.9 for the paper agent."""
    threshold: float = 0.5
    """K: DaPO guesses once a document's belief is above this."""
    tagger_steps: int | None = None
    """Grounded agent. Default: 5 epochs, but from 300 to 1,500 steps."""
    embeddings: str = "sentence-transformers/all-MiniLM-L6-v2"
    """Paper agent, as are the flags below: a BERT-like model, or a GloVe text file."""
    encoder_steps: int = 800
    nlu_steps: int = 500
    pretraining_rows: int = 1
    """Rows per step of the encoder (32 pairs each) and the NLU (128 answers each). Devices share
    a step by rows, so give at least one for each."""
    encoder_learning_rate: float = 2e-3
    nlu_learning_rate: float = 1e-3
    joint: bool = False
    """Let REINFORCE train the NLU too, through the tracker."""
    attribute_belief: bool = True
    """Without it, this is Table 2's "w/o AB"."""
    sizes: Sizes = dataclasses.field(default_factory=Sizes)

    def __post_init__(self) -> None:
        super().__post_init__()
        for stage in ("encoder", "nlu", "policy"):
            check_positive(self, f"{stage}_steps", f"{stage}_learning_rate")
        check_positive(self, "pretraining_rows", "tagger_steps", "rewarded_ranks", "discount")
        check_positive(self, "question_cost", "threshold", "pretraining_seed", least=0)
        if self.agent != "paper" and (
            self.joint or not self.attribute_belief or self.sizes != Sizes()
        ):
            raise UserError("--joint, --no-attribute-belief and --sizes.* need --agent paper")

    @property
    def reward(self) -> Reward:
        given = {
            name: getattr(self, name) for name in ("rewarded_ranks", "question_cost", "discount")
        }
        return dataclasses.replace(
            REWARDS[self.agent], **{k: v for k, v in given.items() if v is not None}
        )


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReaderTraining(CatalogueTraining):
    """Fine-tune the MRC baseline's reader."""

    base: str = DEFAULT_READER
    steps: int = 2000
    batch_size: int = 16
    learning_rate: float = 3e-5

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive(self, "steps", "batch_size", "learning_rate")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Games:
    episodes: int = 5000
    """Games for each number of candidates."""
    order: tuple[str, ...] = ()
    """The Fixed policy's questions. Default: the most telling first, by the training part."""
    reader: str = DEFAULT_READER
    """For MRC: a DistilBERT for extractive questions, or a run of `djax md3 train-reader`."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Md3Eval(Games, Scoring):
    """Score simulated games on documents that training never saw."""

    data: Path | None = None
    """A catalogue; the documents that the model trained on are left out. Default: the test part
    of the model's own."""
    candidates: tuple[int | Literal["all"], ...] = (32,)
    """Documents in a game."""
    user: Literal["paper", "hazy"] = "paper"
    phrasings: Phrasings | None = None
    """How the user words its answers. Default: test, or train for the paper agent."""
    turns: int | None = None
    """In a game, the guess included. Default: 5 with the paper's user, and 8 with the hazy one."""
    nlu: NluName = "own"
    policy: PolicyName = "learned"
    threshold: float | None = None
    """K, for all policies but the grounded agent's. Default: the model's."""
    baseline: bool = False
    """Let the BM25 agent play the same games."""
    transcripts: int = 0
    """Games to show, turn by turn."""
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive(self, "episodes")
        check_positive(self, "turns", least=2)
        check_positive(self, "seed", "transcripts", "threshold", least=0)
        if not self.candidates or any(n != "all" and n < 1 for n in self.candidates):
            raise UserError("--candidates takes numbers above 0, or all")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Md3Table(Games, Md3Training):
    """Train the paper agent and its ablations as needed, and print one of the paper's tables."""

    table: Positional[Literal["2", "3", "4", "figure-3", "figure-4"]]
    agent: Literal["paper"] = "paper"
    json: bool = False


@dataclasses.dataclass(frozen=True, kw_only=True)
class Md3Play:
    """Think of a document, and answer the agent's questions."""

    model: Positional[Path]
    """A finished run or a model folder."""
    data: Path | None = None
    """A catalogue; names and texts are enough. Default: the model's own."""
