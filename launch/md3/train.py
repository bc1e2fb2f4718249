"""MD3's training job: an agent's understanding first, and then its policy."""

import dataclasses
import operator
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from data_builders.guess_movie import GuessMovie, read_parts
from dialogue_core.errors import UserError
from dialogue_core.files import expect, located, read_yaml
from dialogue_core.trainable import Params, Trainable
from launch import terminal
from launch.data import open_data
from launch.loop import Stage, train
from launch.md3.settings import Md3Training, ReaderTraining
from launch.run import Kind, Run, open_run
from md3_jax.agent import Agent, Reading
from md3_jax.baselines.mrc import Reader, reader_part
from md3_jax.catalogue import Document, Parts
from md3_jax.dialogues import Dialogue
from md3_jax.grounded import train_policy as grounded_policy
from md3_jax.grounded.agent import GroundedAgent
from md3_jax.grounded.train_noise import noise_part
from md3_jax.grounded.train_tagger import DOCUMENTS_PER_STEP, make_lexicon, tagger_part
from md3_jax.paper import train_policy as paper_policy
from md3_jax.paper.agent import PaperAgent
from md3_jax.paper.train_encoder import encoder_part
from md3_jax.paper.train_nlu import nlu_part
from md3_jax.paper.vocabulary import load_embeddings
from md3_jax.schema import Schema, infer_schema
from md3_jax.storage import load_agent, save_agent

_TAGGER_EPOCHS = 5
_TAGGER_STEPS = 300, 1500  # at least, at most
_GROUNDED_WORLD = 2500  # documents, at most, that calibration and REINFORCE play with


_RUN = Kind("episodes", "policy", "policy_steps")


def train_md3(job: Md3Training) -> None:
    data = Data(job)
    with open_run(job.out, data.resolved(job), _RUN) as run:
        if not run.is_finished:
            agent = _understanding(run, job, data)
            part = _policy_part(job, agent, data.parts)
            _finish(run, agent, train(run, _policy_stage(job), part, job, job.seed), data.parts)


def pretrain_md3(job: Md3Training) -> None:
    """A model without a policy, for other runs to start from. They all may ask for it at once."""
    data = Data(job)
    with open_run(job.out, data.resolved(job), _RUN, wait=True) as run:
        if not run.is_finished:
            agent = _understanding(run, job, data)
            run.finish(lambda folder: save_agent(folder, agent, data.parts))


def train_together(jobs: Sequence[Md3Training], out: Path) -> None:
    """Trains the policies of runs that differ in seed or learning rate alone, in one program.

    `out` holds their common checkpoints. Each then gets its own run folder.
    """
    job, data, seeds = jobs[0], Data(jobs[0]), [job.seed for job in jobs]
    rates = np.array([job.policy_learning_rate for job in jobs])
    stage = dataclasses.replace(_policy_stage(job), learning_rate=rates)
    settings = data.resolved(job) | {"seed": seeds, "policy_learning_rate": rates.tolist()}
    with open_run(out, settings, _RUN) as group:
        agent = _understanding(group, job, data)
        policies = train(group, stage, _policy_part(job, agent, data.parts), job, seeds)
    for n, member in enumerate(jobs):
        with open_run(member.out, data.resolved(member), _RUN) as run:
            if not run.is_finished:
                run.record_steps(stage.name, stage.steps)
                own = [
                    {k: v[n] if isinstance(v, list) else v for k, v in line.items()}
                    for line in group.metrics.lines
                ]
                run.metrics.adopt(own)
                _finish(run, agent, jax.tree.map(operator.itemgetter(n), policies), data.parts)


class Data:
    def __init__(self, job: Md3Training | ReaderTraining):
        data = open_data(GuessMovie, job.data, columns=job.columns)
        self.identity = data.identity
        self.parts, self.dialogues = read_parts(data)
        self.schema = infer_schema(self.parts.train, job.columns).with_kinds(job.kinds)
        if job.questions:
            questions = read_yaml(job.questions)
            with located(job.questions):
                self.schema = self.schema.with_questions(expect(questions, dict, "the file"))
        kinds = zip(self.schema.attributes, self.schema.kinds, strict=True)
        terminal.say(f"Attributes: {', '.join(f'{name} ({kind})' for name, kind in kinds)}")

    def resolved(self, job: Md3Training | ReaderTraining) -> dict[str, object]:
        return job.resolved(self.identity) | {"questions": self.schema.questions}


