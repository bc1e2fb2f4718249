"""What each trial of a sweep has done. It all follows from the sweep's folder."""

import functools
import json
import shutil
import subprocess
from collections import Counter
from typing import Any

from dialogue_core.errors import UserError
from launch import terminal
from launch.locks import is_locked
from launch.sweep.plan import Sweep, Trial, describe, open_sweep
from launch.sweep.settings import SweepStatus

RESULTS, ERRORS, LOCKS, QUEUED = "results", "errors", "locks", "queued.json"


def evaluation_key(settings: dict[str, Any]) -> str:
    return json.dumps(settings, sort_keys=True)


def read_result(sweep: Sweep, trial: Trial) -> dict[str, Any] | None:
    """The last line of its metrics, and the rows of each evaluation so far."""
    path = sweep.folder / RESULTS / f"{trial.name}.json"
    return json.loads(path.read_bytes()) if path.exists() else None


def states(sweep: Sweep) -> list[str]:
    """For each trial: done, running, queued, failed, stopped or new."""
    results, errors, locks, runs = (
        {path.stem for path in folder.iterdir()}
        if (folder := sweep.folder / name).exists()
        else set()
        for name in (RESULTS, ERRORS, LOCKS, "trials")
    )
    queued = functools.cache(lambda: _queued(sweep))  # a finished sweep needs no Slurm

    def state(trial: Trial) -> str:
        wanted = {evaluation_key(given) for given, _ in trial.evaluations}
        if trial.name in results and wanted <= (read_result(sweep, trial) or {})["scores"].keys():
            return "done"
        if trial.name in locks and is_locked(sweep.folder / LOCKS / trial.name):
            return "running"
        others = {"queued": queued(), "failed": errors, "stopped": runs}
        return next((name for name, trials in others.items() if trial.name in trials), "new")

    return list(map(state, sweep.trials))


def read_queued(sweep: Sweep) -> dict[str, str]:
    """The Slurm job that was last submitted for each trial."""
    path = sweep.folder / QUEUED
    return json.loads(path.read_bytes()) if path.exists() else {}


def _queued(sweep: Sweep) -> set[str]:
    if not (jobs := read_queued(sweep)) or not shutil.which("squeue"):
        return set()
    command = ["squeue", "--me", "--array", "--noheader", "--format=%i"]
    answer = subprocess.run(command, capture_output=True, text=True)
    if answer.returncode:
        raise UserError(f"squeue failed: {answer.stderr.strip()}")
    waiting = set(answer.stdout.split())
    return {trial for trial, job in jobs.items() if job in waiting}


def summary(all_states: list[str]) -> str:
    return ", ".join(f"{count:,} {state}" for state, count in Counter(all_states).items())


def print_status(flags: SweepStatus) -> None:
    sweep = open_sweep(flags)
    rows = []
    for trial, state in zip(sweep.trials, all_states := states(sweep), strict=True):
        error = sweep.folder / ERRORS / f"{trial.name}.txt"
        cause = error.read_text().strip().splitlines()[-1] if state == "failed" else None
        run = str(sweep.folder / "trials" / trial.name)
        rows.append(
            {
                "trial": trial.number,
                "state": state,
                "run": run,
                "settings": trial.varied,
                "error": cause,
            }
        )
    if flags.json:
        print(json.dumps(rows))
        return
    for trial, row in zip(sweep.trials, rows, strict=True):
        line = f"{trial.number:5}  {row['state']:8} {trial.name}  {describe(trial.varied)}"
        print(terminal.printable(line + (f"  {row['error']}" if row["error"] else "")))
    print(summary(all_states))
