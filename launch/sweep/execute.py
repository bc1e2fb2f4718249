"""Starts a sweep's jobs with submitit: on this machine, or as a Slurm array."""

import dataclasses
import os
import shutil
import signal
import time
from pathlib import Path
from typing import Any

import submitit

from dialogue_core.caches import cache_folder, keep_compiled_programs
from dialogue_core.errors import Stopped, UserError
from dialogue_core.files import write_json
from dialogue_core.locations import is_remote
from launch import cluster, terminal
from launch.locks import locked
from launch.settings import Devices
from launch.sweep import status
from launch.sweep.file import SweepFile
from launch.sweep.needs import check_inputs, disk_bytes
from launch.sweep.plan import Sweep, Trial, open_sweep
from launch.sweep.results import as_table, result_rows
from launch.sweep.settings import SweepRun, SweepTrial
from launch.sweep.work import group_trials, run_trials

_NO_TIME_LIMIT = 365 * 24 * 60  # minutes
_SLURM_DEFAULTS = {
    "time": 24 * 60,
    "job_name": "djax",
    "signal_delay_s": 120,
    "stderr_to_stdout": True,
}
_LARGEST_ARRAY = 1000  # Slurm's default MaxArraySize is 1,001
_MOST_REQUEUES = 100


@dataclasses.dataclass
class Job(submitit.helpers.Checkpointable):
    """Requeued as it stands: its runs resume by themselves."""

    file: SweepFile
    numbers: list[int]
    environment: dict[str, str | None] = dataclasses.field(default_factory=dict)

    def __call__(self) -> bool:
        for name, value in self.environment.items():
            os.environ.pop(name, None)
            os.environ |= {} if value is None else {name: value}
        if self.file.slurm is None:  # submitit ignores SIGTERM, and a local job isn't requeued
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        keep_compiled_programs()
        cluster.join(Devices(processes=None if self.file.slurm is not None else 1))
        sweep = Sweep(self.file)
        try:
            return run_trials(sweep, [sweep.trials[number] for number in self.numbers])
        except Stopped as stop:
            terminal.say(stop.message)
            if stop.signal == signal.SIGUSR2:  # Slurm's warning, at which submitit requeues
                signal.raise_signal(signal.SIGUSR2)
            # After SIGTERM, Slurm itself requeues a preempted job, and not a cancelled one.
            raise SystemExit(128 + stop.signal) from None


def run_sweep(flags: SweepRun) -> None:
    sweep = open_sweep(flags)
    states = status.states(sweep)
    missing = _missing(sweep, states)
    check_inputs(missing)
    needed = sum(disk_bytes(trial.job) for trial in missing)
    terminal.say(
        f"{len(sweep.trials):,} trials in {sweep.folder}: {status.summary(states)}. "
        f"The {len(missing):,} to run need about {needed / 1e9:,.2f} GB{_free_space(sweep)}."
    )
    if flags.dry_run:
        return
    sweep.claim()
    with locked(sweep.folder / ".lock", f"another process is running {sweep.folder}"):
        groups = group_trials(_missing(sweep, status.states(sweep)))
        if sweep.file.slurm is not None:
            _submit(sweep, groups, flags.jobs or sweep.file.jobs)
            terminal.say(f"Submitted {len(groups):,} jobs. See: djax sweep status {sweep.folder}")
            return
        _run_here(sweep, groups, flags.jobs or sweep.file.jobs or len(sweep.file.gpus) or 1)
    terminal.print_table(as_table(result_rows(sweep)))
    if set(states := status.states(sweep)) != {"done"}:
        raise UserError(f"{status.summary(states)}. See: djax sweep status {sweep.folder}")


def run_one_trial(flags: SweepTrial) -> None:
    sweep = open_sweep(flags)
    if not 0 <= flags.number < len(sweep.trials):
        raise UserError(f"the trials are numbered 0 to {len(sweep.trials) - 1}, not {flags.number}")
    trial = sweep.trials[flags.number]
    if flags.mesh:
        scored = [
            (given, dataclasses.replace(own, mesh=flags.mesh)) for given, own in trial.evaluations
        ]
        job = dataclasses.replace(trial.job, mesh=flags.mesh)
        trial = dataclasses.replace(trial, job=job, evaluations=scored)
    check_inputs([trial])
    cluster.on_leader(sweep.claim)
    if not run_trials(sweep, [trial]):
        raise UserError(f"trial {flags.number} failed")


