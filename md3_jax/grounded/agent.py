"""The grounded agent, and its reading of a catalogue."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
from jaxtyping import Array

from dialogue_core.batching import batches
from dialogue_core.files import read_json, write_json
from dialogue_core.trainable import Params
from md3_jax.agent import Agent
from md3_jax.grounded.index import Index
from md3_jax.grounded.nlu import GroundedNlu, Scorer, unknown_chance
from md3_jax.grounded.parsing import Parser
from md3_jax.grounded.policy import GroundedPolicy
from md3_jax.grounded.tagger import Lexicon, Tagger, Tags, pad_codes
from md3_jax.settings import USERS
from md3_jax.user import Exchange
from md3_jax.words import tokens

_LENGTHS = (48, 96, 192, 512, 4096)  # few, as each compiles once; the last is the limit
_TOKENS_AT_ONCE = 8192
_LEAST_SHOWN = 0.02


@dataclasses.dataclass(frozen=True, kw_only=True)
class GroundedAgent(Agent):
    name = "grounded"
    turns = USERS["hazy"].turns
    phrasings = "test"
    takes_unasked_facts = True

    lexicon: Lexicon

    @property
    def tagger(self) -> Tagger:
        return Tagger(self.lexicon, len(self.schema.attributes))

    def read(self, texts: Sequence[str]) -> "GroundedReading":
        codes, folded = [], []
        shared: dict[str, str] = {}  # one string for each word, to save memory
        for text in map(tokens, texts):
            codes.append(np.array(self.lexicon.encode(text[: _LENGTHS[-1]]), np.int32))
            folded.append([shared.get(t) or shared.setdefault(t, t.casefold()) for t in text])
        trimmed = sum(len(text) > _LENGTHS[-1] for text in folded)
        return GroundedReading(
            self, Index(folded, self._tag(codes), self.lexicon, self.schema.kinds), trimmed
        )

    def _tag(self, codes: list[Any]) -> Iterator[tuple[np.ndarray, Tags]]:
        groups = np.searchsorted(_LENGTHS, list(map(len, codes)))
        for group, length in enumerate(_LENGTHS):
            for numbers, real in batches(
                np.flatnonzero(groups == group), _TOKENS_AT_ONCE // length
            ):
                batch = pad_codes([codes[n] for n in numbers], length)
                tags = jax.device_get(_tag(self.tagger, self.params["tagger"], batch))
                yield numbers[real], Tags(*(array[real] for array in tags))

    def stored(self) -> tuple[dict[str, Any], dict[str, Callable[[Path], None]]]:
        lexicon = dataclasses.asdict(self.lexicon)
        return {}, {"lexicon.json": lambda path: write_json(path, lexicon, indent=None)}

    @classmethod
    def restore(cls, folder: Path, settings: dict[str, Any], **common: Any) -> Self:
        stored = read_json(folder / "lexicon.json")
        lexicon = Lexicon(tuple(stored["words"]), tuple(map(tuple, stored["implied"])))
        return cls(lexicon=lexicon, **common)


@dataclasses.dataclass
class GroundedReading:
    agent: GroundedAgent
    index: Index
    trimmed: int

    @functools.cached_property
    def parser(self) -> Parser:
        return Parser(self.index, self.agent.schema)

    @functools.cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self.index, self.agent.params["noise"])

    def understand(self, exchanges: Sequence[Exchange]) -> GroundedNlu:
        asked = [exchange.attribute for exchange in exchanges]
        return self._scorer.many(asked, list(map(self.parser.parse, exchanges)))

    def understand_last(self, exchanges: Sequence[Exchange]) -> GroundedNlu:
        return self._scorer.last(exchanges[-1].attribute, list(map(self.parser.parse, exchanges)))

    def matched_words(self, exchanges: Sequence[Exchange], document: int) -> list[str]:
        matched = []
        for parse in map(self.parser.parse, exchanges):
            for claim in parse.claims:
                held = (
                    k for k, _ in claim.keys if self.index.weight(k, document).max() > _LEAST_SHOWN
                )
                if not claim.denied and (key := next(held, None)):
                    matched.append(key.lstrip("^"))
            matched += [
                w for w in parse.other_words if document in self._scorer.row(0, w).documents
            ]
        return list(dict.fromkeys(matched))

    def policy(self, agent: GroundedAgent) -> GroundedPolicy:
        outlook = jax.device_put(self.index.outlook)
        unknown = jax.jit(unknown_chance)(agent.params["noise"], outlook)
        return GroundedPolicy(agent.params.get("policy"), outlook, unknown)


@functools.partial(jax.jit, static_argnums=0)
def _tag(tagger: Tagger, params: Params, codes: Array) -> Any:
    return tagger.apply({"params": params}, codes)
