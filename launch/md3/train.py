"""MD3's training job. Every stage trains on the training part alone."""

import jax

from data_builders.guess_movie import GuessMovie, read_parts
from launch.data import open_data
from launch.loop import Stage, train
from launch.run import open_run
from launch.settings import Md3Training
from md3_jax.agent import Agent
from md3_jax.catalogue import attributes_of
from md3_jax.evaluation import build_world
from md3_jax.training.encoder import encoder_part
from md3_jax.training.nlu import nlu_part
from md3_jax.training.policy import policy_part
from md3_jax.vocabulary import load_embeddings


def train_md3(job: Md3Training) -> None:
    data = open_data(GuessMovie, job.data)
    parts, dialogues = read_parts(data)
    tokenizer, embeddings = load_embeddings(job.embeddings, 2 * job.sizes.hidden)
    params = {"embeddings": jax.device_put(embeddings)}
    agent = Agent(attributes_of(parts.train), job.sizes, job.rules, tokenizer, params)
    part = encoder_part(agent, parts.train, job.pretraining_rows, job.seed)
    with open_run(job.out, job.resolved(data.identity), "episodes") as run:
        if run.model.exists():
            return
        stage = Stage("encoder", job.encoder_learning_rate, job.encoder_steps)
        agent = agent.with_params(encoder=train(run, stage, part, job, job.seed))

        documents = agent.read_documents([document.text for document in parts.train])
        part = nlu_part(agent, parts.train, documents, dialogues, job.pretraining_rows, job.seed)
        stage = Stage("nlu", job.nlu_learning_rate, job.nlu_steps)
        agent = agent.with_params(nlu=train(run, stage, part, job, job.seed))

        worlds = build_world(agent, parts.train, documents), build_world(agent, parts.validation)
        stage = Stage("policy", job.policy_learning_rate, job.policy_steps)
        part = policy_part(agent, *worlds, job.seed)
        agent.with_params(policy=train(run, stage, part, job, job.seed)).save(run.model, parts)
