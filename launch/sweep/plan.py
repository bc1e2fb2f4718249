"""A sweep's trials and its folder. A trial is named by its settings, so edits redo nothing."""

import dataclasses
import hashlib
import json
from pathlib import Path
from typing import Any

import msgspec

from dialogue_core.errors import UserError
from dialogue_core.files import expect, located, read_yaml, write_json
from dialogue_core.locations import location
from launch.flags import PdnrgEval
from launch.md3.settings import Md3Eval, Md3Training
from launch.settings import PdnrgTraining, PlannerTraining, Training
from launch.sweep.file import Settings, SweepFile, build, convert, flat
from launch.sweep.settings import SweepSource

FORMAT = 1
_STORED = "sweep.json"
_BUNDLED = Path(__file__).parent / "files"
_KINDS: dict[str, tuple[Any, Any]] = {
    "pdnrg train": (PdnrgTraining, PdnrgEval),
    "pdnrg train-planner": (PlannerTraining, None),
    "md3 train": (Md3Training, Md3Eval),
}


@dataclasses.dataclass(frozen=True)
class Trial:
    number: int
    name: str
    varied: Settings
    job: Training
    evaluations: list[tuple[Settings, Any]]
    """Each as the file gives it, and as the command's settings."""


class Sweep:
    def __init__(self, file: SweepFile):
        self.file, self.folder = file, location(file.out)
        self.trials: list[Trial] = []
        names = set()
        for number, varied in enumerate(file.combinations()):
            with located(f"trial {number} ({describe(varied)})"):
                self.trials.append(trial := self._trial(number, varied))
                if trial.name in names:
                    raise UserError("trains the same model as an earlier one")
            names.add(trial.name)

    def _trial(self, number: int, varied: Settings) -> Trial:
        training, scoring = _KINDS[self.file.command]
        settings = flat(self.file.settings) | varied
        evaluations = settings.pop("eval", self.file.eval)
        if taken := {"out", "dry_run"} & settings.keys():
            raise UserError(f"{taken.pop()} is not for a trial to set")
        job = build(training, settings | {"out": ""})
        name = name_of(job)
        job = dataclasses.replace(job, out=Path(self.file.out, "trials", name))
        evaluations = evaluations if isinstance(evaluations, list) else [evaluations]
        if evaluations and not scoring:
            raise UserError("a planner has no eval; its validation perplexity is its result")
        common = {"models": [str(job.out)], "mesh": job.mesh}
        common |= {"data": job.data} if scoring is PdnrgEval else {}
        with located("eval"):
            given = [flat(expect(own, dict, "each entry")) for own in evaluations]
            scored = [(own, build(scoring, common | _with_sampling(own))) for own in given]
        return Trial(number, name, {k: v for k, v in varied.items() if k != "eval"}, job, scored)

    def claim(self) -> None:
        """Makes the folder, and refuses one that holds anything but a sweep."""
        folder = self.folder
        is_empty = folder.is_dir() and all(_STORED in path.name for path in folder.iterdir())
        if folder.exists() and not (is_empty or holds_sweep(Path(self.file.out))):
            raise UserError(f"{folder} exists and is not a sweep; choose another out")
        self.folder.mkdir(parents=True, exist_ok=True)
        write_json(
            self.folder / _STORED, {"format": FORMAT, "file": msgspec.to_builtins(self.file)}
        )


def open_sweep(flags: SweepSource) -> Sweep:
    source = flags.sweep
    if holds_sweep(source):
        stored = json.loads((location(source) / _STORED).read_bytes())
        if stored["format"] > FORMAT:
            raise UserError(f"{source} has format {stored['format']}: upgrade dialogue-jax")
        content = stored["file"] | {"out": str(source)}
    else:
        bundled = _BUNDLED / f"{source.name}.yaml"
        content = read_yaml(bundled if bundled.is_file() and not source.exists() else source)
    with located(source):
        content = {"out": f"runs/{source.stem}"} | expect(content, dict, "a sweep file")
        file = convert(content | ({"out": str(flags.out)} if flags.out else {}), SweepFile)
        file.settings |= {"data": str(flags.data)} if flags.data else {}
        return Sweep(file)


def holds_sweep(folder: Path) -> bool:
    return (location(folder) / _STORED).is_file()


def name_of(job: Training) -> str:
    """From the settings that are not at their defaults, so that a new setting renames nothing."""
    defaults = type(job)(data=Path(), out=Path()).resolved("")
    changed = {k: v for k, v in job.resolved(str(job.data)).items() if v != defaults[k]}
    changed |= {"tagger": str(tagger)} if (tagger := getattr(job, "tagger", None)) else {}
    return hashlib.sha256(json.dumps(changed, sort_keys=True).encode()).hexdigest()[:12]


def describe(settings: Settings) -> str:
    return " ".join(f"{name}={value}" for name, value in settings.items() if name != "eval")


def _with_sampling(settings: Settings) -> Settings:
    """As on the command line, these need no prefix."""
    short = ("samples", "top_p", "temperature")
    return {f"sampling.{k}" if k in short else k: v for k, v in settings.items()}