def _missing(sweep: Sweep, states: list[str]) -> list[Trial]:
    pairs = zip(sweep.trials, states, strict=True)
    return [trial for trial, state in pairs if state in ("new", "stopped", "failed")]


def _free_space(sweep: Sweep) -> str:
    if is_remote(sweep.folder):
        return ""
    folder = Path(sweep.folder).resolve()
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    return f", of {shutil.disk_usage(existing).free / 1e9:,.0f} GB free"


def _logs(sweep: Sweep) -> Path:
    return cache_folder("sweep-logs") if is_remote(sweep.folder) else Path(sweep.folder / "logs")


def _submit(sweep: Sweep, groups: list[list[Trial]], at_once: int | None) -> None:
    queued = status.read_queued(sweep)
    settings = (
        _SLURM_DEFAULTS
        | (sweep.file.slurm or {})
        | ({"array_parallelism": at_once} if at_once else {})
    )
    settings["additional_parameters"] = {"requeue": True} | settings.get(
        "additional_parameters", {}
    )  # type: ignore[operator]
    try:
        executor = submitit.SlurmExecutor(_logs(sweep), max_num_timeout=_MOST_REQUEUES)
        executor.update_parameters(**settings)
        for start in range(0, len(groups), _LARGEST_ARRAY):
            own = groups[start : start + _LARGEST_ARRAY]
            jobs = executor.submit_array(
                [Job(sweep.file, [t.number for t in group]) for group in own]
            )
            queued |= {
                t.name: job.job_id for job, group in zip(jobs, own, strict=True) for t in group
            }
            write_json(sweep.folder / status.QUEUED, queued)
    except (ValueError, RuntimeError) as error:
        raise UserError(f"cannot submit to Slurm: {error}") from error


def _run_here(sweep: Sweep, groups: list[list[Trial]], at_once: int) -> None:
    executor = submitit.LocalExecutor(_logs(sweep))
    executor.update_parameters(timeout_min=_NO_TIME_LIMIT, stderr_to_stdout=True)
    waiting, total, done = groups[::-1], sum(map(len, groups)), 0
    running: dict[int, tuple[Any, list[Trial]]] = {}
    try:
        with terminal.progress("trials", 0, total) as show:
            while waiting or running:
                for slot in range(at_once):
                    if slot in running and running[slot][0].done():
                        job, group = running.pop(slot)
                        _note_crash(sweep, job, group)
                        show(done := done + len(group), "")
                    if slot not in running and waiting:
                        group = waiting.pop()
                        work = Job(
                            sweep.file, [t.number for t in group], _gpus_for(sweep, slot, at_once)
                        )
                        running[slot] = _start(executor, work), group
                time.sleep(0.2)
    except KeyboardInterrupt:
        terminal.say("Waiting for the running trials to save.")
        for job, _ in running.values():
            if not job.done():
                os.kill(int(job.job_id), signal.SIGTERM)  # its controller, which passes it on
        while not all(job.done() for job, _ in running.values()):
            time.sleep(0.2)
        raise


def _start(executor: submitit.LocalExecutor, work: Job) -> Any:
    """Deaf to Ctrl-C, at which submitit's controller would leave a job only a second to save."""
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        return executor.submit(work)
    finally:
        signal.signal(signal.SIGINT, handler)


def _gpus_for(sweep: Sweep, slot: int, at_once: int) -> dict[str, str | None]:
    """submitit's local executor would hide every GPU."""
    gpus = sweep.file.gpus
    visible = str(gpus[slot % len(gpus)]) if gpus else os.environ.get("CUDA_VISIBLE_DEVICES")
    shared = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"} if at_once > max(len(gpus), 1) else {}
    return {"CUDA_VISIBLE_DEVICES": visible, **shared}


def _note_crash(sweep: Sweep, job: Any, group: list[Trial]) -> None:
    """A job that was killed, as for lack of memory, could not write its own error."""
    if job.paths.result_pickle.exists() and job.exception() is None:
        return
    (sweep.folder / status.ERRORS).mkdir(exist_ok=True)
    for trial in group:
        (sweep.folder / status.ERRORS / f"{trial.name}.txt").write_text(
            f"its job ended early; see {job.paths.stdout}"
        )
