"""Reads Topical-Chat in its official layout, plain or enriched, with its reading sets."""

import functools
import re
from collections import Counter
from pathlib import Path
from typing import Any

from data_builders import enriched
from dialogue_core.errors import UserError
from dialogue_core.files import expect, expect_texts, field, located, read_json
from dialogue_core.sentences import split_sentences
from pdnrg_jax.annotation import BareConversation, BareTurn, alternate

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
                reading = self._resolved(readings.get(name, {}), missing)
                sections = [field(reading, agent, dict, {}) for agent in _AGENTS]
                article = self._article(reading, missing)
                facts = [self._facts(own) for own in sections]
                topics = [{key: self._topic(s) for key, s in own.items()} for own in sections]
            with located(f"{self._conversations[split]}, conversation {name}"):
                turns = _turns(field(record, "content", list), reading, topics, missing)
            knowledge = tuple(
                tuple(dict.fromkeys([*own, *article, *enriched.cited(turns, speaker)]))
                for speaker, own in enumerate(facts)
            )
            fact_topics = {fact: topic for own in facts for fact, topic in own.items() if topic}
            conversations.append(BareConversation(name, turns, knowledge, fact_topics))
        if not any(conversation.turns for conversation in conversations):
            raise UserError(f"{self._conversations[split]}: holds no turns")
        return conversations

    def _article(self, reading: dict[str, Any], missing: Counter[str]) -> list[str]:
        article = field(reading, "article", dict, {})
        texts = [field(article, f"AS{n}", str, "") for n in range(1, 5)]
        missing["articles"] += not any(texts)
        return [sentence for text in texts for sentence in self._split_sentences(text)]

    def _resolved(self, reading: Any, missing: Counter[str]) -> dict[str, Any]:
        """Gives each section texts for `lead` and `fun_facts`, blank where they are lost."""
        for agent in _AGENTS:
            for section in field(reading, agent, dict, {}).values():
                facts = expect_texts(field(section, "fun_facts", list, []), '"fun_facts"')
                section["fun_facts"] = [
                    "" if _REDDIT_ID.fullmatch(fact) else fact for fact in facts
                ]
                kind = next(filter(section.__contains__, _LEADS), _LEADS[0])
                lead = section.get(kind) or ""
                lead = self._leads.get((kind, lead), "") if isinstance(lead, int) else lead
                section["lead"] = expect(lead, str, f'"{kind}"')
                missing["fun facts"] += sum(not fact.strip() for fact in section["fun_facts"])
                missing["wiki leads"] += not lead
        return reading

    def _facts(self, sections: dict[str, Any]) -> dict[str, str | None]:
        """The sentences of one speaker's sections, each with its topic."""
        return {
            " ".join(fact.split()): self._topic(section)
            for section in sections.values()
            for fact in (*section["fun_facts"], *self._split_sentences(section["lead"]))
            if fact.strip()
        }

    def _topic(self, section: Any) -> str | None:
        return self._topic_of_entity.get(field(section, "entity", str, "").strip().casefold())

    @functools.cached_property
    def _leads(self) -> dict[tuple[str, int], str]:
        wiki = _read_object(self._wiki) if self._wiki.exists() else {}
        return {(kind, number): text for kind in wiki for text, number in wiki[kind].items()}

    @functools.cached_property
    def _topic_of_entity(self) -> dict[str, str]:
        topics = _read_object(self._topics) if self._topics.exists() else {}
        return {entity.strip().casefold(): topic for entity, topic in topics.items()}


def _turns(
    content: list[Any],
    reading: dict[str, Any],
    topics: list[dict[str, str | None]],
    missing: Counter[str],
) -> list[BareTurn]:
    turns = []
    for number, record in enumerate(content, 1):
        with located(f"turn {number}"):
            agent = field(record, "agent", str)
            if agent not in _AGENTS:
                raise UserError(f'"agent" must be {" or ".join(_AGENTS)}, not {agent!r}')
            speaker = _AGENTS.index(agent)
            sources = expect_texts(
                field(record, "knowledge_source", list, []), '"knowledge_source"'
            )
            named = tuple(topic for source in sources if (topic := topics[speaker].get(source)))
            if "segmented_annotations" in record:
                sentences, fact = enriched.annotations(record, reading, missing)
                turn = BareTurn(
                    " ".join(s.text for s in sentences), speaker, named, sentences, fact
                )
            else:
                turn = BareTurn(field(record, "message", str), speaker, named)
        missing["messages"] += not turn.text.strip()
        turns += [turn] if turn.text.strip() else []
    return alternate(turns)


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
