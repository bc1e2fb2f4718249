"""The MRC baseline's reader: it extracts each attribute's value from each text."""

import dataclasses
import functools
import hashlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, PRNGKeyArray
from tokenizers import Encoding, Tokenizer

from dialogue_core import hub, model_folder
from dialogue_core.batching import bucket, by_length, pad_sequences
from dialogue_core.trainable import Params, Term, Terms, Trainable, compute_dtype
from md3_jax.baselines.distilbert import DistilBert, Shape, load_pretrained
from md3_jax.catalogue import Document
from md3_jax.schema import Schema
from md3_jax.words import words

_KIND = "md3-reader"
_PAIRS_AT_ONCE = 16
_LONGEST_PAIR = 384
_LONGEST_SPAN = 30


class Span(NamedTuple):
    text: str
    score: float
    """Its start and end logits, less those of the first token, which stands for no answer."""


@dataclasses.dataclass(frozen=True)
class Reader:
    shape: Shape
    params: Params
    tokenizer: Tokenizer
    fine_tuned: bool

    @classmethod
    def load(cls, model: str) -> "Reader":
        """A hub name, a Hugging Face folder, or a run of `djax md3 train-reader`."""
        if fine_tuned := model_folder.holds_model(model):
            folder, settings, params = model_folder.read(model, _KIND)
            shape, vocabulary = Shape(**settings["shape"]), folder / "tokenizer.json"
        else:
            shape, params = load_pretrained(model)
            vocabulary = hub.fetch(model, "tokenizer.json")
        tokenizer = Tokenizer.from_str(vocabulary.read_text(encoding="utf-8"))
        tokenizer.no_padding()
        tokenizer.enable_truncation(min(_LONGEST_PAIR, shape.max_position_embeddings))
        return cls(shape, params, tokenizer, fine_tuned)

    def save(self, folder: model_folder.Folder, params: Params) -> None:
        files = {"tokenizer.json": lambda path: self.tokenizer.save(str(path))}
        model_folder.write(folder, _KIND, {"shape": dataclasses.asdict(self.shape)}, params, files)

    @property
    def module(self) -> DistilBert:
        return DistilBert(self.shape, compute_dtype())

    @functools.cached_property
    def identity(self) -> str:
        digest = hashlib.sha256(self.tokenizer.to_str().encode())
        for weights in jax.tree.leaves(self.params):
            digest.update(weights)
        return digest.hexdigest()

    def extract(self, pairs: Sequence[tuple[str, str]], show: Callable[[int], None]) -> list[Span]:
        """The best span for each (question, text). `show` is told how many are done."""
        encoded = self.tokenizer.encode_batch(list(pairs))
        params, spans = jax.device_put(self.params), {}
        for numbers, _ in by_length([len(pair) for pair in encoded], _PAIRS_AT_ONCE):
            # Finer steps than `bucket`'s: here padding costs more than compiling.
            length = -(-len(encoded[numbers[-1]]) // 16) * 16
            batch = _rows([encoded[n] for n in numbers], length)
            found = jax.device_get(_best_spans(self.module, params, batch))
            for n, start, end, score in zip(numbers, *found, strict=True):
                offsets = encoded[n].offsets
                spans[n] = Span(pairs[n][1][offsets[start][0] : offsets[end][1]], float(score))
            show(len(spans))
        return [spans[n] for n in range(len(pairs))]


def pairs_of(documents: Sequence[Document], schema: Schema) -> list[tuple[str, str]]:
    return [(question, document.text) for document in documents for question in schema.questions]


def no_answer_threshold(spans: Sequence[Span], values: Sequence[Sequence[str]]) -> float:
    """The score under which dropping a span gets the most texts right.

    A kept span is right if it has a word of one of the text's values, and a dropped one if the text
    spells out none.
    """
    order = sorted(range(len(spans)), key=lambda n: spans[n].score)
    gains = [
        (not values[n]) - bool(set(words(spans[n].text)) & set(words(" ".join(values[n]))))
        for n in order
    ]
    dropped = int(np.argmax(np.cumsum([0, *gains])))
    return spans[order[dropped - 1]].score if dropped else -np.inf


def reader_part(
    reader: Reader, documents: Sequence[Document], schema: Schema, rows: int, seed: int
) -> Trainable:
    """Fine-tuning: the answer is the first value that a text spells out, or else no answer."""
    encoded = reader.tokenizer.encode_batch(pairs_of(documents, schema))
    cells = [(d.text, d.kb.get(name, ())) for d in documents for name in schema.attributes]
    answers = np.array([_answer(pair, *cell) for pair, cell in zip(encoded, cells, strict=True)])
    length = min(max(map(len, encoded)), bucket(int(np.quantile(list(map(len, encoded)), 0.9))))
    whole = [n for n, pair in enumerate(encoded) if len(pair) <= length]

    def batch(step: int) -> Any:
        chosen = np.random.default_rng([seed, step]).choice(whole, rows)
        return _rows([encoded[n] for n in chosen], length) | {"answer": answers[chosen]}

    def loss(params: Params, frozen: None, row: Any, key: PRNGKeyArray | None) -> Terms:
        tokens, lengths = row["tokens"][None], row["lengths"][None]
        logits: Any = reader.module.apply({"params": params}, tokens, lengths, key)
        allowed = jnp.where(row["in_text"].at[0].set(True), logits[0].T, -1e9)
        total = optax.softmax_cross_entropy_with_integer_labels(allowed, row["answer"]).mean()
        return {"span": Term(total, 1), "examples": Term(None, 1)}

    return Trainable(lambda key: reader.params, loss, batch, "examples", ("span",))


def _answer(pair: Encoding, text: str, values: Sequence[str]) -> tuple[int, int]:
    for start, size in sorted((text.lower().find(value.lower()), len(value)) for value in values):
        if start >= 0:
            first, last = pair.char_to_token(start, 1), pair.char_to_token(start + size - 1, 1)
            if first is not None and last is not None:
                return first, last
    return 0, 0


def _rows(pairs: Sequence[Encoding], length: int) -> dict[str, np.ndarray]:
    in_text = [[side == 1 for side in pair.sequence_ids] for pair in pairs]
    return {
        "tokens": pad_sequences([pair.ids for pair in pairs], length),
        "lengths": np.array([len(pair) for pair in pairs], np.int32),
        "in_text": pad_sequences(in_text, length).astype(bool),
    }


@functools.partial(jax.jit, static_argnums=0)
def _best_spans(module: DistilBert, params: Params, rows: Any) -> tuple[Array, Array, Array]:
    logits: Any = module.apply({"params": params}, rows["tokens"], rows["lengths"], None)
    logits = jnp.where(rows["in_text"][..., None], logits - logits[:, :1], -1e9)
    sizes = jnp.arange(logits.shape[1]) - jnp.arange(logits.shape[1])[:, None]
    scores = logits[:, :, None, 0] + logits[:, None, :, 1]
    flat = jnp.where((sizes >= 0) & (sizes < _LONGEST_SPAN), scores, -3e9).reshape(len(logits), -1)
    start, end = jnp.divmod(flat.argmax(-1), logits.shape[1])
    return start, end, flat.max(-1)
