"""Writes a model as a folder that needs neither the training data nor the network."""

from pathlib import Path

from dialogue_core import model_folder
from dialogue_core.errors import UserError
from dialogue_core.locations import location
from launch import checkpoints
from launch.export import hugging_face, stablehlo
from launch.flags import Export
from launch.md3.evaluate import open_agent
from launch.metrics_log import best_step, read_metrics
from launch.pdnrg.models import open_bot
from md3_jax import storage
from pdnrg_jax import bot as pdnrg


def export(flags: Export) -> None:
    out = location(flags.out)
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UserError(f"{out} already exists; choose a new or empty folder for --out")
    model = _best_checkpoint(flags.model) if flags.best else flags.model
    path, with_programs = location(model), flags.format == "stablehlo"
    if checkpoints.is_checkpoint(path):
        kind = pdnrg.KIND if path.parent.name == "gpt" else storage.KIND
    else:
        kind = model_folder.kind_of(path)
    if kind == pdnrg.KIND:
        bot = open_bot(model)
        hugging_face.save(bot, out, stablehlo.pdnrg_programs(bot) if with_programs else {})
    elif kind == storage.KIND:
        agent, parts = open_agent(model)
        storage.save_agent(
            out, agent, parts, **stablehlo.md3_programs(agent, parts) if with_programs else {}
        )
    else:
        raise UserError(f"{model} holds a {kind}, whose model folder already stands alone; copy it")
    print(out)


def _best_checkpoint(run: Path) -> Path:
    if (step := best_step(read_metrics(location(run)), "gpt")) is None:
        raise UserError(f"{run} is not a run of PD-NRG with a validation perplexity")
    return run / checkpoints.FOLDER / "gpt" / str(step)
