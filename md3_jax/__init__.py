"""MD3 (Liu et al. 2021): finds the document that a user has in mind by asking about it."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from md3_jax.game import Guesser


def load(model: str | Path, catalogue: str | Path | None = None) -> "Guesser":
    """Opens a model folder or finished run, to play on `catalogue` (default: the model's own)."""
    # Imported here so that reading settings, as `djax --help` does, needs no JAX.
    from md3_jax.agent import Agent
    from md3_jax.catalogue import read_catalogue
    from md3_jax.game import Guesser

    agent, parts = Agent.load(model)
    return Guesser(agent, read_catalogue(Path(catalogue)) if catalogue else parts.everything())
