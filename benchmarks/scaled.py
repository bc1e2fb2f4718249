"""The real inputs, cut or copied to another size."""

import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from benchmarks.flags import Sources
from data_builders.topical_chat import AnnotatedTopicalChat, read_conversations
from launch.data import open_data
from md3_jax.catalogue_file import read_catalogue
from pdnrg_jax.conversation import pick_examples

_USUAL_REQUESTS = 10
_USUAL_TRIALS = 100


def write_inputs(sources: Sources, scale: float, folder: Path) -> None:
    """Each copy's texts carry its number, so that no cache has met them."""
    conversations = read_conversations(open_data(AnnotatedTopicalChat, sources.chats), "train")
    documents = read_catalogue(sources.catalogue).documents
    turns = pick_examples(conversations, round(scale * _USUAL_REQUESTS))
    files: dict[str, Iterable[Any]] = {
        "chats.jsonl": (
            {"turns": [f"{n} {turn.text}" for turn in c.turns], "knowledge": c.reading_sets[0]}
            for n, c in _copies(conversations, scale)
        ),
        "catalogue.jsonl": (
            {"name": f"{d.name} {n}", "text": f"{n} {d.text}", **d.kb_full}
            for n, d in _copies(documents, scale)
        ),
        "requests.jsonl": (
            {"history": e.history, "knowledge": e.conversation.reading_sets[0]} for e in turns
        ),
        "sweep.yaml": [
            {
                "command": "md3 train",
                "out": "sweep",
                "settings": {"data": "catalogue.jsonl"},
                "seeds": list(range(round(scale * _USUAL_TRIALS))),
            }
        ],
    }
    for name, records in files.items():
        (folder / name).write_text("".join(json.dumps(record) + "\n" for record in records))
    facts = (fact for _, c in _copies(conversations[:10], scale) for fact in c.reading_sets[0])
    (folder / "facts.txt").write_text("\n".join(facts), encoding="utf-8")


def _copies(items: Sequence[Any], scale: float) -> Iterator[tuple[int, Any]]:
    endless = ((copy, item) for copy in itertools.count() for item in items)
    return itertools.islice(endless, round(scale * len(items)))
