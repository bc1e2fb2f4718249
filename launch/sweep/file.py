"""A sweep file, and the settings of the trials that it describes."""

import dataclasses
import difflib
import itertools
import math
import random
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from flax import traverse_util

from dialogue_core.errors import UserError

T = TypeVar("T")
Settings = dict[str, Any]
Count = Annotated[int, msgspec.Meta(ge=1)]

MOST_TRIALS = 100_000


class Draw(msgspec.Struct, forbid_unknown_fields=True):
    uniform: tuple[float, float] | None = None
    log_uniform: tuple[float, float] | None = None
    integer: tuple[int, int] | None = None
    choice: list[Any] | None = None

    def __post_init__(self) -> None:
        if sum(map(bool, msgspec.structs.astuple(self))) != 1:
            raise ValueError("give one of uniform, log_uniform, integer and choice")
        if self.log_uniform and min(self.log_uniform) <= 0:
            raise ValueError("log_uniform needs bounds above 0")

    def draw(self, rng: random.Random) -> Any:
        if self.choice:
            return rng.choice(self.choice)
        if self.integer:
            return rng.randint(*sorted(self.integer))
        if self.uniform:
            return float(f"{rng.uniform(*self.uniform):.6g}")
        return float(f"{math.exp(rng.uniform(*map(math.log, self.log_uniform or ()))):.6g}")


class Search(msgspec.Struct, forbid_unknown_fields=True):
    trials: Count
    settings: dict[str, Draw]
    seed: int = 0


class SweepFile(msgspec.Struct, forbid_unknown_fields=True):
    command: Literal["pdnrg train", "pdnrg train-planner", "md3 train"]
    out: str
    settings: Settings = {}
    grid: dict[str, Annotated[list[Any], msgspec.Meta(min_length=1)]] = {}
    cases: list[Settings] = []
    random: Search | None = None
    seeds: list[int] = []
    eval: Settings | list[Settings] = []
    jobs: Count | None = None
    gpus: list[int] = []
    slurm: Settings | None = None

    def combinations(self) -> list[Settings]:
        """What each trial adds to `settings`: the product of cases, grid, draws and seeds."""
        draws = self.random.trials if self.random else 1
        sizes = [len(self.cases) or 1, *map(len, self.grid.values()), draws, len(self.seeds) or 1]
        if math.prod(sizes) > MOST_TRIALS:
            raise UserError(f"{math.prod(sizes):,} trials are over the limit of {MOST_TRIALS:,}")
        factors = [self.cases or [{}], *([{k: v} for v in vs] for k, vs in self.grid.items())]
        if search := self.random:
            # A stream for each draw and setting, so that adding either changes no earlier trial.
            points = (
                {
                    k: v.draw(random.Random(f"{search.seed} {n} {k}"))
                    for k, v in search.settings.items()
                }
                for n in range(search.trials)
            )
            factors.append(list({repr(point): point for point in points}.values()))
        factors.append([{"seed": seed} for seed in self.seeds] or [{}])
        return list(map(_merge, itertools.product(*factors)))


def flat(settings: Settings) -> Settings:
    """With names as the settings classes have them: sizes.hidden, learning_rate."""
    nested = {name: value for name, value in settings.items() if name != "eval"}
    items = traverse_util.flatten_dict(nested).items()
    names = {".".join(map(str, path)).strip().lstrip("-").replace("-", "_"): v for path, v in items}
    return names | {name: settings[name] for name in settings.keys() - nested.keys()}


def _merge(parts: tuple[Settings, ...]) -> Settings:
    merged: Settings = {}
    for part in map(flat, parts):
        if twice := merged.keys() & part.keys():
            raise UserError(f"{twice.pop()} is varied in two places")
        merged |= part
    return merged


def convert(value: Any, kind: type[T]) -> T:
    try:
        return msgspec.convert(value, kind, strict=False, dec_hook=lambda kind, value: kind(value))
    except msgspec.ValidationError as error:
        raise UserError(str(error).replace("`$.", "`")) from error


def build(kind: type[T], settings: Settings) -> T:
    """A command's settings, checked as its flags would be."""
    known = _fields(kind)
    for name in settings:
        if name not in known:
            close = difflib.get_close_matches(name, known, 1)
            raise UserError(
                f"{name} is not a setting" + (f"; did you mean {close[0]}?" if close else "")
            )
    values = {name: _as_flag(value, known[name]) for name, value in settings.items()}
    return convert(traverse_util.unflatten_dict(values, sep="."), kind)


def _as_flag(value: Any, default: Any) -> Any:
    if isinstance(default, tuple) and not isinstance(value, list):
        return [value]
    return str(value) if isinstance(value, Path) else value


def _fields(kind: Any) -> dict[str, Any]:
    fields = {}
    for field in dataclasses.fields(kind):
        if dataclasses.is_dataclass(group := field.default_factory):
            fields |= {f"{field.name}.{name}": value for name, value in _fields(group).items()}
        else:
            fields[field.name] = field.default
    return fields
