"""Writes a report: one HTML page that loads nothing else."""

import os
from pathlib import Path

import jinja2

from dialogue_core import model_folder
from dialogue_core.errors import UserError
from dialogue_core.locations import location
from launch.evaluations import evaluations_of, kept_scores
from launch.flags import Report
from launch.metrics_log import read_metrics
from launch.report import sections
from launch.run import read_config
from launch.sweep import status
from launch.sweep.plan import describe, holds_sweep, open_sweep
from launch.sweep.results import result_rows
from launch.sweep.settings import SweepSource

_MARK = '<meta name="generator" content="djax report">'
_MOST_TRIALS_SHOWN = 24  # one by one; the sweep's own table has them all


def write_report(flags: Report) -> None:
    if not flags.runs:
        raise UserError("name a run or the folder of a sweep")
    out = location(flags.out)
    if out.exists() and (out.is_dir() or _MARK.encode() not in out.read_bytes()[:500]):
        raise UserError(f"{out} exists and is not a report; choose another --out")
    parts: list[sections.Section] = []
    runs: dict[str, Path] = {}
    for path in flags.runs:
        if holds_sweep(path):
            sweep = open_sweep(SweepSource(sweep=path))
            parts.append(
                sections.sweep(path.name, status.summary(status.states(sweep)), result_rows(sweep))
            )
            runs |= {
                describe(t.varied) or t.name: t.job.out for t in sweep.trials[:_MOST_TRIALS_SHOWN]
            }
        elif read_config(location(path)) or model_folder.holds_model(path):
            is_unique = [other.name for other in flags.runs].count(path.name) == 1
            runs[path.name if is_unique and path.name else os.fspath(path)] = path
            inside = (
                own for own in sorted(location(path).iterdir()) if own.is_dir() and read_config(own)
            )
            runs |= {
                f"{path.name}/{own.name}": path / own.name for own in inside
            }  # a table's ablations
        else:
            raise UserError(f"{path} is not a run, a model folder or a sweep")
    scores = [
        row | {"run": name + _checkpoint_of(row["model"]), "folder": evaluations_of(run)}
        for name, run in runs.items()
        for row in kept_scores(run)
    ]
    if games := [row for row in scores if "s1" in row]:
        parts.append(sections.md3(games))
    if replies := [row for row in scores if "s1" not in row]:
        parts.append(sections.pdnrg(replies))
    if not scores:
        parts.append(
            sections.Section("Scores", "None yet. An eval command keeps its scores for reports.")
        )
    parts.append(
        sections.learning_curves({name: read_metrics(location(run)) for name, run in runs.items()})
    )
    template = jinja2.Template(
        Path(__file__).with_name("page.html").read_text("utf-8"), autoescape=True
    )
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(template.render(sections=parts))
    print(out)


def _checkpoint_of(model: str) -> str:
    path = Path(model)
    return f", step {path.name}" if path.parent.parent.name == "checkpoints" else ""
