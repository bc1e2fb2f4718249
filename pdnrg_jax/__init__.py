"""PD-NRG (Hedayatnia et al. 2020): plans each sentence of a reply, and GPT realises the plan."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING

from pdnrg_jax.plan import ACTS, Frame, Reply, Request, Sentence
from pdnrg_jax.settings import DEFAULT_POLICY, Sampling

if TYPE_CHECKING:
    from pdnrg_jax.bot import Bot

__all__ = ["ACTS", "Frame", "Reply", "Request", "Sampling", "Sentence", "load"]


def load(model: str | Path, policy: str | Path = DEFAULT_POLICY, ranker: str = "tfidf") -> "Bot":
    """Opens a model folder or a finished run.

    `policy` is a bundled policy's name, a file of rules or a trained planner.
    `ranker` is tfidf or bm25.
    """
    # Imported here so that reading settings, as `djax --help` does, needs no JAX.
    import jax

    from dialogue_core.caches import keep_compiled_programs
    from pdnrg_jax.bot import Bot

    keep_compiled_programs()
    bot = Bot.load(model, policy, ranker)
    return dataclasses.replace(bot, params=jax.device_put(bot.params))
