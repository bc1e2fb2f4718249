"""Scores a bot on annotated turns, beside people and a baseline that copies its facts."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from typing import Any

from pdnrg_jax.bot import Bot
from pdnrg_jax.conversation import Example
from pdnrg_jax.judge import ActJudge
from pdnrg_jax.loss import perplexity
from pdnrg_jax.metrics import score_replies
from pdnrg_jax.plan import Reply, Request
from pdnrg_jax.rows import TokenizedTurns
from pdnrg_jax.variants import Variant

_FOR_PEOPLE = ("words", "sentences", "distinct", "act_accuracy", "knowledge_accuracy", "copies")


def request_for(example: Example, variant: Variant, gold_plan: bool) -> Request:
    if gold_plan:
        return Request(example.history, plan=variant.gold_plan(example.turn))
    knowledge = example.conversation.reading_sets[example.turn.speaker]
    return Request(example.history, knowledge, topics=example.conversation.fact_topics)


def evaluate(
    bot: Bot,
    examples: Sequence[Example],
    replies: Sequence[Reply],
    judge: ActJudge,
    gold_plan: bool,
) -> dict[str, Any]:
    """Perplexity needs each true sentence's frame, so it is None with a predicted plan."""
    references = [example.turn.text for example in examples]
    true_turns = [example.turn for example in examples]
    scores = score_replies(replies, references, judge)
    fluency: dict[str, Any] = {"ppl": None}
    if gold_plan:
        fluency = perplexity(bot.gpt, bot.params, TokenizedTurns(examples, bot.prompter))
        scores["intervals"] |= fluency.pop("intervals")
    people = score_replies(true_turns, references, judge)
    people = {name: value for name, value in people.items() if name.startswith(_FOR_PEOPLE)}
    return {
        "turns": len(replies),
        **fluency,
        **scores,
        "acts": _act_shares(replies),
        "baselines": {
            "people": people | {"acts": _act_shares(true_turns)},
            "copy_the_fact": score_replies(list(map(_copy_the_fact, replies)), references, judge),
        },
    }


def _copy_the_fact(reply: Reply) -> Reply:
    """The same plan, realised by reading out each fact and saying nothing else."""
    return Reply(tuple(dataclasses.replace(s, text=s.knowledge or "") for s in reply.sentences))


def _act_shares(replies: Sequence[Reply]) -> dict[str, float]:
    """Figure 6."""
    counts = Counter(sentence.act for reply in replies for sentence in reply.sentences)
    return {act: count / counts.total() for act, count in counts.most_common()}
