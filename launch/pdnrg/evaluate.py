"""`djax pdnrg eval`."""

import dataclasses
import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jax.sharding import Mesh

from data_builders.acts import default_judge
from data_builders.topical_chat import AnnotatedTopicalChat, read_conversations
from dialogue_core.locations import location
from launch import terminal
from launch.cluster import on_leader
from launch.data import open_data
from launch.evaluations import evaluations_of, keep_scores
from launch.flags import PdnrgEval
from launch.mesh import make_mesh, spread_over
from launch.pdnrg.models import open_bot, sharded
from launch.pdnrg.talk import reply_all, reply_json
from pdnrg_jax.conversation import pick_examples
from pdnrg_jax.evaluation import evaluate, request_for
from pdnrg_jax.settings import DEFAULT_POLICY


def evaluate_models(flags: PdnrgEval) -> None:
    for (scores,) in score_models(flags):
        if flags.json:
            print(json.dumps(scores), flush=True)
        else:
            _print(scores)


def score_models(flags: PdnrgEval) -> Iterator[list[dict[str, Any]]]:
    """Models of one shape share their compiled programs."""
    mesh = make_mesh(flags.mesh)
    for model in flags.models:
        with spread_over(mesh):
            scores = _evaluate(model, mesh, flags)
        yield [scores]


def _evaluate(model: Path, mesh: Mesh, flags: PdnrgEval) -> dict[str, Any]:
    gold = flags.plan == "gold"
    bot = sharded(open_bot(model, DEFAULT_POLICY if gold else flags.plan, flags.ranker), mesh)
    data = open_data(AnnotatedTopicalChat, flags.data, tagger=bot.planner.tagger)
    examples = pick_examples(read_conversations(data, flags.split), flags.limit)
    decoding = dataclasses.asdict(flags.sampling) | {"ranker": flags.ranker, "seed": flags.seed}
    scored = {"model": str(model), "split": flags.split, "plan": flags.plan, "decoding": decoding}
    # Named by all that shapes them, so that one evaluation never overwrites another's.
    digest = hashlib.sha256(repr([scored, data.identity, flags.limit]).encode()).hexdigest()[:8]
    name = f"{flags.split}-{Path(flags.plan).stem}-{digest}"
    path = (location(flags.out) if flags.out else evaluations_of(model)) / f"{name}.jsonl"
    on_leader(lambda: path.parent.mkdir(parents=True, exist_ok=True))
    replies = reply_all(bot, [request_for(e, bot.prompter.variant, gold) for e in examples], flags)
    turns = [
        {"id": f"{e.conversation.name}/{e.number}", "history": e.history, "reference": e.turn.text}
        | reply_json(reply)
        for e, reply in zip(examples, replies, strict=True)
    ]
    on_leader(lambda: path.write_text("".join(json.dumps(turn) + "\n" for turn in turns)))
    scores = scored | {"generations": str(path)}
    scores |= evaluate(bot, examples, replies, default_judge(), gold)
    keep_scores(path.parent, name, [scores])
    return scores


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
