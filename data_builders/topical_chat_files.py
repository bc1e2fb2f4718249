"""Reads Topical-Chat in its official layout, with pre-build or post-build reading sets."""

import functools
import re
from collections import Counter
from pathlib import Path
from typing import Any

from dialogue_core.errors import UserError
from dialogue_core.files import expect, expect_texts, field, located, read_json
from dialogue_core.sentences import split_sentences
from pdnrg_jax.annotation import BareConversation, BareTurn

_AGENTS = ("agent_1", "agent_2")
_LEADS = ("shortened_wiki_lead_section", "summarized_wiki_lead_section")
_REDDIT_ID = re.compile(r"t3_[0-9a-z]+")


class Corpus:
    def __init__(self, folder: Path):
        self._conversations = {
            path.stem: path for path in sorted(folder.glob("conversations/[!.]*.json"))
        }
        if not self._conversations:
            raise UserError(
                f"{folder} is not a Topical-Chat folder: it has no conversations/*.json"
            )
        self.splits = list(self._conversations)
        self._reading_sets = {split: _find_reading_sets(folder, split) for split in self.splits}
        self._wiki, self._topics = (
            folder / "src/wiki/wiki.json",
            folder / "src/entity_to_topic.json",
        )
        self._split_sentences = functools.cache(split_sentences)  # leads recur hundreds of times

    def files(self) -> list[Path]:
        optional = [path for path in (self._wiki, self._topics) if path.exists()]
        return [*self._conversations.values(), *self._reading_sets.values(), *optional]

    def read(self, split: str, missing: Counter[str]) -> list[BareConversation]:
        """A split's conversations. What they lack is counted in `missing`."""
        readings = _read_object(self._reading_sets[split])
        conversations = []
        for name, record in _read_object(self._conversations[split]).items():
            with located(f"{self._reading_sets[split]}, conversation {name}"):
                missing["reading sets"] += name not in readings
                reading = readings.get(name, {})
                sections = [field(reading, agent, dict, {}) for agent in _AGENTS]
                article = self._article(reading, missing)
                knowledge = tuple(self._knowledge(own, article, missing) for own in sections)
                topics = [{key: self._topic(s) for key, s in own.items()} for own in sections]
            with located(f"{self._conversations[split]}, conversation {name}"):
                turns = _turns(field(record, "content", list), topics, missing)
            conversations.append(BareConversation(name, turns, knowledge))
        if not any(conversation.turns for conversation in conversations):
            raise UserError(f"{self._conversations[split]}: holds no turns")
        return conversations

    def _article(self, reading: dict[str, Any], missing: Counter[str]) -> list[str]:
        article = field(reading, "article", dict, {})
        texts = [field(article, f"AS{n}", str, "") for n in range(1, 5)]
        missing["articles"] += not any(texts)
        return [sentence for text in texts for sentence in self._split_sentences(text)]

    def _knowledge(
        self, sections: dict[str, Any], article: list[str], missing: Counter[str]
    ) -> tuple[str, ...]:
        sentences = []
        for section in sections.values():
            for fact in expect_texts(field(section, "fun_facts", list, []), '"fun_facts"'):
                if _REDDIT_ID.fullmatch(fact) or not fact.strip():
                    missing["fun facts"] += 1
                else:
                    sentences.append(" ".join(fact.split()))
            for kind in filter(section.__contains__, _LEADS):
                lead = section[kind]
                text = self._leads.get((kind, lead)) if isinstance(lead, int) else lead
                missing["wiki leads"] += not text
                sentences += self._split_sentences(expect(text or "", str, f'"{kind}"'))
        return tuple(dict.fromkeys(sentences + article))

    def _topic(self, section: Any) -> str | None:
        return self._topic_of_entity.get(field(section, "entity", str, ""))

    @functools.cached_property
    def _leads(self) -> dict[tuple[str, int], str]:
        wiki = _read_object(self._wiki) if self._wiki.exists() else {}
        return {(kind, number): text for kind in wiki for text, number in wiki[kind].items()}

    @functools.cached_property
    def _topic_of_entity(self) -> dict[str, str]:
        return _read_object(self._topics) if self._topics.exists() else {}


def _turns(
    content: list[Any], topics: list[dict[str, str | None]], missing: Counter[str]
) -> list[BareTurn]:
    turns: list[BareTurn] = []
    for number, record in enumerate(content, 1):
        with located(f"turn {number}"):
            text, agent = field(record, "message", str), field(record, "agent", str)
            if agent not in _AGENTS:
                raise UserError(f'"agent" must be {" or ".join(_AGENTS)}, not {agent!r}')
            sources = expect_texts(
                field(record, "knowledge_source", list, []), '"knowledge_source"'
            )
        if not text.strip():
            missing["messages"] += 1
            continue
        speaker = _AGENTS.index(agent)
        named = tuple(topic for source in sources if (topic := topics[speaker].get(source)))
        # The model takes speakers to alternate, so two messages in a row are one turn.
        if turns and turns[-1].speaker == speaker:
            before = turns.pop()
            text, named = f"{before.text} {text}", before.topics + named
        turns.append(BareTurn(text, speaker, tuple(dict.fromkeys(named))))
    return turns


def _find_reading_sets(folder: Path, split: str) -> Path:
    paths = [
        folder / "reading_sets" / stage / f"{split}.json" for stage in ("post-build", "pre-build")
    ]
    for path in paths:
        if path.exists():
            return path
    raise UserError(
        f"the split {split} has no reading sets: found neither {paths[0]} nor {paths[1]}"
    )


def _read_object(path: Path) -> dict[str, Any]:
    return expect(read_json(path), dict, str(path))
