"""Scores a bot on annotated turns."""

from collections.abc import Sequence
from typing import Any

from pdnrg_jax.bot import Bot
from pdnrg_jax.conversation import Example
from pdnrg_jax.loss import perplexity
from pdnrg_jax.metrics import plan_metrics, text_metrics
from pdnrg_jax.plan import Request
from pdnrg_jax.rows import TokenizedTurns
from pdnrg_jax.settings import Sampling


def request_for(example: Example, gold_plan: bool) -> Request:
    if gold_plan:
        return Request(example.history, plan=[s.frame for s in example.turn.sentences])
    return Request(example.history, example.conversation.reading_sets[example.turn.speaker])


def evaluate(
    bot: Bot,
    examples: Sequence[Example],
    gold_plan: bool = True,
    sampling: Sampling = Sampling(),
    seed: int = 0,
    batch_size: int = 16,
) -> dict[str, Any]:
    """Perplexity needs each true sentence's frame, so it is None with a predicted plan."""
    scores: dict[str, Any] = {"ppl": None}
    if gold_plan:
        scores = perplexity(
            bot.gpt, bot.params, TokenizedTurns(examples, bot.vocabulary, bot.limits)
        )
    replies = bot.reply_all(
        [request_for(e, gold_plan) for e in examples], sampling, seed, batch_size
    )
    sentences = [sentence for reply in replies for sentence in reply.sentences]
    return (
        scores
        | text_metrics([reply.text for reply in replies], [e.turn.text for e in examples])
        | plan_metrics(sentences, bot.planner.tagger, bot.planner.tfidf)
        | {"turns": len(replies)}
    )
