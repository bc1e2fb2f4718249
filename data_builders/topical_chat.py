"""The TFDS builder of annotated Topical-Chat.

A record is a conversation. Nested sequences need TensorFlow, so its sentences lie in one list and
name their turn. `knowledge` is a place in `facts`, or -1.
"""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from data_builders import acts
from data_builders.building import DataSet, SourceBuilder, items
from data_builders.own_conversations import OwnConversations
from data_builders.topical_chat_files import Corpus
from pdnrg_jax.annotation import annotate
from pdnrg_jax.conversation import Conversation, Turn
from pdnrg_jax.plan import ACTS, Sentence
from pdnrg_jax.tagger import Tagger


class AnnotatedTopicalChat(SourceBuilder):
    VERSION = tfds.core.Version("1.0.0")

    def __init__(self, *, source: Path, data_dir: Path, tagger: Tagger | None = None):
        """`source` is a Topical-Chat folder, or a user's file of conversations."""
        self._corpus = Corpus(source) if source.is_dir() else OwnConversations(source)
        self._tagger = tagger or acts.default_tagger()
        super().__init__(source=source, data_dir=data_dir, salt=self._tagger.identity)

    def input_files(self) -> list[Path]:
        return self._corpus.files()

    def _info(self) -> tfds.core.DatasetInfo:
        text, sequence = tfds.features.Text(), tfds.features.Sequence
        act = tfds.features.ClassLabel(names=ACTS)
        features = {
            "number": np.int32,
            "name": text,
            "facts": sequence({"text": text, "speaker": np.int32, "topic": text}),
            "turns": sequence({"speaker": np.int32, "knowledge": np.int32, "topics": text}),
            "sentences": sequence(
                {"text": text, "turn": np.int32, "act": act, "knowledge": np.int32}
            ),
        }
        return tfds.core.DatasetInfo(
            builder=self,
            description="Topical-Chat (Gopalakrishnan et al. 2019), annotated automatically.",
            homepage="https://github.com/alexa/Topical-Chat",
            features=tfds.features.FeaturesDict(features),
            metadata=tfds.core.MetadataDict(),
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        corpus, generators = self._corpus, {}
        for split in corpus.splits:
            missing: Counter[str] = Counter()
            conversations = list(annotate(corpus.read(split, missing), self._tagger))
            turns = [turn for conversation in conversations for turn in conversation.turns]
            self.info.metadata[split] = {
                "conversations": len(conversations),
                "turns": len(turns),
                "turns with knowledge": sum(turn.knowledge is not None for turn in turns),
                **{f"{what} missing": count for what, count in missing.items() if count},
            }
            generators[split] = self._generate_examples(conversations)
        return generators

    def _generate_examples(self, conversations: list[Conversation]) -> Iterator[tuple[int, Any]]:
        for number, conversation in enumerate(conversations):
            yield number, {"number": number, **_record(conversation)}


def _record(conversation: Conversation) -> dict[str, Any]:
    facts = [(who, fact) for who, own in enumerate(conversation.reading_sets) for fact in own]
    places: dict[tuple[int, str | None], int] = {fact: n for n, fact in enumerate(facts)}
    return {
        "name": conversation.name,
        "facts": [
            {"speaker": who, "text": fact, "topic": conversation.fact_topics.get(fact, "")}
            for who, fact in facts
        ],
        "turns": [
            {
                "speaker": turn.speaker,
                "knowledge": places.get((turn.speaker, turn.knowledge), -1),
                "topics": "|".join(turn.topics),
            }
            for turn in conversation.turns
        ],
        "sentences": [
            {
                "text": s.text,
                "turn": n,
                "act": s.act,
                "knowledge": places.get((turn.speaker, s.knowledge), -1),
            }
            for n, turn in enumerate(conversation.turns)
            for s in turn.sentences
        ],
    }


def read_conversations(data: DataSet, split: str) -> list[Conversation]:
    return [_conversation(record) for record in data.records(split)]


def _conversation(record: dict[str, Any]) -> Conversation:
    facts = list(items(record["facts"], "speaker", "text"))
    fact_at = {place: text for place, (_, text) in enumerate(facts)}
    said: list[list[Sentence]] = [[] for _ in record["turns"]["speaker"]]
    for turn, text, act, place in items(record["sentences"], "turn", "text", "act", "knowledge"):
        said[turn].append(Sentence(text, ACTS[act], fact_at.get(place)))
    turns = tuple(
        Turn(tuple(said[n]), speaker, fact_at.get(place), tuple(filter(None, topics.split("|"))))
        for n, (speaker, place, topics) in enumerate(
            items(record["turns"], "speaker", "knowledge", "topics")
        )
    )
    reading_sets = tuple(tuple(text for who, text in facts if who == speaker) for speaker in (0, 1))
    fact_topics = {text: topic for text, topic in items(record["facts"], "text", "topic") if topic}
    return Conversation(record["name"].decode(), turns, reading_sets, fact_topics)
