"""Reads a user's conversations: JSON Lines of `{turns or messages, knowledge, split}`."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dialogue_core.errors import UserError
from dialogue_core.files import expect, expect_texts, field, located, read_records
from dialogue_core.sentences import split_sentences
from pdnrg_jax.annotation import BareConversation, BareTurn, alternate

_HELD_OUT = 0.05  # for each of valid and test
_NOT_SPEAKERS = ("system", "developer", "tool", "function")


class OwnConversations:
    def __init__(self, path: Path):
        self._path = path
        self._by_split: dict[str, list[BareConversation]] = {}
        for number, (place, record) in enumerate(read_records(path), 1):
            with located(place):
                record = {
                    k.strip().lower(): v for k, v in expect(record, dict, "the record").items()
                }
                turns = list(_turns(record))
                knowledge = expect_texts(field(record, "knowledge", list, []), '"knowledge"')
                split = field(record, "split", str, "").strip().lower()
                if not re.fullmatch(r"\w*", split, re.ASCII) or split == "all":
                    raise UserError(
                        f'"split" must be a word such as train, valid or test, not {split!r}'
                    )
            facts = tuple(
                dict.fromkeys(fact for text in knowledge for fact in split_sentences(text))
            )
            conversation = BareConversation(str(number), turns, (facts, facts), {})
            self._by_split.setdefault(split, []).append(conversation)
        self._share_out(self._by_split.pop("", []))
        self.splits = sorted(self._by_split)
        if not self.splits:
            raise UserError(f"{path}: holds no conversations")

    def files(self) -> list[Path]:
        return [self._path]

    def read(self, split: str, missing: Counter[str]) -> list[BareConversation]:
        conversations = []
        for conversation in self._by_split[split]:
            said = [turn for turn in conversation.turns if turn.text]
            missing["messages"] += len(conversation.turns) - len(said)
            conversations.append(conversation._replace(turns=alternate(said)))
        if not any(conversation.turns for conversation in conversations):
            raise UserError(f"{self._path}: the split {split} holds no turns")
        return conversations

    def _share_out(self, unplaced: list[BareConversation]) -> None:
        """By a hash of the turns, so that equal conversations stay together."""
        digests = [hashlib.sha256(repr(c.turns).encode()).digest() for c in unplaced]
        ordered = sorted({digest for digest, c in zip(digests, unplaced, strict=True) if c.turns})
        # If the user has made splits, the rest is for training.
        size = 0 if self._by_split or len(ordered) < 3 else max(1, round(_HELD_OUT * len(ordered)))
        held_out = dict.fromkeys(ordered[:size], "test") | dict.fromkeys(
            ordered[size : 2 * size], "valid"
        )
        for digest, conversation in zip(digests, unplaced, strict=True):
            self._by_split.setdefault(held_out.get(digest, "train"), []).append(conversation)


def _turns(record: dict[str, Any]) -> Iterator[BareTurn]:
    """A message that is nobody's turn comes as a blank one, which is counted and left out."""
    if record.get("messages") is None:
        texts = expect_texts(field(record, "turns", list), '"turns"')
        yield from (BareTurn(" ".join(text.split()), n % 2) for n, text in enumerate(texts))
        return
    speakers: dict[str, int] = {}
    for message in field(record, "messages", list):
        role = field(message, "role", str).strip().lower()
        if role in _NOT_SPEAKERS:
            yield BareTurn("", 0)
            continue
        if speakers.setdefault(role, len(speakers)) > 1:
            raise UserError(f"a conversation has two speakers, and this has {', '.join(speakers)}")
        if isinstance(content := message.get("content"), list):
            text = " ".join(field(part, "text", str, "") for part in content)
        else:
            text = field(message, "content", str, "")
        yield BareTurn(" ".join(text.split()), speakers[role])
