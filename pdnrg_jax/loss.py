"""TransferTransfo's two losses on a packed row, and perplexity."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, PRNGKeyArray

from dialogue_core.batching import map_rows
from dialogue_core.dropout import split
from dialogue_core.intervals import bootstrap
from dialogue_core.trainable import Params, Term, Terms
from pdnrg_jax.gpt import GPT, GPTConfig
from pdnrg_jax.rows import TokenizedTurns
from pdnrg_jax.tree import Row

OBJECTIVE = ("language", "choice")


def rows_at_once() -> int:
    """For a device. One row keeps a CPU busy, so more would only take memory."""
    return 1 if jax.default_backend() == "cpu" else 16


def row_loss(gpt: GPT, params: Params, _frozen: None, row: Row, key: PRNGKeyArray | None) -> Terms:
    """The language loss counts per token, the choice loss per sentence."""
    model = gpt.bind({"params": params})
    model_key, choice_key = split(key, 2)
    wanted = jnp.concatenate([row.target_places, row.choice_places.ravel()])
    states = model(row.tokens, row.ends, wanted, model_key)
    before_targets, at_choices = jnp.split(states, [len(row.targets)])
    language = optax.softmax_cross_entropy_with_integer_labels(
        model.word_logits(before_targets), row.targets
    )
    choices = model.choice_logits(at_choices, choice_key).reshape(row.choice_places.shape)
    choice = -jax.nn.log_softmax(choices)[:, 0]
    return {
        "language": Term(language.sum(where=row.is_target), row.is_target.sum()),
        "choice": Term(choice.sum(where=row.is_sentence), row.is_sentence.sum()),
        "sentences": Term(None, row.is_sentence.sum()),
        "tokens": Term(None, row.is_token.sum()),
        "flops": Term(None, _flops(gpt.config, row)),
    }


def _flops(config: GPTConfig, row: Row) -> Array:
    """Of the products that real tokens need, forward and back. Padding and remat don't count."""
    width, tokens = config.width, row.is_token.sum(dtype=float)
    block = 4 * width**2 + 2 * width * config.inner
    targets = row.is_target.sum(dtype=float)
    wanted = targets + row.is_sentence.sum() * row.choice_places.shape[1]
    # In the last block, the other tokens need only their keys and values.
    weights = tokens * ((config.layers - 1) * block + 2 * width**2) + wanted * (
        block - 2 * width**2
    )
    attention = (
        2
        * width
        * (config.layers - 1)
        * ((row.tokens.positions + 1) * row.is_token).sum(dtype=float)
    )
    return 6 * (weights + attention + targets * width * config.vocabulary)


def perplexity(
    gpt: GPT, params: Params, turns: TokenizedTurns, batch_size: int | None = None
) -> dict[str, Any]:
    """Of the true sentences given their true frames, per token, end tokens counted."""
    score = functools.partial(_score, gpt, params)
    terms = map_rows(score, turns.scoring_rows(), batch_size or rows_at_once())
    nats, tokens = terms["language"]
    scores, intervals = bootstrap(
        {"nats": nats, "tokens": tokens},
        lambda sums: {"ppl": np.exp(sums["nats"] / sums["tokens"])},
    )
    limit = turns.prompter.limits.sentence
    # A trimmed sentence counts for the share of its bytes that was scored.
    size = sum(
        len(text.encode()) * limit / max(limit, len(turns.ids[text])) for text in turns.sentences
    )
    return {
        **scores,
        "bits_per_byte": float(nats.sum(dtype=float) / math.log(2) / size),
        "scored_sentences": int(terms["sentences"].count.sum()),
        "scored_tokens": int(tokens.sum(dtype=float)),
        "trimmed_sentences": turns.trimmed,
        "intervals": intervals,
    }


@functools.partial(jax.jit, static_argnums=0)
def _score(gpt: GPT, params: Params, rows: Row) -> Terms:
    return jax.vmap(lambda row: row_loss(gpt, params, None, row, None))(rows)
