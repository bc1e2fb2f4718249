"""`djax pdnrg eval`."""

import dataclasses
import hashlib
import json
from pathlib import Path
from typing import Any

from data_builders.acts import default_judge
from data_builders.topical_chat import AnnotatedTopicalChat, read_conversations
from launch import terminal
from launch.data import open_data
from launch.flags import PdnrgEval
from launch.pdnrg.talk import reply_all, reply_json
from pdnrg_jax import load
from pdnrg_jax.conversation import pick_examples
from pdnrg_jax.evaluation import evaluate, request_for


def evaluate_models(flags: PdnrgEval) -> None:
    for model in flags.models:
        scores = _evaluate(model, flags)
        if flags.json:
            print(json.dumps(scores), flush=True)
        else:
            _print(scores)


def _evaluate(model: Path, flags: PdnrgEval) -> dict[str, Any]:
    gold = flags.plan == "gold"
    bot = load(model) if gold else load(model, flags.plan, flags.ranker)
    data = open_data(AnnotatedTopicalChat, flags.data, tagger=bot.planner.tagger)
    examples = pick_examples(read_conversations(data, flags.split), flags.limit)
    decoding = dataclasses.asdict(flags.sampling) | {"ranker": flags.ranker, "seed": flags.seed}
    scored = {"model": str(model), "split": flags.split, "plan": flags.plan, "decoding": decoding}
    # Named by all that shapes them, so that one evaluation never overwrites another's.
    digest = hashlib.sha256(repr([scored, data.identity, flags.limit]).encode()).hexdigest()[:8]
    path = (
        flags.out or model / "generations"
    ) / f"{flags.split}-{Path(flags.plan).stem}-{digest}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    replies = reply_all(bot, [request_for(e, bot.prompter.variant, gold) for e in examples], flags)
    with path.open("w", encoding="utf-8") as file:
        for example, reply in zip(examples, replies, strict=True):
            turn = {
                "id": f"{example.conversation.name}/{example.number}",
                "history": example.history,
            }
            print(
                json.dumps(turn | {"reference": example.turn.text} | reply_json(reply)), file=file
            )
    return (
        scored
        | {"generations": str(path)}
        | evaluate(bot, examples, replies, default_judge(), gold)
    )


def _print(scores: dict[str, Any]) -> None:
    columns = [scores, *scores["baselines"].values()]
    rows: list[list[Any]] = [["", "model", "95% interval", *scores["baselines"]]]
    for name, value in scores.items():
        if isinstance(value, int | float):
            interval = " to ".join(f"{end:.3f}" for end in scores["intervals"].get(name, ()))
            rows.append([name, value, interval, *(column.get(name) for column in columns[1:])])
    for act, share in scores["acts"].items():
        rows.append(
            [f"share of {act}", share, "", *(c.get("acts", {}).get(act) for c in columns[1:])]
        )
    print(terminal.printable("{model} on {split}, with {plan} plans".format(**scores)))
    terminal.print_table(rows)
    print(terminal.printable(f"Generations: {scores['generations']}"))
