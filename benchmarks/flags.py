"""The benchmarks' flags, and a row of their results."""

import dataclasses
import os
from pathlib import Path
from typing import Any, Literal

from tyro.conf import Positional

from data_builders import SAMPLE

Row = dict[str, Any]
Name = Literal[
    "pdnrg-train",
    "perplexity",
    "generate-gpt1",
    "generate-gpt2",
    "plan-checking",
    "md3",
    "aadr",
    "annotate",
]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Sources:
    data: Path | None = None
    """A Topical-Chat folder, in place of $DJAX_DATA/topical-chat."""

    @property
    def chats(self) -> Path:
        return self.data or _real("topical-chat") or SAMPLE / "topical_chat"

    @property
    def catalogue(self) -> Path:
        return _real("films/films.json") or SAMPLE / "catalogue.jsonl"


@dataclasses.dataclass(frozen=True)
class Flags(Sources):
    """Times each feature beside its peer. Real data comes from $DJAX_DATA, or else the sample."""

    names: Positional[tuple[Name, ...]] = ()
    """Default: all, but plan-checking only with --model."""
    base: str = "openai-community/openai-gpt"
    gpt2: str = "openai-community/gpt2"
    embeddings: str = "sentence-transformers/all-MiniLM-L6-v2"
    model: Path | None = None
    """A trained PD-NRG, for plan-checking."""
    repeats: int = 3
    json: bool = False
    profile: bool = False
    """Trace one more repeat of our side, and show its time by kind of operation."""


def _real(name: str) -> Path | None:
    return Path(folder, name) if (folder := os.environ.get("DJAX_DATA")) else None


def compare(name: str, unit: str, ours: dict[str, float], peer: dict[str, float]) -> Row:
    ratios = {
        "speedup": ours["rate"] / peer["rate"],
        "memory_share": ours["peak_gb"] / peer["peak_gb"],
    }
    return {"name": name, "unit": unit, **ratios, "ours": ours, "peer": peer}
