"""Act-labelled sentences: the bundled ones, a user's, and the corpora SwDA and MRDA."""

import csv
import functools
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from data_builders import SAMPLE
from dialogue_core.errors import UserError
from dialogue_core.files import field, located, read_text
from pdnrg_jax.judge import ActJudge
from pdnrg_jax.plan import parse_act
from pdnrg_jax.tagger import Tagger


def _by_tag(**tags_of_act: str) -> dict[str, str]:
    return {tag: act for act, tags in tags_of_act.items() for tag in tags.split()}


_SWDA = _by_tag(
    Statement="sd sv",
    PropQ="qy qy^d bh ^g",
    SetQ="qw qw^d",
    ChoiceQ="qrr",
    Directive="ad",
    Commissive="oo_co_cc",
    Feedback="b ba br",
    Thanking="ft",
    Apology="fa bd",
    Salutation="fc fp",
)
_MRDA_GENERAL = _by_tag(PropQ="qy", SetQ="qw", ChoiceQ="qr qrr")
_MRDA_FULL = _by_tag(
    Statement="s df e",
    Directive="co cs",
    Commissive="cc",
    Feedback="b bk ba br",
    Thanking="ft fw",
    Apology="fa",
)


class Labelled(NamedTuple):
    texts: list[str]
    acts: list[str]


class ActCorpus(NamedTuple):
    name: str
    train: Labelled
    test: Labelled
    skipped: int
    """Training sentences whose tag maps to no act."""


@functools.cache
def default_tagger() -> Tagger:
    return Tagger.fit(*read_tsv(SAMPLE / "acts.tsv"))


@functools.cache
def default_judge() -> ActJudge:
    return ActJudge(*read_tsv(SAMPLE / "judge_acts.tsv"))


def fit_tagger(corpora: Sequence[ActCorpus]) -> Tagger:
    return Tagger.fit(
        [text for corpus in corpora for text in corpus.train.texts],
        [act for corpus in corpora for act in corpus.train.acts],
    )


def read_corpora(source: Path) -> list[ActCorpus]:
    """A TSV file, "sample", or the corpora in or under a folder."""
    if not source.is_dir():
        path = SAMPLE / "acts.tsv" if str(source) == "sample" and not source.exists() else source
        return [ActCorpus(str(source), read_tsv(path), Labelled([], []), 0)]
    corpora = []
    for folder in (
        source.resolve(),
        *sorted(source.glob("*_data")),
        *sorted(source.glob("*/*_data")),
    ):
        if folder.name == "swda_data":
            files = (sorted(folder.glob(f"{split}/*.txt")) for split in ("train", "test"))
            corpora.append(
                _read_transcripts("SwDA", *files, columns=3, act_of=lambda t: _SWDA.get(t[0]))
            )
        elif folder.name == "mrda_data":
            files = ([folder / f"{split}_set.txt"] for split in ("train", "test"))
            corpora.append(_read_transcripts("MRDA", *files, columns=5, act_of=_mrda_act))
    if not corpora:
        raise UserError(f"{source} holds neither swda_data nor mrda_data")
    return corpora


def read_tsv(path: Path) -> Labelled:
    """A table with the columns `act` and `text`."""
    reader = csv.reader(io.StringIO(read_text(path)), delimiter="\t")
    rows = ([" ".join(cell.split()) for cell in row] for row in reader if "".join(row).strip())
    header = [name.lower() for name in next(rows, [])]
    if not {"act", "text"} <= set(header):
        raise UserError(
            f"{path}: the first line must name the columns act and text, with a tab between"
        )
    labelled = Labelled([], [])
    for row in rows:
        with located(f"{path}, line {reader.line_num}"):
            if any(row[len(header) :]):
                raise UserError("has more cells than the header")
            cells = dict(zip(header, row, strict=False))
            labelled.acts.append(parse_act(field(cells, "act", str)))
            labelled.texts.append(field(cells, "text", str))
    return labelled


def _mrda_act(tags: list[str]) -> str | None:
    _, general, full = tags
    return _MRDA_GENERAL.get(general) or _MRDA_FULL.get(full)


def _read_transcripts(
    name: str, *splits: list[Path], columns: int, act_of: Callable[[list[str]], str | None]
) -> ActCorpus:
    train, test = ([(row[1], act_of(row[2:])) for row in _rows(paths, columns)] for paths in splits)
    kept = [
        Labelled([text for text, act in pairs if act], [act for _, act in pairs if act])
        for pairs in (train, test)
    ]
    return ActCorpus(name, kept[0], kept[1], len(train) - len(kept[0].texts))


def _rows(paths: Iterable[Path], columns: int) -> Iterator[list[str]]:
    for path in paths:
        for number, line in enumerate(read_text(path).split("\n"), 1):
            if line.strip():
                if len(cells := line.strip().split("|")) != columns:
                    raise UserError(f"{path}, line {number}: needs {columns} cells, with | between")
                yield cells
