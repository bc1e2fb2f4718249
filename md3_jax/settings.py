"""MD3's settings."""

import dataclasses
from typing import Literal

from dialogue_core.settings import check_fractions, check_positive

Kind = Literal["person", "year", "number", "other"]
Phrasings = Literal["train", "validation", "test"]
PolicyName = Literal["learned", "rand", "fixed", "no-uncertainty", "human"]
NluName = Literal["own", "mrc", "human", "bm25"]
DEFAULT_READER = "distilbert/distilbert-base-cased-distilled-squad"


@dataclasses.dataclass(frozen=True)
class Sizes:
    """The paper agent's document encoder and NLU."""

    hidden: int = 200
    """GRU width per direction. Q is four times as wide per attribute."""
    dropout: float = 0.2
    """Dropout on word embeddings."""
    document_tokens: int = 512
    """Tokens that are read of a document."""
    sentences: int = 5
    """Sentences per document; later ones join the last."""
    utterance_tokens: int = 96
    """Tokens that are read of a question with its answer."""
    encoder: Literal["aahan", "han"] = "aahan"
    """han has one attention for all attributes (Table 3)."""

    def __post_init__(self) -> None:
        check_positive(self, "hidden", "document_tokens", "sentences", "utterance_tokens")
        check_fractions(self, "dropout")


@dataclasses.dataclass(frozen=True)
class Columns:
    """Where a catalogue has what. Those that are not given are found by their headers."""

    name: str | None = None
    text: str | None = None
    attributes: tuple[str, ...] = ()


@dataclasses.dataclass(frozen=True)
class Reward:
    """The defaults are the paper's, as its authors' code gives them."""

    rewarded_ranks: int = 5
    """R: the first rank earns 2, later ones less in even steps, and those below R earn -1."""
    question_cost: float = 0.1
    discount: float = 0.9
    last_question_free: bool = True


# With R = 5 a coin flip earns nearly as much as one more question, so no policy learns to wait.
REWARDS = {"paper": Reward(), "grounded": Reward(1, 0.03, 1.0, False)}


@dataclasses.dataclass(frozen=True)
class Habits:
    """How a simulated user answers. All but `turns` are chances."""

    turns: int
    """In a game, the guess included."""
    forget: float
    wrong: float = 0
    """It gives another document's value."""
    surname: float = 0
    typo: float = 0
    roughly: float = 0
    """It gives a year's decade, or rounds a number."""
    year_off: float = 0


USERS = {"paper": Habits(5, 0.1), "hazy": Habits(8, 0.4, 0.05, 0.4, 0.2, 0.5, 0.25)}
