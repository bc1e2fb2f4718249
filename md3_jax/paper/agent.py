"""The paper agent's networks and weights."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from tokenizers import Tokenizer

from dialogue_core.batching import map_by_length
from dialogue_core.trainable import Params, compute_dtype
from md3_jax.agent import Agent
from md3_jax.paper.encoder import AaDR, AaHAN
from md3_jax.paper.nlu import DaLU, FrozenNlu
from md3_jax.paper.policy import DaPO, q_diff
from md3_jax.paper.vocabulary import Text, pad_texts, tokenize_documents, tokenize_exchanges
from md3_jax.settings import USERS, Sizes
from md3_jax.user import Exchange

_TEXTS_AT_ONCE = 128


@dataclasses.dataclass(frozen=True, kw_only=True)
class PaperAgent(Agent):
    name = "paper"
    turns = USERS["paper"].turns
    phrasings = "train"  # as in the paper

    sizes: Sizes
    tokenizer: Tokenizer
    attribute_belief: bool = True

    @property
    def ablation(self) -> str | None:
        return (
            "han" if self.sizes.encoder == "han" else None if self.attribute_belief else "no-belief"
        )

    @property
    def encoder(self) -> AaDR:
        return AaDR(len(self.schema.attributes), self.sizes, compute_dtype())

    @property
    def nlu(self) -> DaLU:
        return DaLU(len(self.schema.attributes), self.sizes, compute_dtype())

    def read(self, texts: Sequence[str]) -> "PaperReading":
        tokenized = tokenize_documents(self.tokenizer, texts, self.sizes)
        trimmed = sum(len(text.tokens) == self.sizes.document_tokens for text in tokenized)
        # As AaDR does, but its halves share one compiled program.
        half, params = AaHAN(len(self.schema.attributes), self.sizes, compute_dtype()), self.params
        q = [self.apply(half, params["encoder"][n], tokenized) for n in ("target", "candidate")]
        return PaperReading(self, jax.device_put(np.concatenate(q, -1)), trimmed)

    def tokenize(self, exchanges: Sequence[Exchange]) -> list[Text]:
        pairs = [(self.schema.questions[attribute], answer) for attribute, answer in exchanges]
        return tokenize_exchanges(self.tokenizer, pairs, self.sizes)

    def apply(self, module: nn.Module, params: Params, texts: list[Text]) -> Any:
        def apply(numbers: np.ndarray, length: int) -> Any:
            batch = pad_texts([texts[n] for n in numbers], length)
            return _apply(module, params, self.params["embeddings"], batch)

        lengths = [len(text.tokens) for text in texts]
        return map_by_length(apply, lengths, min(_TEXTS_AT_ONCE, len(texts)))

    def stored(self) -> tuple[dict[str, Any], dict[str, Callable[[Path], None]]]:
        settings = {
            "sizes": dataclasses.asdict(self.sizes),
            "attribute_belief": self.attribute_belief,
        }
        return settings, {"tokenizer.json": lambda path: self.tokenizer.save(str(path))}

    @classmethod
    def restore(cls, folder: Path, settings: dict[str, Any], **common: Any) -> Self:
        return cls(
            sizes=Sizes(**settings["sizes"]),
            tokenizer=Tokenizer.from_str((folder / "tokenizer.json").read_text(encoding="utf-8")),
            attribute_belief=settings["attribute_belief"],
            **common,
        )


@dataclasses.dataclass
class PaperReading:
    agent: PaperAgent
    q: Array
    trimmed: int

    def understand(self, exchanges: Sequence[Exchange]) -> FrozenNlu:
        agent = self.agent
        meanings = agent.apply(agent.nlu, agent.params["nlu"], agent.tokenize(exchanges))
        return FrozenNlu(self._projected, jax.device_put(meanings))

    def understand_last(self, exchanges: Sequence[Exchange]) -> FrozenNlu:
        agent, (attribute, answer) = self.agent, exchanges[-1]
        (text,) = agent.tokenize([Exchange(attribute, answer or "I don't know.")])
        padded = pad_texts([text], agent.sizes.utterance_tokens)
        meanings = _apply(agent.nlu, agent.params["nlu"], agent.params["embeddings"], padded)
        return FrozenNlu(self._projected, meanings)

    @functools.cached_property
    def _projected(self) -> Array:
        return jnp.inner(self.q, self.agent.params["nlu"]["w_s"])

    def matched_words(self, exchanges: Sequence[Exchange], document: int) -> list[str]:
        return []  # it compares vectors, not words

    def policy(self, agent: PaperAgent) -> DaPO:
        spread = _spread(self.q, agent.params["policy"]["w_diff"])
        return DaPO(spread, agent.threshold, agent.attribute_belief)


@jax.jit
def _spread(q: Array, w_diff: Array) -> Array:
    return q_diff(q) @ w_diff


@functools.partial(jax.jit, static_argnums=0)
def _apply(module: nn.Module, params: Params, embeddings: Array, text: Text) -> Any:
    return module.apply({"params": params}, embeddings, text)
