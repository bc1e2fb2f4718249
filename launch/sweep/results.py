"""A sweep's scores as one table, with means and 95% intervals over seeds."""

import csv
import json
import sys
from collections import defaultdict
from typing import Any

import numpy as np
import scipy.stats

from launch import terminal
from launch.sweep.plan import Sweep, open_sweep
from launch.sweep.settings import SweepResults
from launch.sweep.status import evaluation_key, read_result

SCORES = (
    *("s1", "s3", "mrr", "turns", "reward"),
    *("ppl", "bleu1", "bleu4", "rouge_l", "f1", "distinct2", "words"),
    *("act_accuracy", "knowledge_accuracy", "loss", "valid_ppl"),
)
_TRAINING_SCORES = ("loss", "valid_ppl", "reward")  # for trials without an evaluation


def result_rows(sweep: Sweep) -> list[dict[str, Any]]:
    """Each has "settings", "seeds", "means" and "intervals". One seed gives no interval."""
    groups = defaultdict(list)
    for trial in sweep.trials:
        if (result := read_result(sweep, trial)) is None:
            continue
        settings = {name: value for name, value in trial.varied.items() if name != "seed"}
        if not trial.evaluations:
            groups[json.dumps(settings)].append(
                {n: result["training"].get(n) for n in _TRAINING_SCORES}
            )
        for given, _ in trial.evaluations:
            for row in result["scores"].get(evaluation_key(given), ()):
                own = given | {name: row[name] for name in ("candidates", "nlu") if name in row}
                named = {f"eval.{k}" if k in settings else k: v for k, v in own.items()}
                # For PD-NRG, "turns" only says how many were scored.
                groups[json.dumps(settings | named)].append(
                    row | ({"turns": None} if "ppl" in row else {})
                )
    rows = []
    for key, seeds in groups.items():
        values = {
            n: [row[n] for row in seeds]
            for n in SCORES
            if all(row.get(n) is not None for row in seeds)
        }
        means = {name: float(np.mean(own)) for name, own in values.items()}
        intervals = {name: _interval(own) for name, own in values.items() if len(own) > 1}
        rows.append(
            {
                "settings": json.loads(key),
                "seeds": len(seeds),
                "means": means,
                "intervals": intervals,
            }
        )
    return rows


def _interval(values: list[float]) -> list[float]:
    half = scipy.stats.t.ppf(0.975, len(values) - 1) * scipy.stats.sem(values)
    return [float(np.mean(values) - half), float(np.mean(values) + half)]


def columns_of(rows: list[dict[str, Any]]) -> tuple[list[str], list[str]]:
    """The settings that differ between rows, and the scores."""
    names = dict.fromkeys(name for row in rows for name in row["settings"])
    differing = [n for n in names if len({repr(row["settings"].get(n)) for row in rows}) > 1]
    return differing or list(names), [n for n in SCORES if any(n in row["means"] for row in rows)]


def as_table(rows: list[dict[str, Any]]) -> list[list[str]]:
    settings, scores = columns_of(rows)

    def score(row: dict[str, Any], name: str) -> str:
        if (mean := row["means"].get(name)) is None:
            return "-"
        interval = row["intervals"].get(name)
        return f"{mean:.3f}" + (f" ±{interval[1] - mean:.3f}" if interval else "")

    body = [
        [
            *(str(row["settings"].get(n, "-")) for n in settings),
            str(row["seeds"]),
            *(score(row, n) for n in scores),
        ]
        for row in rows
    ]
    return [[*settings, "seeds", *scores], *body]


def print_results(flags: SweepResults) -> None:
    rows = result_rows(open_sweep(flags))
    if flags.format == "json":
        print(json.dumps(rows))
    elif flags.format == "table":
        terminal.print_table(as_table(rows))
    else:
        settings, scores = columns_of(rows)
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(
            [*settings, "seeds", *(n + end for n in scores for end in ("", "_low", "_high"))]
        )
        for row in rows:
            figures = (
                x for n in scores for x in (row["means"].get(n), *row["intervals"].get(n, ("", "")))
            )
            writer.writerow(
                [*(_as_text(row["settings"].get(n)) for n in settings), row["seeds"], *figures]
            )


def _as_text(cell: Any) -> Any:
    """A spreadsheet would take these for formulas."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
