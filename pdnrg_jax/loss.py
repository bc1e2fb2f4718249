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
from dialogue_core.intervals import bootstrap
from dialogue_core.trainable import Params, Term, Terms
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
) -> dict[str, Any]:
    """Of the true sentences given their true frames, per token, end tokens counted."""
    sums = [_score(gpt, params, *batch) for batch in batches(turns.scoring_rows(), batch_size)]
    terms = jax.tree.map(lambda *parts: np.concatenate(parts), *sums)
    nats, tokens = (values[terms["sentences"].count > 0] for values in terms["language"])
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
def _score(gpt: GPT, params: Params, rows: Row, real: Array) -> Any:
    """The terms of each row; zero for those that only fill the batch."""
    terms = jax.vmap(lambda row: row_loss(gpt, params, None, row, None))(rows)
    return jax.tree.map(lambda value: value * real, terms)
