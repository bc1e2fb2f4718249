"""MD3's settings."""

import dataclasses

from dialogue_core.settings import check_fractions, check_positive


@dataclasses.dataclass(frozen=True)
class Sizes:
    """Sizes of the document encoder and the NLU."""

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

    def __post_init__(self) -> None:
        check_positive(self, "hidden", "document_tokens", "sentences", "utterance_tokens")
        check_fractions(self, "dropout")


@dataclasses.dataclass(frozen=True)
class Rules:
    """The game and its reward."""

    max_turns: int = 5
    """Turns in a game, the guess included."""
    threshold: float = 0.5
    """K: the agent guesses once a document's belief is above this."""
    forget: float = 0.1
    """The chance that the simulated user doesn't know a value."""
    rewarded_ranks: int = 5
    """R: a target ranked below this earns -1."""
    question_cost: float = 0.1
    """The cost of each question but the last."""
    discount: float = 0.9
    """REINFORCE's discount."""

    def __post_init__(self) -> None:
        check_positive(self, "rewarded_ranks", "threshold", "discount")
        check_positive(self, "max_turns", least=2)
        check_fractions(self, "forget")
