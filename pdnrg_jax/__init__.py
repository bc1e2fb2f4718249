"""PD-NRG (Hedayatnia et al. 2020): plans each sentence of a reply, and GPT realises the plan."""

from pathlib import Path
from typing import TYPE_CHECKING

from pdnrg_jax.plan import ACTS, Frame, Reply, Request, Sentence

if TYPE_CHECKING:
    from pdnrg_jax.bot import Bot

__all__ = ["ACTS", "Frame", "Reply", "Request", "Sentence", "load"]


def load(model: str | Path) -> "Bot":
    """Opens a model folder or a finished run."""
    # Imported here so that reading settings, as `djax --help` does, needs no JAX.
    from pdnrg_jax.bot import Bot

    return Bot.load(model)
