"""MD3 (Liu et al. 2021): finds the document that a user has in mind by asking about it."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from md3_jax.game import Guesser


def load(model: str | Path, catalogue: str | Path | None = None) -> "Guesser":
    """Opens a model folder or finished run, to play on `catalogue` (default: the model's own)."""
    # Imported here so that reading settings, as `djax --help` does, needs no JAX.
    from dialogue_core.caches import keep_compiled_programs
    from md3_jax.catalogue_file import read_texts
    from md3_jax.game import Guesser
    from md3_jax.storage import load_agent

    keep_compiled_programs()
    agent, parts = load_agent(model)
    if catalogue is None:
        return Guesser(agent, parts.everything())
    return Guesser(agent, read_texts(Path(catalogue), agent.schema.columns))
