"""The agent's networks and weights. It reads texts, and nothing else."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from jaxtyping import Array, Float
from tokenizers import Tokenizer

from dialogue_core import model_folder
from dialogue_core.batching import bucket, take_rows
from dialogue_core.files import read_json, write_json
from dialogue_core.trainable import Params, compute_dtype
from md3_jax.catalogue import Parts, parse_document
from md3_jax.encoder import AaDR
from md3_jax.nlu import DaLU, Meaning
from md3_jax.settings import Rules, Sizes
from md3_jax.vocabulary import Text, pad_texts, tokenize_documents, tokenize_exchanges

_KIND = "md3"
_TEXTS_AT_ONCE = 128


@dataclasses.dataclass(frozen=True)
class Agent:
    attributes: tuple[str, ...]
    sizes: Sizes
    rules: Rules
    tokenizer: Tokenizer
    params: dict[str, Params]
    """"embeddings", then "encoder", "nlu" and "policy" as each is trained."""

    @property
    def encoder(self) -> AaDR:
        return AaDR(len(self.attributes), self.sizes, compute_dtype())

    @property
    def nlu(self) -> DaLU:
        return DaLU(len(self.attributes), self.sizes, compute_dtype())

    def with_params(self, **parts: Params) -> "Agent":
        return dataclasses.replace(self, params=self.params | parts)

    def read_documents(self, texts: Sequence[str]) -> Float[Array, "documents attributes q"]:
        tokenized = tokenize_documents(self.tokenizer, texts, self.sizes)
        return self._read(self.encoder, self.params["encoder"], tokenized)

    def read_exchanges(self, exchanges: Sequence[tuple[str, str]]) -> Meaning:
        """The meaning of each (question, answer)."""
        tokenized = tokenize_exchanges(self.tokenizer, exchanges, self.sizes)
        return self._read(self.nlu, self.params["nlu"], tokenized)

    def _read(self, module: nn.Module, params: Params, texts: list[Text]) -> Any:
        """Applies `module` to batches of texts of about one length."""
        order = np.argsort([len(text.tokens) for text in texts], kind="stable")
        size = min(_TEXTS_AT_ONCE, len(texts))
        outputs = []
        for start in range(0, len(texts), size):
            chosen = [texts[i] for i in take_rows(order, start, size)[0]]
            batch = pad_texts(chosen, bucket(len(chosen[-1].tokens)))
            outputs.append(_apply(module, params, self.params["embeddings"], batch))
        places = np.argsort(order)
        return jax.device_put(jax.tree.map(lambda *parts: np.concatenate(parts)[places], *outputs))

    def save(self, folder: Path, parts: Parts) -> None:
        settings = {
            "agent": "paper",
            "attributes": self.attributes,
            "sizes": dataclasses.asdict(self.sizes),
            "rules": dataclasses.asdict(self.rules),
        }
        catalogue = {name: list(map(vars, part)) for name, part in parts._asdict().items()}
        files = {
            "tokenizer.json": lambda path: self.tokenizer.save(str(path)),
            "catalogue.json": lambda path: write_json(path, catalogue, indent=None),
        }
        model_folder.write(folder, _KIND, settings, self.params, files)

    @classmethod
    def load(cls, model: str | Path) -> tuple["Agent", Parts]:
        """The agent, and the catalogue that it was made for."""
        folder, settings, params = model_folder.read(model, _KIND)
        agent = cls(
            tuple(settings["attributes"]),
            Sizes(**settings["sizes"]),
            Rules(**settings["rules"]),
            Tokenizer.from_file(str(folder / "tokenizer.json")),
            jax.device_put(params),
        )
        catalogue = read_json(folder / "catalogue.json")
        return agent, Parts(*(list(map(parse_document, catalogue[name])) for name in Parts._fields))


@functools.partial(jax.jit, static_argnums=0)
def _apply(module: nn.Module, params: Params, embeddings: Array, text: Text) -> Any:
    return module.apply({"params": params}, embeddings, text)
