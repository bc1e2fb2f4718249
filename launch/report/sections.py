"""The parts of a report, from what runs and sweeps have stored."""

import dataclasses
import json
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from dialogue_core.locations import location
from launch.report import charts, papers
from launch.sweep.results import as_table, columns_of
from launch.terminal import printable

Rows = list[dict[str, Any]]
Table = list[list[str]]

_CURVES = ("loss", "valid_ppl", "reward")
_PDNRG_SCORES = {
    "ppl": "Perplexity",
    "f1": "Unigram F1",
    "rouge_l": "ROUGE-L",
    "bleu4": "BLEU-4",
    "words": "Words",
    "act_accuracy": "Acts realised",
    "knowledge_accuracy": "Facts realised",
}
_MD3_SCORES = {"s3": "S3", "mrr": "MRR", "turns": "Turns", "reward": "Reward"}
_MOST_SHOWN = 6  # of charts or dialogues of one kind


@dataclasses.dataclass
class Section:
    title: str
    note: str = ""
    table: Table = dataclasses.field(default_factory=list)
    charts: "list[charts.Chart]" = dataclasses.field(default_factory=list)
    dialogues: list[tuple[str, Table]] = dataclasses.field(default_factory=list)


def learning_curves(metrics: Mapping[str, Rows]) -> Section:
    curves: dict[tuple[str, str], dict[str, Any]] = defaultdict(
        lambda: defaultdict(lambda: ([], []))
    )
    for run, lines in metrics.items():
        for line in lines:
            scores = {name: line[name] for name in _CURVES if name in line}
            if "reward" in scores:  # REINFORCE's loss says nothing of its progress
                del scores["loss"]
            if "initial_valid_ppl" in line:
                scores.setdefault("valid_ppl", line["initial_valid_ppl"])
            for name, value in scores.items():
                steps, values = curves[line["stage"], name][printable(run)]
                steps.append(line["step"])
                values.append(value)
    drawn = [
        charts.lines(f"{stage}: {name}", "step", runs) for (stage, name), runs in curves.items()
    ]
    return Section("Learning curves", charts=drawn)


def md3(rows: Rows) -> Section:
    def label(row: dict[str, Any]) -> str:
        return printable(
            f"{row['run']}, {row['nlu']} NLU, {row['policy']} policy, {row['user']} user"
        )

    table = [
        [
            "Run",
            "NLU",
            "Policy",
            "User",
            "Candidates",
            "S1",
            "The paper's S1",
            *_MD3_SCORES.values(),
        ]
    ]
    for row in rows:
        run = row["run"] + " (policy trained on the test part)" * row["policy_saw_test"]
        policy = row["policy"] + (f", K = {row['threshold']}" if row["threshold"] else "")
        table.append(
            [
                *(
                    run,
                    row["nlu"],
                    policy,
                    row["user"],
                    f"{row['candidates']:,}",
                    _score(row, "s1"),
                ),
                *(_figure(papers.md3_s1(row)), *(_score(row, name) for name in _MD3_SCORES)),
            ]
        )
    most = max(row["candidates"] for row in rows)
    shown = [row for row in rows if row["candidates"] == most][:_MOST_SHOWN]
    curves = [
        charts.lines(
            f"{title}, among {most:,}",
            "questions asked",
            {label(row): (range(len(row[name])), row[name]) for row in shown},
        )
        for name, title in (
            ("rank_by_turn", "The target's mean rank"),
            ("entropy_by_turn", "Entropy of the belief"),
        )
    ]
    games = [
        (
            f"Target: {game['target']} ({label(row)})",
            [
                ["Agent", "User", "Rank", "Belief"],
                *(
                    [t["question"], t["answer"], str(t["rank"]), f"{t['belief']:.1%}"]
                    for t in game["turns"]
                ),
            ],
        )
        for row in shown
        for game in row["transcripts"][: _MOST_SHOWN // len(shown)]
    ]
    note = "With 95% intervals over games. The paper's figures are on GuessMovie."
    return Section("MD3", note, table, curves, games)


def pdnrg(rows: Rows) -> Section:
    table = [["Run", "Split", "Plan", "Samples", *_PDNRG_SCORES.values()]]
    shares, dialogues = [], []
    for row in rows:
        what = [row["run"], row["split"], row["plan"], str(row["decoding"]["samples"])]
        table.append([*what, *(_score(row, name) for name in _PDNRG_SCORES)])
        if theirs := papers.pdnrg_scores(row):
            table.append(
                ["The paper", *what[1:3], "1", *(_figure(theirs.get(n)) for n in _PDNRG_SCORES)]
            )
    for row in rows[:_MOST_SHOWN]:
        label = f"{row['run']} on {row['split']}, {row['plan']} plans"
        acts = {"planned": row["acts"], "people": row["baselines"]["people"]["acts"]}
        shares.append(charts.bars(f"Acts: {label}", acts))
        saved = location(row["folder"]) / location(row["generations"]).name
        lines = saved.read_text().splitlines() if saved.exists() else []
        dialogues += [
            (label, _turn(json.loads(line))) for line in lines[: max(1, _MOST_SHOWN // len(rows))]
        ]
    note = (
        "With 95% intervals over turns. The paper's rows are its +knowledge flag model after three "
        "epochs of all Topical-Chat. People judged its realisation, and a model judges ours."
    )
    return Section("PD-NRG", note, table, shares, dialogues)


def sweep(name: str, state: str, rows: Rows) -> Section:
    settings, scores = columns_of(rows)
    drawn = []
    for setting in settings[:_MOST_SHOWN]:
        score = next((s for s in ("s1", "ppl", "f1", "valid_ppl") if s in scores), "loss")
        if own := [row for row in rows if setting in row["settings"] and score in row["means"]]:
            means = [row["means"][score] for row in own]
            spreads = [
                row["intervals"].get(score, [m, m])[1] - m
                for row, m in zip(own, means, strict=True)
            ]
            values = [row["settings"][setting] for row in own]
            drawn.append(charts.points(f"{score} by {setting}", setting, values, means, spreads))
    note = f"Trials: {state}. Means, with 95% intervals over seeds."
    return Section(f"Sweep {name}", note, as_table(rows) if rows else [], drawn)


def _turn(turn: dict[str, Any]) -> Table:
    return [
        ["Who", "Says", "Act", "Fact"],
        *(["Partner", text, "", ""] for text in turn["history"][-1:]),
        *(["Model", s["text"], s["act"], s["knowledge"] or ""] for s in turn["sentences"]),
        ["Person", turn["reference"], "", ""],
    ]


def _score(row: dict[str, Any], name: str) -> str:
    interval = row["intervals"].get(name)
    return _figure(row[name]) + (
        f" ±{_figure((interval[1] - interval[0]) / 2, row[name])}" if interval else ""
    )


def _figure(value: float | None, like: float | None = None) -> str:
    return "-" if value is None else f"{value:.{1 if abs(like or value) >= 10 else 3}f}"
