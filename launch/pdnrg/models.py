"""Opens PD-NRG from a model folder or a checkpoint."""

import dataclasses
from pathlib import Path

from jax.sharding import Mesh

from dialogue_core.errors import UserError
from dialogue_core.locations import location
from launch.checkpoints import FOLDER, is_checkpoint, read_weights
from launch.mesh import place, weight_shardings
from pdnrg_jax.bot import Bot
from pdnrg_jax.settings import DEFAULT_POLICY

BESIDE_CHECKPOINTS = f"{FOLDER}/model-without-weights"


def open_bot(model: Path, policy: str = DEFAULT_POLICY, ranker: str = "tfidf") -> Bot:
    """Its weights are on the host."""
    path = location(model)
    if not is_checkpoint(path):
        return Bot.load(path, policy, ranker)
    if path.parent.name != "gpt":
        raise UserError(f"{model} is not a checkpoint of `djax pdnrg train`")
    bot = Bot.load(path.parents[2] / BESIDE_CHECKPOINTS, policy, ranker)
    return dataclasses.replace(bot, params=read_weights(path))


def sharded(bot: Bot, mesh: Mesh) -> Bot:
    return dataclasses.replace(bot, params=place(bot.params, weight_shardings(mesh, bot.params)))
