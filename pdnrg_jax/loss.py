"""TransferTransfo's two losses on a packed row, and perplexity."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, PRNGKeyArray

from dialogue_core.batching import batches
from dialogue_core.dropout import split
from dialogue_core.trainable import Params, Term, Terms, sum_terms
from pdnrg_jax.gpt import GPT
from pdnrg_jax.rows import TokenizedTurns
from pdnrg_jax.tree import Row

OBJECTIVE = ("language", "choice")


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
    }


def perplexity(
    gpt: GPT, params: Params, turns: TokenizedTurns, batch_size: int = 2
) -> dict[str, float]:
    """Of the true sentences given their true frames, per token, end tokens counted."""
    sums = [_score(gpt, params, *batch) for batch in batches(turns.scoring_rows(), batch_size)]
    terms = jax.tree.map(lambda *parts: np.sum(parts, dtype=np.float64), *sums)
    nats, tokens = terms["language"]
    limit = turns.prompter.limits.sentence
    # A trimmed sentence counts for the share of its bytes that was scored.
    size = sum(
        len(text.encode()) * limit / max(limit, len(turns.ids[text])) for text in turns.sentences
    )
    return {
        "ppl": float(np.exp(nats / tokens)),
        "bits_per_byte": float(nats / math.log(2) / size),
        "scored_sentences": int(terms["sentences"].count),
        "scored_tokens": int(tokens),
        "trimmed_sentences": turns.trimmed,
    }


@functools.partial(jax.jit, static_argnums=0)
def _score(gpt: GPT, params: Params, rows: Row, real: Array) -> Any:
    return sum_terms(functools.partial(row_loss, gpt), params, None, rows, None, real)
