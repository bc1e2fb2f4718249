"""The sources of a catalogue: a file, GuessMovie's folder, or WikiMovies."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from data_builders import wikimovies
from dialogue_core.errors import UserError
from dialogue_core.files import expect_texts, field, located, read_records
from md3_jax.catalogue import Document
from md3_jax.catalogue_file import plain, read_catalogue
from md3_jax.dialogues import Dialogue, Turn
from md3_jax.settings import Columns

_DOCUMENTS, _DIALOGUES = "guessmovie_doc.json", "guessmovie_dialog.json"


def source_files(source: Path) -> list[Path]:
    if not source.is_dir():
        return [source]
    if (source / _DOCUMENTS).is_file():
        return [path for name in (_DOCUMENTS, _DIALOGUES) if (path := source / name).is_file()]
    if files := wikimovies.find_files(source):
        return files
    raise UserError(f"{source}: holds no {_DOCUMENTS}, no WikiMovies and no built data set")


def read_source(source: Path, columns: Columns) -> tuple[list[Document], dict[str, int]]:
    """The documents, and counts of what was left out."""
    if source.is_dir() and wikimovies.find_files(source):
        documents, skipped = wikimovies.read_wikimovies(source)
        return documents, {"texts without attributes skipped": skipped}
    documents, left_out = read_catalogue(source_files(source)[0], columns)
    counts = {
        f"columns left out ({', '.join(left_out)})": len(left_out),
        "empty texts": sum(not document.text for document in documents),
    }
    return documents, {what: count for what, count in counts.items() if count}


def recorded_dialogues(source: Path) -> list[tuple[str, Any]]:
    return read_records(source / _DIALOGUES) if (source / _DIALOGUES).is_file() else []


def dialogues_within(
    records: list[tuple[str, Any]], part: Sequence[Document]
) -> Iterator[Dialogue]:
    """Those whose target is in `part`. Candidates from other parts are dropped."""
    numbers = {document.name: number for number, document in enumerate(part)}
    attributes = {attribute for document in part for attribute in document.kb_full}
    for place, record in records:
        with located(place):
            target = numbers.get(" ".join(field(record, "tar_name", str).split()))
            names = expect_texts(field(record, "cand_names", list), '"cand_names"')
            turns, guess = [], None
            for turn in field(record, "dialog", list):
                if (act := plain(field(turn, "agent_act", str))) == "guess":
                    guess = numbers.get(str(turn.get("agent_value")))
                elif act in attributes:
                    value = turn.get("user_value")
                    said = field(turn, "agent_nl", str), field(turn, "user_nl", str)
                    turns.append(Turn(act, None if value is None else str(value), *said))
        if target is not None:
            candidates = [numbers[name] for name in names if name in numbers]
            yield Dialogue(target, candidates, turns, -1 if guess is None else guess)
