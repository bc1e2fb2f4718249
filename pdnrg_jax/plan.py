"""Action plans, and what goes into and comes out of the bot."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from dialogue_core.errors import UserError
from dialogue_core.files import expect, expect_texts, field

NO_ACT = "NoDialogueAct"
ACTS = (
    "Apology",
    "ChoiceQ",
    "Commissive",
    "Directive",
    "Feedback",
    "PropQ",
    "Salutation",
    "SetQ",
    "Statement",
    "Thanking",
    NO_ACT,
)
# The paper also spells it NoDialogAct.
_SPELLINGS = {act.lower(): act for act in ACTS} | {"nodialogact": NO_ACT}


def parse_act(name: str) -> str:
    if (act := _SPELLINGS.get(expect(name, str, "an act").strip().lower())) is None:
        raise UserError(f"unknown act {name!r}; the acts are {', '.join(ACTS)}")
    return act


@dataclasses.dataclass(frozen=True)
class Frame:
    """The plan for one sentence."""

    act: str
    knowledge: str | None = None
    topic: str | None = None
    """Only the `topic` variant reads it."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "act", parse_act(self.act))
        expect(self.knowledge or "", str, "a frame's knowledge")
        expect(self.topic or "", str, "a frame's topic")

    @classmethod
    def from_json(cls, record: Any) -> "Frame":
        knowledge, topic = (field(record, name, str, "") or None for name in ("knowledge", "topic"))
        return cls(field(record, "act", str), knowledge, topic)


@dataclasses.dataclass(frozen=True)
class Sentence:
    text: str
    act: str
    knowledge: str | None


@dataclasses.dataclass(frozen=True)
class Reply:
    sentences: tuple[Sentence, ...]

    @property
    def text(self) -> str:
        return " ".join(sentence.text for sentence in self.sentences)


@dataclasses.dataclass(frozen=True)
class Request:
    history: Sequence[str]
    """The turns so far, oldest first. The last is the other speaker's."""
    knowledge: Sequence[str] = ()
    """Sentences that the policy may choose from."""
    plan: Sequence[Frame] | None = None
    """If given, it replaces the policy."""
    topics: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """The topic of each knowledge sentence that has one."""

    def __post_init__(self) -> None:
        expect_texts(self.history, '"history"')
        expect_texts(self.knowledge, '"knowledge"')
        if self.plan is not None and not (
            self.plan and all(isinstance(frame, Frame) for frame in self.plan)
        ):
            raise UserError('"plan" must be a list of one or more frames')

    @classmethod
    def from_json(cls, record: Any) -> "Request":
        history, plan = field(record, "history", list), None
        if record.get("plan") is not None:
            plan = list(map(Frame.from_json, field(record, "plan", list)))
        topics = field(record, "topics", dict, {})
        expect_texts(list(topics.values()), '"topics"')
        return cls(history, field(record, "knowledge", list, []), plan, topics)
