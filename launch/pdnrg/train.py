"""PD-NRG's training job."""

import dataclasses
import math

import jax

from data_builders.acts import default_tagger
from data_builders.topical_chat import AnnotatedTopicalChat, read_conversations
from launch import terminal
from launch.data import open_data
from launch.loop import Stage, train
from launch.run import open_run
from launch.settings import PdnrgTraining
from pdnrg_jax.annotation import fit_tfidf
from pdnrg_jax.bot import Bot
from pdnrg_jax.conversation import examples_of, pick_examples
from pdnrg_jax.policy import Planner
from pdnrg_jax.rows import TrainingRows
from pdnrg_jax.training import FineTuning

_EPOCHS = 3


def default_microbatch() -> int:
    """One row keeps a CPU busy, so more would only take memory."""
    return 1 if jax.default_backend() == "cpu" else 16


def train_pdnrg(job: PdnrgTraining) -> None:
    job = dataclasses.replace(job, microbatch=job.microbatch or default_microbatch())
    tuning = FineTuning(job.base, job.limits)
    data = open_data(AnnotatedTopicalChat, job.data)
    conversations = read_conversations(data, "train")
    held_out = [split for split in data.splits if split.startswith("valid")]
    validation = read_conversations(data, held_out[0]) if held_out else []
    turns = tuning.tokenize(examples_of(conversations))
    rows = TrainingRows(turns, job.batch_size, job.distractors, job.seed)
    with open_run(job.out, job.resolved(data.identity), "sentences") as run:
        if run.model.exists():
            return
        terminal.say(
            f"gpt: {len(turns.sentences):,} sentences, {turns.trimmed:,} of them trimmed to "
            f"{job.limits.sentence} tokens"
        )
        steps = job.steps or math.ceil(_EPOCHS * rows.steps_per_epoch)
        stage = Stage("gpt", job.learning_rate, steps, job.minutes, warmup=0)
        part = tuning.part(rows, pick_examples(validation, job.validation_turns), job.seed)
        params = train(run, stage, part, job, job.seed)
        planner = Planner(fit_tfidf(conversations), default_tagger())
        Bot(tuning.gpt, params, tuning.vocabulary, job.limits, planner).save(run.model)
