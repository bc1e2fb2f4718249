"""The MRC reader's extractions, which are cached: they take minutes on a CPU."""

import hashlib
import json
from collections.abc import Sequence

import filelock

from dialogue_core.caches import cache_folder
from dialogue_core.files import read_json, write_json
from launch import terminal
from md3_jax.baselines.mrc import Reader, Span, no_answer_threshold, pairs_of
from md3_jax.catalogue import Document
from md3_jax.schema import Schema

_THRESHOLD_DOCUMENTS = 150


def extract_spans(
    reader: Reader, documents: Sequence[Document], held_out: Sequence[Document], schema: Schema
) -> list[list[str]]:
    """[documents, attributes]. `held_out` sets each attribute's no-answer threshold."""
    held_out, width = held_out[:_THRESHOLD_DOCUMENTS], len(schema.attributes)
    tuning, spans = (_extract(reader, pairs_of(part, schema)) for part in (held_out, documents))
    thresholds = [
        no_answer_threshold(tuning[a::width], [document.kb.get(name, ()) for document in held_out])
        for a, name in enumerate(schema.attributes)
    ]
    texts = [s.text if s.score > thresholds[n % width] else "" for n, s in enumerate(spans)]
    return [texts[start : start + width] for start in range(0, len(texts), width)]


def _extract(reader: Reader, pairs: list[tuple[str, str]]) -> list[Span]:
    name = hashlib.sha256(json.dumps([reader.identity, pairs]).encode()).hexdigest()[:32]
    path = cache_folder("extractions") / f"{name}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(path.with_suffix(".lock")):
        if not path.exists():
            with terminal.progress("extracting", 0, len(pairs)) as show:
                write_json(path, reader.extract(pairs, lambda done: show(done, "")), indent=None)
    return [Span(*span) for span in read_json(path)]
