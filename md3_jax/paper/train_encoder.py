"""AaDR's contrastive pretraining (equation 3).

A row is 32 targets, each with a positive. The other targets' positives are its negatives, so an
example costs two encodings, where candidates of its own would cost 33.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from dialogue_core.batching import bucket, stack
from dialogue_core.errors import UserError
from dialogue_core.trainable import Params, Term, Terms, Trainable
from md3_jax.catalogue import Document
from md3_jax.paper.agent import PaperAgent
from md3_jax.paper.vocabulary import Text, pad_texts, tokenize_documents
from md3_jax.values import ValueTable

_PAIRS_PER_ROW = 32
_SHARPNESS = 12.0  # the logit of a cosine of 1
# Pretraining pads every text to one length. This share of them fits, and the rest are cut.
_WHOLE_TEXTS = 0.6


def encoder_part(
    agent: PaperAgent, documents: Sequence[Document], rows: int, seed: int
) -> Trainable:
    table = ValueTable([document.kb for document in documents], agent.schema.attributes)
    holders = _holders_of_shared_values(documents, agent.schema.attributes)
    tokenized = tokenize_documents(agent.tokenizer, [d.text for d in documents], agent.sizes)
    length = np.quantile([len(text.tokens) for text in tokenized], _WHOLE_TEXTS)
    texts = pad_texts(tokenized, bucket(int(length)))
    # Attributes with many values take the most learning; the others get pairs by chance anyway.
    attribute_shares = np.sqrt([len(values) for values in holders])
    attribute_shares /= attribute_shares.sum()
    names = tuple(f"contrast/{attribute}" for attribute in agent.schema.attributes)

    def row(rng: np.random.Generator) -> dict[str, Any]:
        pairs = []
        for attribute in rng.choice(len(holders), _PAIRS_PER_ROW, p=attribute_shares):
            sharing = holders[attribute][rng.integers(len(holders[attribute]))]
            pairs.append(rng.choice(sharing, 2, replace=False))
        targets, candidates = np.transpose(pairs)
        shared = table.shared(targets, candidates)
        different = targets[:, None] != candidates
        return {
            "targets": Text(texts.tokens[targets], texts.sentence[targets]),
            "candidates": Text(texts.tokens[candidates], texts.sentence[candidates]),
            "positive": shared & different,
            "negative": ~shared & different,
        }

    def batch(step: int) -> Any:
        rng = np.random.default_rng([seed, step])
        return stack([row(rng) for _ in range(rows)])

    def loss(params: Params, embeddings: Array, row: Any, key: PRNGKeyArray | None) -> Terms:
        cosines: Any = agent.encoder.apply(
            {"params": params},
            *(embeddings, row["targets"], row["candidates"], key),
            method="similarities",
        )
        logits, positive = _SHARPNESS * cosines, row["positive"]
        negatives = jax.nn.logsumexp(jnp.where(row["negative"], logits, -1e9), -1, keepdims=True)
        per_pair = jnp.logaddexp(logits, negatives) - logits
        per_target = (per_pair * positive).sum(-1) / jnp.maximum(positive.sum(-1), 1)
        terms = map(Term, per_target.sum(-1), positive.any(-1).sum(-1))
        return dict(zip(names, terms, strict=True)) | {"examples": Term(None, _PAIRS_PER_ROW)}

    def init(key: PRNGKeyArray) -> Params:
        text = pad_texts(tokenized[:1], 1)
        return jax.jit(agent.encoder.init)(key, agent.params["embeddings"], text)["params"]

    return Trainable(init, loss, batch, "examples", names, frozen=agent.params["embeddings"])


def _holders_of_shared_values(
    documents: Sequence[Document], attributes: Sequence[str]
) -> list[list[np.ndarray]]:
    """For each attribute, and each of its values that several texts spell out, those texts."""
    holders = []
    for attribute in attributes:
        by_value = defaultdict(list)
        for number, document in enumerate(documents):
            for value in document.kb.get(attribute, ()):
                by_value[value].append(number)
        holders.append([np.array(numbers) for numbers in by_value.values() if len(numbers) > 1])
    if not any(holders):
        raise UserError("no two training documents spell out the same value, so there are no pairs")
    return holders
