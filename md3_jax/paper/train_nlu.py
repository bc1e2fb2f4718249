"""DaLU's pretraining: it imitates the exact matcher on the turns of simulated dialogues."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, PRNGKeyArray

from dialogue_core.batching import stack
from dialogue_core.trainable import Params, Term, Terms, Trainable
from md3_jax.catalogue import Document
from md3_jax.dialogues import Dialogue
from md3_jax.paper.agent import PaperAgent
from md3_jax.paper.nlu import turn_belief
from md3_jax.paper.vocabulary import Text, pad_texts, tokenize_exchanges
from md3_jax.values import ValueTable

_TURNS_PER_ROW = 128  # their targets are each other's candidates
_UNLISTED = -2  # a value that no document has


def nlu_part(
    agent: PaperAgent,
    documents: Sequence[Document],
    q: Array,
    dialogues: Sequence[Dialogue],
    rows: int,
    seed: int,
) -> Trainable:
    table = ValueTable([document.kb_full for document in documents], agent.schema.attributes)
    turns = [turn for dialogue in dialogues for turn in dialogue.turns]
    targets = np.array([d.target for d in dialogues for _ in d.turns], np.int32)
    attributes = np.array(
        [agent.schema.attributes.index(turn.attribute) for turn in turns], np.int32
    )
    unknown = np.array([turn.value is None for turn in turns])
    values = np.array([table.numbers.get((t.attribute, t.value or ""), _UNLISTED) for t in turns])
    exchanges = [(turn.question, turn.answer) for turn in turns]
    tokenized = tokenize_exchanges(agent.tokenizer, exchanges, agent.sizes)
    texts = pad_texts(tokenized, max(len(text.tokens) for text in tokenized))

    def row(rng: np.random.Generator) -> dict[str, Any]:
        chosen = rng.integers(len(turns), size=_TURNS_PER_ROW)
        held = table.values[targets[chosen], attributes[chosen, None]]
        return {
            "text": Text(texts.tokens[chosen], texts.sentence[chosen]),
            "candidates": targets[chosen],
            "matches": (held == values[chosen, None, None]).any(-1) & ~unknown[chosen, None],
            "attribute": attributes[chosen],
            "unknown": unknown[chosen],
        }

    def batch(step: int) -> Any:
        rng = np.random.default_rng([seed, step])
        return stack([row(rng) for _ in range(rows)])

    def loss(params: Params, frozen: Any, row: Any, key: PRNGKeyArray | None) -> Terms:
        embeddings, q = frozen
        meanings: Any = agent.nlu.apply({"params": params}, embeddings, row["text"], key)
        beliefs = jax.vmap(turn_belief, (0, None))(meanings.projected(params), q[row["candidates"]])
        exact = row["matches"] / jnp.maximum(row["matches"].sum(-1, keepdims=True), 1)
        attribute = optax.softmax_cross_entropy_with_integer_labels(
            meanings.attribute_logits, row["attribute"]
        )
        unknown = optax.sigmoid_binary_cross_entropy(meanings.unknown_logit, row["unknown"])
        return {
            "match": Term(optax.kl_divergence(beliefs, exact).sum(), (~row["unknown"]).sum()),
            "attribute": Term(attribute.sum(), _TURNS_PER_ROW),
            "unknown": Term(unknown.sum(), _TURNS_PER_ROW),
            "answers": Term(None, _TURNS_PER_ROW),
        }

    def init(key: PRNGKeyArray) -> Params:
        text = pad_texts(tokenized[:1], 1)
        return jax.jit(agent.nlu.init)(key, agent.params["embeddings"], text)["params"]

    frozen = agent.params["embeddings"], q
    return Trainable(init, loss, batch, "answers", ("match", "attribute", "unknown"), frozen)
