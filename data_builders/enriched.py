"""Enriched Topical-Chat: the paper's own annotations, which point into the reading sets."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from dialogue_core.errors import UserError
from dialogue_core.files import expect_texts, field
from pdnrg_jax.annotation import BareTurn
from pdnrg_jax.knowledge import THRESHOLD
from pdnrg_jax.plan import Sentence, parse_act


def annotations(
    record: dict[str, Any], reading: dict[str, Any], missing: Counter[str]
) -> tuple[tuple[Sentence, ...], str | None]:
    """A turn's sentences, and its own fact."""
    texts = expect_texts(field(record, "message", list), '"message"')
    segments = field(record, "segmented_annotations", list)
    if len(texts) != len(segments):
        raise UserError(f"has {len(texts)} sentences, and annotations for {len(segments)}")

    def fact_of(owner: Any, name: str) -> str | None:
        pointer = field(owner, name, dict, {})
        try:
            if pointer.get("score", 0) < THRESHOLD:
                return None
            fact = " ".join(_follow(pointer, reading, record["agent"]).split())
        except LookupError:
            fact = ""
        except TypeError as error:
            raise UserError(f'"{name}" is not a pointer to knowledge: {pointer}') from error
        missing["annotated facts"] += not fact
        return fact or None

    sentences = []
    for text, segment in zip(texts, segments, strict=True):
        act = parse_act(field(segment, "da", str).strip("<>"))
        if text.strip():
            sentences.append(Sentence(" ".join(text.split()), act, fact_of(segment, "gt_ks")))
    return tuple(sentences), fact_of(record, "gt_turn_ks")


def cited(turns: Sequence[BareTurn], speaker: int) -> list[str]:
    """The facts that a speaker's annotations point to. They may be cut unlike our sentences."""
    own = [turn for turn in turns if turn.speaker == speaker]
    return [
        fact for t in own for fact in (t.knowledge, *(s.knowledge for s in t.sentences)) if fact
    ]


def _follow(pointer: dict[str, Any], reading: dict[str, Any], agent: str) -> str:
    section = pointer["section"]
    if pointer["ds"] == "fun_facts":
        return reading[agent][section]["fun_facts"][pointer["index"]]
    text = (
        reading["article"][section]
        if pointer["ds"] == "article"
        else reading[agent][section]["lead"]
    )
    return text[pointer["start_index"] : pointer["end_index"]]
