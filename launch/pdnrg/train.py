"""PD-NRG's training jobs: GPT and the act planner."""

import dataclasses
import math
from pathlib import Path

from data_builders.topical_chat import AnnotatedTopicalChat, read_conversations
from dialogue_core import model_folder
from launch import terminal
from launch.cluster import on_leader
from launch.data import open_data, open_tagger
from launch.dry_run import pretend_devices, print_dry_run
from launch.loop import Stage, train
from launch.pdnrg.models import BESIDE_CHECKPOINTS
from launch.run import Kind, open_run
from launch.settings import RECIPES, PdnrgTraining, PlannerTraining
from pdnrg_jax.annotation import fit_tfidf
from pdnrg_jax.bot import Bot
from pdnrg_jax.conversation import Conversation, examples_of, pick_examples
from pdnrg_jax.loss import rows_at_once
from pdnrg_jax.policy import Planner
from pdnrg_jax.rows import TrainingRows
from pdnrg_jax.seq2seq import ActPlanner
from pdnrg_jax.tagger import Tagger
from pdnrg_jax.training import FineTuning
from pdnrg_jax.variants import Variant

_EPOCHS = 3
_PLANNER_VALIDATION_TURNS = 2000


def train_pdnrg(job: PdnrgTraining) -> None:
    if job.dry_run:
        pretend_devices(job.mesh)
    defaults = RECIPES[job.recipe]
    batch_size, rate = (
        job.batch_size or defaults.batch_size,
        job.learning_rate or defaults.learning_rate,
    )
    microbatch = job.microbatch or rows_at_once()
    job = dataclasses.replace(job, batch_size=batch_size, learning_rate=rate, microbatch=microbatch)
    tuning = FineTuning(job.base, job.limits, Variant(job.variant, job.past_acts), job.remat)
    tagger = open_tagger(job.tagger)
    identity, conversations, validation = _read_data(job.data, tagger)
    recipe = tuning.recipe(job.recipe, examples_of(conversations))
    turns, rows = recipe.turns, TrainingRows(recipe, batch_size, job.seed)
    part = tuning.part(rows.lazily, pick_examples(validation, job.validation_turns), job.seed)
    if job.dry_run:
        print_dry_run(part, job)
        return
    with open_run(job.out, job.resolved(identity), Kind("sentences", "gpt")) as run:
        if run.is_finished:
            return
        terminal.say(
            f"gpt: {len(turns.sentences):,} sentences, {turns.trimmed:,} of them trimmed to "
            f"{job.limits.sentence} tokens; {rows.rows_per_step} rows a step"
        )
        bot = Bot(tuning.gpt, {}, tuning.prompter, Planner(fit_tfidf(conversations), tagger))
        beside = run.folder / BESIDE_CHECKPOINTS
        on_leader(lambda: None if model_folder.holds_model(beside) else bot.save(beside))
        steps = job.steps or math.ceil(_EPOCHS * rows.steps_per_epoch)
        params = train(
            run, Stage("gpt", rate, steps, job.minutes, defaults.warmup), part, job, job.seed
        )
        run.finish(dataclasses.replace(bot, params=params).save)


def train_planner(job: PlannerTraining) -> None:
    identity, conversations, validation = _read_data(job.data, open_tagger(job.tagger))
    examples = examples_of(conversations)
    planner = ActPlanner.for_data(examples, job.width)
    with open_run(job.out, job.resolved(identity), Kind("turns", "planner")) as run:
        if run.is_finished:
            return
        held_out = pick_examples(validation, _PLANNER_VALIDATION_TURNS)
        part = planner.part(examples, held_out, job.batch_size, job.seed)
        params = train(run, Stage("planner", job.learning_rate, job.steps), part, job, job.seed)
        run.finish(dataclasses.replace(planner, params=params).save)


def _read_data(source: Path, tagger: Tagger) -> tuple[str, list[Conversation], list[Conversation]]:
    """The data's identity, its training split, and its first validation split if it has one."""
    data = open_data(AnnotatedTopicalChat, source, tagger=tagger)
    held_out = [split for split in data.splits if split.startswith("valid")]
    validation = read_conversations(data, held_out[0]) if held_out else []
    return data.identity, read_conversations(data, "train"), validation
