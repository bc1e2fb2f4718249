"""The work of one job of a sweep: a trial, or MD3 trials that train as one program."""

import contextlib
import dataclasses
import hashlib
import traceback
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dialogue_core import model_folder
from dialogue_core.errors import UserError
from dialogue_core.files import write_json
from dialogue_core.locations import location
from launch import terminal
from launch.cluster import is_leader, on_leader
from launch.locks import locked
from launch.md3 import evaluate as md3_evaluate
from launch.md3 import train as md3
from launch.md3.settings import POLICY_SETTINGS, Md3Training
from launch.metrics_log import read_metrics
from launch.pdnrg import evaluate as pdnrg_evaluate
from launch.pdnrg.train import train_pdnrg, train_planner
from launch.settings import PdnrgTraining
from launch.sweep import status
from launch.sweep.plan import Sweep, Trial, name_of

_LARGEST_GROUP = 16


def group_trials(trials: Sequence[Trial]) -> list[list[Trial]]:
    groups = defaultdict(list)
    for trial in trials:
        job = trial.job
        if isinstance(job, Md3Training) and not job.joint and not location(job.out).exists():
            job = dataclasses.replace(job, seed=0, policy_learning_rate=1, out=Path())
        groups[job].append(trial)
    size = _LARGEST_GROUP
    return [own[n : n + size] for own in groups.values() for n in range(0, len(own), size)]


def run_trials(sweep: Sweep, trials: Sequence[Trial]) -> bool:
    """Whether all succeeded. A failure is written down, and the others go on."""
    examiner, failed = md3_evaluate.Examiner(), False
    with contextlib.ExitStack() as stack:
        for trial in trials:
            lock = locked(
                sweep.folder / status.LOCKS / trial.name, f"trial {trial.number} is running"
            )
            on_leader(lambda: stack.enter_context(lock))  # noqa: B023
        untrained = [trial for trial in trials if not model_folder.holds_model(trial.job.out)]
        if len(untrained) > 1:
            _train_together(sweep, untrained)
        for trial in trials:
            error_file = sweep.folder / status.ERRORS / f"{trial.name}.txt"
            try:
                _train(sweep, trial.job)
                _score(sweep, trial, examiner)
                on_leader(lambda: error_file.unlink(missing_ok=True))  # noqa: B023
            except Exception as error:
                is_plain = isinstance(error, UserError | OSError)
                message, failed = str(error) if is_plain else traceback.format_exc(), True
                terminal.say(f"Trial {trial.number} failed: {message}")
                if is_leader():
                    error_file.parent.mkdir(exist_ok=True)
                    error_file.write_text(message)
    return not failed


def _train_together(sweep: Sweep, trials: list[Trial]) -> None:
    name = hashlib.sha256(" ".join(trial.name for trial in trials).encode()).hexdigest()[:12]
    try:
        jobs: list[Any] = [trial.job for trial in trials]
        pretrained = _pretrained(sweep, jobs[0])
        jobs = [dataclasses.replace(job, pretrained=pretrained) for job in jobs]
        md3.train_together(jobs, Path(sweep.file.out, "groups", name))
    except Exception as error:  # one that diverges must not take the others with it
        terminal.say(f"The trials failed together ({error}), so each now runs alone.")


def _train(sweep: Sweep, job: Any) -> None:
    if model_folder.holds_model(job.out):
        return
    if isinstance(job, Md3Training):
        md3.train_md3(dataclasses.replace(job, pretrained=_pretrained(sweep, job)))
    elif isinstance(job, PdnrgTraining):
        train_pdnrg(job)
    else:
        train_planner(job)


def _pretrained(sweep: Sweep, job: Md3Training) -> Path:
    if job.pretrained:
        return job.pretrained
    shared = dataclasses.replace(
        job, **{name: getattr(Md3Training, name) for name in POLICY_SETTINGS}
    )
    out = Path(sweep.file.out, "pretraining", name_of(shared))
    md3.pretrain_md3(dataclasses.replace(shared, out=out))
    return out


def _score(sweep: Sweep, trial: Trial, examiner: md3_evaluate.Examiner) -> None:
    path = sweep.folder / status.RESULTS / f"{trial.name}.json"
    last_line = read_metrics(location(trial.job.out))[-1]
    result = status.read_result(sweep, trial) or {"training": last_line, "scores": {}}

    def write() -> None:
        path.parent.mkdir(exist_ok=True)
        write_json(path, result, indent=None)

    on_leader(write)
    for given, flags in trial.evaluations:
        if (key := status.evaluation_key(given)) not in result["scores"]:
            if isinstance(trial.job, Md3Training):
                result["scores"][key] = examiner.score(trial.job.out, flags)
            else:
                (result["scores"][key],) = pdnrg_evaluate.score_models(flags)
            on_leader(write)
