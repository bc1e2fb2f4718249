"""MD3's benchmarks, at the paper's sizes with untrained weights."""

from typing import Any

import numpy as np

from benchmarks.flags import Flags, Row, compare
from benchmarks.ours.md3 import untrained_agent
from benchmarks.race import race
from md3_jax import nlg
from md3_jax.catalogue import Document, split_catalogue
from md3_jax.catalogue_file import read_catalogue
from md3_jax.paper.vocabulary import tokenize_documents

_WHOLE_RUN = 50_000  # episodes


def _inputs(flags: Flags) -> tuple[list[Document], tuple[Any, ...]]:
    """As many documents as the paper's policy trains on, for us and as the peer takes them."""
    parts = split_catalogue(read_catalogue(flags.catalogue).documents)
    documents = parts.train[: len(parts.test)]
    agent = untrained_agent(documents, flags.embeddings)
    sentences = [
        [[t for t, own in zip(*text, strict=True) if own == n] for n in sorted(set(text.sentence))]
        for text in tokenize_documents(agent.tokenizer, [d.text for d in documents], agent.sizes)
    ]
    facts = [
        [document.kb_full.get(a, ()) for a in agent.schema.attributes] for document in documents
    ]
    questions = list(map(nlg.question, agent.schema.attributes))
    return documents, (
        agent.tokenizer,
        np.asarray(agent.params["embeddings"]),
        sentences,
        facts,
        questions,
    )


def games(flags: Flags) -> list[Row]:
    documents, plain = _inputs(flags)
    sides = race(
        {
            "ours": ("ours.md3:Player", documents, flags.embeddings),
            "peer": ("peers.md3:Player", *plain),
        },
        flags,
    )

    def row(name: str, rate: Any) -> Row:
        ours, peer = (sides[side] | {"rate": rate(sides[side])} for side in ("ours", "peer"))
        return compare(name, "episodes", ours, peer)

    def whole_run(side: dict[str, float]) -> float:
        return _WHOLE_RUN / (side["training_setup"] + _WHOLE_RUN / side["training_rate"])

    return [
        row("MD3 REINFORCE, steady", lambda side: side["training_rate"]),
        row("MD3 evaluation, steady", lambda side: side["evaluation_rate"]),
        row("MD3 REINFORCE, set-up and 50,000 episodes at the steady rate", whole_run),
    ]


def pretraining(flags: Flags) -> list[Row]:
    documents, plain = _inputs(flags)
    sides = race(
        {
            "ours": ("ours.md3:Pretrainer", documents, flags.embeddings),
            "peer": ("peers.md3:Pretrainer", *plain),
        },
        flags,
    )
    return [compare("AaDR pretraining", "examples", sides["ours"], sides["peer"])]
