"""The flags of the sweep commands."""

import dataclasses
from pathlib import Path
from typing import Literal

from tyro.conf import Positional

from dialogue_core.settings import check_positive
from launch.settings import Devices


@dataclasses.dataclass(frozen=True, kw_only=True)
class SweepSource:
    sweep: Positional[Path]
    """A YAML file, the name of a bundled one, or the folder of a sweep that has started."""
    data: Path | None = None
    """In place of the file's."""
    out: Path | None = None
    """In place of the file's."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class SweepRun(SweepSource):
    """Run the trials of a sweep that are still missing."""

    jobs: int | None = None
    """At once, in place of the file's."""
    dry_run: bool = False
    """Check the file, count the trials and estimate the disk; start nothing."""

    def __post_init__(self) -> None:
        check_positive(self, "jobs")


@dataclasses.dataclass(frozen=True, kw_only=True)
class SweepTrial(SweepSource, Devices):
    """Run one trial in this process, as a TPU VM or a Kubernetes job does."""

    number: Positional[int]
    """From 0."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class SweepStatus(SweepSource):
    """Show the state of each trial."""

    json: bool = False


@dataclasses.dataclass(frozen=True, kw_only=True)
class SweepResults(SweepSource):
    """Print the scores, with their means and intervals over seeds."""

    format: Literal["table", "csv", "json"] = "table"
