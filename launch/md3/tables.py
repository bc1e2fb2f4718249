"""`djax md3 table`: the paper's tables and figures."""

import dataclasses
import json
from pathlib import Path
from typing import Any

from launch import terminal
from launch.md3.evaluate import SCORES, Examiner, print_transcripts
from launch.md3.settings import Md3Eval, Md3Table, Md3Training
from launch.md3.train import train_md3
from md3_jax.storage import load_agent

_THRESHOLDS = (0.5, 0.6, 0.7, 0.8, 0.9)
_POLICIES = {"Rand": "rand", "Fixed": "fixed", "DaPO": "learned"}
_FIGURE_ROWS: dict[str, dict[str, Any]] = {
    "MD3": {},
    "MD3-Rand": {"policy": "rand"},
    "MRC-Rand": {"nlu": "mrc", "policy": "rand"},
}


def print_table(flags: Md3Table) -> None:
    """Ablations are runs of their own, inside the main one."""
    job = Md3Training(**{f.name: getattr(flags, f.name) for f in dataclasses.fields(Md3Training)})
    train_md3(job)

    def ablation(name: str, **changes: Any) -> dict[str, Path]:
        train_md3(dataclasses.replace(job, out=job.out / name, **changes))
        return {"model": job.out / name}

    games = Md3Eval(
        models=[job.out],
        episodes=flags.episodes,
        order=flags.order,
        reader=flags.reader,
        mesh=flags.mesh,
    )
    settings = _FIGURE_ROWS
    if flags.table == "2":
        unseen = len(load_agent(job.out)[1].test)
        games = dataclasses.replace(games, candidates=(32, *(n for n in (64, 128) if n <= unseen)))
        settings = {
            f"{name} {policy}": {"nlu": nlu, "policy": _POLICIES[policy]}
            for name, nlu in (("MRC", "mrc"), ("DaLU", "own"))
            for policy in _POLICIES
        } | {
            "DaLU w/o AU": {"policy": "no-uncertainty"},
            "DaLU w/o AB": ablation("without-belief", pretrained=job.out, attribute_belief=False),
            "Human Human": {"nlu": "human", "policy": "human"},
        }
    elif flags.table == "3":
        han = ablation("han", sizes=dataclasses.replace(job.sizes, encoder="han"))
        settings = {"AaHAN": {}, "HAN": han}
    elif flags.table == "4":
        settings = {f"K = {threshold}": {"threshold": threshold} for threshold in _THRESHOLDS}
    elif flags.table == "figure-4":
        games = dataclasses.replace(games, transcripts=1)

    examiner, rows = Examiner(), []
    for name, changes in settings.items():
        model = changes.get("model", job.out)
        own = dataclasses.replace(games, **{k: v for k, v in changes.items() if k != "model"})
        for row in examiner.score(model, own):
            rows.append({"row": name + " (zero-shot)" * ("zero-shot" in row["nlu"])} | row)
    _show(flags, rows)


def _show(flags: Md3Table, rows: list[dict[str, Any]]) -> None:
    if flags.json:
        print(json.dumps(rows))
    elif flags.table == "figure-3":
        curves = [
            [r["row"], what, *r[f"{what}_by_turn"]] for what in ("rank", "entropy") for r in rows
        ]
        terminal.print_table([["", "after turn", *range(len(curves[0]) - 2)], *curves])
    elif flags.table == "figure-4":
        for row in rows:
            print(f"\n{row['row']}", end="")
            print_transcripts(row["transcripts"])
    else:
        names = ["row", "candidates", *SCORES]
        terminal.print_table([names, *([row[name] for name in names] for row in rows)])
