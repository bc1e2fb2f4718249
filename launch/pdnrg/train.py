"""PD-NRG's training jobs: GPT and the act planner."""

import dataclasses
import math
from pathlib import Path

import jax

from data_builders.topical_chat import AnnotatedTopicalChat, read_conversations
from launch import terminal
from launch.data import open_data, open_tagger
from launch.loop import Stage, train
from launch.run import open_run
from launch.settings import RECIPES, PdnrgTraining, PlannerTraining
from pdnrg_jax.annotation import fit_tfidf
from pdnrg_jax.bot import Bot
from pdnrg_jax.conversation import Conversation, examples_of, pick_examples
from pdnrg_jax.policy import Planner
from pdnrg_jax.rows import TrainingRows
from pdnrg_jax.seq2seq import ActPlanner
from pdnrg_jax.tagger import Tagger
from pdnrg_jax.training import FineTuning
from pdnrg_jax.variants import Variant

_EPOCHS = 3
_PLANNER_VALIDATION_TURNS = 2000


def default_microbatch() -> int:
    """One row keeps a CPU busy, so more would only take memory."""
    return 1 if jax.default_backend() == "cpu" else 16


def train_pdnrg(job: PdnrgTraining) -> None:
    defaults = RECIPES[job.recipe]
    batch_size, rate = (
        job.batch_size or defaults.batch_size,
        job.learning_rate or defaults.learning_rate,
    )
    microbatch = job.microbatch or default_microbatch()
    job = dataclasses.replace(job, batch_size=batch_size, learning_rate=rate, microbatch=microbatch)
    tuning = FineTuning(job.base, job.limits, Variant(job.variant, job.past_acts))
    tagger = open_tagger(job.tagger)
    identity, conversations, validation = _read_data(job.data, tagger)
    recipe = tuning.recipe(job.recipe, examples_of(conversations))
    turns, rows = recipe.turns, TrainingRows(recipe, batch_size, job.seed)
    with open_run(job.out, job.resolved(identity), "sentences") as run:
        if run.model.exists():
            return
        terminal.say(
            f"gpt: {len(turns.sentences):,} sentences, {turns.trimmed:,} of them trimmed to "
            f"{job.limits.sentence} tokens"
        )
        steps = job.steps or math.ceil(_EPOCHS * rows.steps_per_epoch)
        stage = Stage("gpt", rate, steps, job.minutes, defaults.warmup)
        part = tuning.part(rows, pick_examples(validation, job.validation_turns), job.seed)
        params = train(run, stage, part, job, job.seed)
        planner = Planner(fit_tfidf(conversations), tagger)
        Bot(tuning.gpt, params, tuning.prompter, planner).save(run.model)


def train_planner(job: PlannerTraining) -> None:
    identity, conversations, validation = _read_data(job.data, open_tagger(job.tagger))
    examples = examples_of(conversations)
    planner = ActPlanner.for_data(examples, job.width)
    with open_run(job.out, job.resolved(identity), "turns") as run:
        if run.model.exists():
            return
        held_out = pick_examples(validation, _PLANNER_VALIDATION_TURNS)
        part = planner.part(examples, held_out, job.batch_size, job.seed)
        params = train(run, Stage("planner", job.learning_rate, job.steps), part, job, job.seed)
        dataclasses.replace(planner, params=params).save(run.model)


def _read_data(source: Path, tagger: Tagger) -> tuple[str, list[Conversation], list[Conversation]]:
    """The data's identity, its training split, and its first validation split if it has one."""
    data = open_data(AnnotatedTopicalChat, source, tagger=tagger)
    held_out = [split for split in data.splits if split.startswith("valid")]
    validation = read_conversations(data, held_out[0]) if held_out else []
    return data.identity, read_conversations(data, "train"), validation
