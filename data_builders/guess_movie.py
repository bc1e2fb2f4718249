"""The TFDS builder of GuessMovie: a catalogue, split 70/30, with simulated dialogues.

A record is a document with the dialogues that have it as their target. Nested sequences need
TensorFlow, so the dialogues' turns lie in one list and name their dialogue. Dialogues name
documents by `number`, within their own split; a recorded guess outside it is -1.
"""

import random
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from data_builders.building import DataSet, SourceBuilder, items
from data_builders.catalogues import dialogues_within, read_source, recorded_dialogues, source_files
from dialogue_core.errors import UserError
from md3_jax.catalogue import Document, Facts, Parts, split_catalogue
from md3_jax.dialogues import Dialogue, Turn, simulate
from md3_jax.settings import Columns

_DIALOGUES_PER_DOCUMENT = {"train": 3, "validation": 1, "test": 1}
_MOST_TARGETS = 12_000  # of a part; GuessMovie has about as many dialogues


class GuessMovie(SourceBuilder):
    VERSION = tfds.core.Version("1.0.0")

    def __init__(self, *, source: Path, data_dir: Path, columns: Columns = Columns()):
        self.columns = columns
        super().__init__(source=source, data_dir=data_dir, salt=f"{source.suffix} {columns}")

    def input_files(self) -> list[Path]:
        return source_files(self.source)

    def _info(self) -> tfds.core.DatasetInfo:
        text, sequence = tfds.features.Text(), tfds.features.Sequence
        features = {
            "number": np.int32,
            "name": text,
            "text": text,
            "kb": sequence({"attribute": text, "value": text}),
            "kb_full": sequence({"attribute": text, "value": text}),
            "guesses": tfds.features.Tensor(shape=(None,), dtype=np.int32),
            "candidates": sequence({"dialogue": np.int32, "number": np.int32}),
            "turns": sequence({"dialogue": np.int32} | dict.fromkeys(Turn._fields, text)),
        }
        return tfds.core.DatasetInfo(
            builder=self,
            description="Documents with attributes, and dialogues simulated as in Liu et al. 2021.",
            homepage="https://github.com/laddie132/MD3",
            features=tfds.features.FeaturesDict(features),
            metadata=tfds.core.MetadataDict(),
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        documents, left_out = read_source(self.source, self.columns)
        if not any(document.kb_full for document in documents):
            raise UserError(f"{self.source}: no document has attributes; give each a column")
        self.info.metadata["source"] = {"documents": len(documents)} | left_out
        recorded, examples = recorded_dialogues(self.source), {}
        parts = split_catalogue(documents)._asdict()
        for split, part in parts.items():
            if len(part) < 2:
                raise UserError(
                    f"{self.source}: {len(documents)} documents are too few; the {split} part "
                    "needs two or more, which takes about 30 different texts"
                )
            dialogues = list(
                dialogues_within(recorded, part) if recorded else _simulate(split, part)
            )
            self.info.metadata[split] = {"documents": len(part), "dialogues": len(dialogues)}
            examples[split] = self._generate_examples(part, dialogues)
        return examples

    def _generate_examples(
        self, documents: list[Document], all_dialogues: list[Dialogue]
    ) -> Iterator[tuple[int, Any]]:
        by_target = defaultdict(list)
        for dialogue in all_dialogues:
            by_target[dialogue.target].append(dialogue)
        for number, document in enumerate(documents):
            dialogues = by_target[number]
            yield (
                number,
                {
                    "number": number,
                    "name": document.name,
                    "text": document.text,
                    "kb": _flatten(document.kb),
                    "kb_full": _flatten(document.kb_full),
                    "guesses": [dialogue.guess for dialogue in dialogues],
                    "candidates": [
                        {"dialogue": n, "number": candidate}
                        for n, dialogue in enumerate(dialogues)
                        for candidate in dialogue.candidates
                    ],
                    "turns": [
                        turn._asdict() | {"dialogue": n, "value": turn.value or ""}
                        for n, dialogue in enumerate(dialogues)
                        for turn in dialogue.turns
                    ],
                },
            )


def _simulate(split: str, part: list[Document]) -> Iterator[Dialogue]:
    rng = random.Random(split)
    for number in range(min(len(part), _MOST_TARGETS)):
        for _ in range(_DIALOGUES_PER_DOCUMENT[split]):
            yield simulate(part, number, rng)


def read_parts(data: DataSet) -> tuple[Parts, list[Dialogue]]:
    """The documents, and the dialogues of the training part."""
    records = {split: data.records(split) for split in Parts._fields}
    parts = Parts(*(list(map(_document, records[split])) for split in Parts._fields))
    return parts, [dialogue for record in records["train"] for dialogue in _dialogues(record)]


def _flatten(facts: Facts) -> list[dict[str, str]]:
    return [
        {"attribute": name, "value": value} for name, values in facts.items() for value in values
    ]


def _facts(sequence: dict[str, Any]) -> Facts:
    facts: Facts = {}
    for attribute, value in items(sequence, "attribute", "value"):
        facts[attribute] = (*facts.get(attribute, ()), value)
    return facts


def _document(record: dict[str, Any]) -> Document:
    name, text = record["name"].decode(), record["text"].decode()
    return Document(name, text, _facts(record["kb"]), _facts(record["kb_full"]))


def _dialogues(record: dict[str, Any]) -> Iterator[Dialogue]:
    turns: list[list[Turn]] = [[] for _ in record["guesses"]]
    for dialogue, attribute, value, *said in items(record["turns"], "dialogue", *Turn._fields):
        turns[dialogue].append(Turn(attribute, value or None, *said))
    hands: list[list[int]] = [[] for _ in turns]
    for dialogue, number in items(record["candidates"], "dialogue", "number"):
        hands[dialogue].append(number)
    for hand, own_turns, guess in zip(hands, turns, record["guesses"], strict=True):
        yield Dialogue(int(record["number"]), hand, own_turns, int(guess))
