"""What a sweep needs before it starts: its input files, and room on the disk."""

import functools
from collections.abc import Sequence
from pathlib import Path

from data_builders.downloads import CORPORA
from dialogue_core.errors import UserError
from dialogue_core.files import located
from launch.md3.settings import Md3Training
from launch.settings import PdnrgTraining, Training
from launch.sweep.plan import Trial
from pdnrg_jax import pretrained
from pdnrg_jax.policy import load_policy

_SMALL_MODEL = 20e6
_load_config = functools.cache(pretrained.load_config)


def check_inputs(trials: Sequence[Trial]) -> None:
    checked = set()
    for trial in trials:
        with located(f"trial {trial.number}"):
            for flags in (trial.job, *(flags for _, flags in trial.evaluations)):
                for name in ("data", "tagger", "questions", "plan"):
                    if (value := getattr(flags, name, None)) and (name, value) not in checked:
                        checked.add((name, value))
                        _check(name, value)
            if isinstance(trial.job, PdnrgTraining):
                _load_config(trial.job.base)


def _check(name: str, value: Path | str) -> None:
    if name == "plan":
        if value != "gold":
            load_policy(value)
    elif not (Path(value).exists() or (name == "data" and str(value) in CORPORA)):
        raise UserError(f"{name} is {value}, and there is no such file or folder")


def disk_bytes(job: Training) -> float:
    """An estimate for one trial: its model, and checkpoints with Adam's two moments."""
    if isinstance(job, PdnrgTraining):
        c = _load_config(job.base)
        weights = c.width * (c.vocabulary + c.positions + c.layers * (4 * c.width + 2 * c.inner))
        return 4 * weights * (1 + 3 * (job.keep_checkpoints + bool(job.validate_every)))
    if isinstance(job, Md3Training):
        catalogue = 1.5 * job.data.stat().st_size if job.data.is_file() else _SMALL_MODEL
        hidden = job.sizes.hidden  # the paper agent's embeddings, and its GRUs
        return catalogue + (
            4 * (61_000 * hidden + 120 * hidden**2) if job.agent == "paper" else 2e6
        )
    return _SMALL_MODEL