def _understanding(run: Run, job: Md3Training, data: Data) -> Agent:
    """The agent without a policy."""
    if job.pretrained:
        agent = _reuse(job, data)
    elif job.agent == "paper":
        agent = _pretrain_paper(run, job, data.schema, data.parts.train, data.dialogues)
    else:
        agent = _pretrain_grounded(run, job, data.schema, data.parts)
    if isinstance(agent, PaperAgent):
        agent = dataclasses.replace(agent, attribute_belief=job.attribute_belief)
    return dataclasses.replace(agent, threshold=job.threshold, policy_saw_test=job.policy_on_test)


def _policy_stage(job: Md3Training) -> Stage:
    steps = job.policy_steps or {"paper": 200, "grounded": 400}[job.agent]
    return Stage("policy", job.policy_learning_rate, steps)


def _policy_part(job: Md3Training, agent: Agent, parts: Parts) -> Trainable:
    documents = parts.test if job.policy_on_test else parts.train
    if isinstance(agent, GroundedAgent):
        documents = documents[:_GROUNDED_WORLD]
    reading: Any = agent.read(_texts(documents))
    say_trimmed(reading)
    if isinstance(agent, GroundedAgent):
        return grounded_policy.policy_part(reading, documents, job.reward)
    return paper_policy.policy_part(reading, documents, job.reward, job.joint)


def say_trimmed(reading: Reading) -> None:
    if reading.trimmed:
        terminal.say(f"Texts that are too long to be read whole: {reading.trimmed:,}")


def with_policy(agent: Agent, policy: Params) -> Agent:
    """Joint training leaves a new NLU among the policy's weights."""
    jointly = {"nlu": policy.pop("nlu")} if "nlu" in policy else {}
    return agent.with_params(policy=policy, **jointly)


def _finish(run: Run, agent: Agent, policy: Params, parts: Parts) -> None:
    run.finish(lambda folder: save_agent(folder, with_policy(agent, policy), parts))


def _reuse(job: Md3Training, data: Data) -> Agent:
    agent, parts = load_agent(str(job.pretrained))
    if agent.name != job.agent or parts != data.parts:
        raise UserError(f"{job.pretrained} is not a {job.agent} agent that trained on {job.data}")
    return agent


def _pretrain_paper(
    run: Run, job: Md3Training, schema: Schema, documents: list[Document], dialogues: list[Dialogue]
) -> PaperAgent:
    tokenizer, embeddings = load_embeddings(job.embeddings, 2 * job.sizes.hidden)
    params = {"embeddings": jax.device_put(embeddings)}
    agent = PaperAgent(schema=schema, params=params, sizes=job.sizes, tokenizer=tokenizer)
    part = encoder_part(agent, documents, job.pretraining_rows, job.pretraining_seed)
    stage = Stage("encoder", job.encoder_learning_rate, job.encoder_steps)
    agent = agent.with_params(encoder=train(run, stage, part, job, job.pretraining_seed))
    q = agent.read(_texts(documents)).q
    part = nlu_part(agent, documents, q, dialogues, job.pretraining_rows, job.pretraining_seed)
    stage = Stage("nlu", job.nlu_learning_rate, job.nlu_steps)
    return agent.with_params(nlu=train(run, stage, part, job, job.pretraining_seed))


def _pretrain_grounded(run: Run, job: Md3Training, schema: Schema, parts: Parts) -> GroundedAgent:
    seed = job.pretraining_seed
    agent = GroundedAgent(schema=schema, params={}, lexicon=make_lexicon(parts.train, schema))
    steps = _TAGGER_EPOCHS * len(parts.train) // DOCUMENTS_PER_STEP
    steps = job.tagger_steps or min(max(steps, _TAGGER_STEPS[0]), _TAGGER_STEPS[1])
    part = tagger_part(agent.tagger, parts.train, schema, seed)
    agent = agent.with_params(tagger=train(run, Stage("tagger", 6e-3, steps), part, job, seed))
    documents = [*parts.validation, *parts.train][:_GROUNDED_WORLD]
    held_out = min(len(parts.validation), len(documents))
    part = noise_part(agent.read(_texts(documents)), documents, held_out, seed)
    return agent.with_params(noise=train(run, Stage("noise", 0.1, 150), part, job, seed))


def train_reader(job: ReaderTraining) -> None:
    data, reader = Data(job), Reader.load(job.base)
    with open_run(job.out, data.resolved(job), Kind("examples", "reader")) as run:
        if not run.is_finished:
            part = reader_part(reader, data.parts.train, data.schema, job.batch_size, job.seed)
            stage = Stage("reader", job.learning_rate, job.steps)
            params = train(run, stage, part, job, job.seed)
            run.finish(lambda folder: reader.save(folder, params))


def _texts(documents: Sequence[Document]) -> list[str]:
    return [document.text for document in documents]
