"""The value tagger's training, on the values of the training documents."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import PRNGKeyArray

from dialogue_core.batching import bucket
from dialogue_core.trainable import Params, Term, Terms, Trainable
from md3_jax.catalogue import Document
from md3_jax.grounded.tagger import LONGEST_VALUE, Lexicon, Tagger, pad_codes
from md3_jax.schema import Schema
from md3_jax.words import tokens, words

DOCUMENTS_PER_STEP = 32
_MOST_WORDS = 3000
_MOST_IMPLIED = 192
_FEWEST_DOCUMENTS = 3
_VALUES = 8  # of an attribute, per document
_WHOLE_TEXTS = 0.85  # this share fits the padded length, and the rest are cut
_LONGEST = 256


def make_lexicon(documents: Sequence[Document], schema: Schema) -> Lexicon:
    in_texts = Counter(word for d in documents for word in dict.fromkeys(_folded(d.text)))
    unspelled = Counter(
        (attribute, value)
        for document in documents
        for attribute, name in enumerate(schema.attributes)
        for value in document.kb_full.get(name, ())
        if value not in document.kb.get(name, ()) and schema.kinds[attribute] != "person"
    )

    def commonest(counts: Counter[Any], most: int) -> tuple[Any, ...]:
        return tuple(item for item, count in counts.most_common(most) if count >= _FEWEST_DOCUMENTS)

    return Lexicon(commonest(in_texts, _MOST_WORDS), commonest(unspelled, _MOST_IMPLIED))


def tagger_part(
    tagger: Tagger, documents: Sequence[Document], schema: Schema, seed: int
) -> Trainable:
    codes = [tagger.lexicon.encode(tokens(document.text)) for document in documents]
    length = min(bucket(int(np.quantile(list(map(len, codes)), _WHOLE_TEXTS))), _LONGEST)
    rows = {"codes": pad_codes(codes, length)} | _labels(documents, schema, tagger.lexicon, length)

    def batch(step: int) -> Any:
        chosen = np.random.default_rng([seed, step]).integers(len(codes), size=DOCUMENTS_PER_STEP)
        return {name: table[chosen] for name, table in rows.items()}

    def loss(params: Params, frozen: None, row: Any, key: PRNGKeyArray | None) -> Terms:
        batched = tagger.apply({"params": params}, row["codes"][None], key)
        tags = jax.tree.map(lambda array: array[0], batched)
        # Letters: attribute, value, time.
        here = row["ends"][:, None] == jnp.arange(_VALUES)[:, None]
        spelled = jnp.einsum("avt,ta->av", here.astype(float), jnp.exp(tags.ends))
        implied = jnp.append(jnp.exp(tags.implied), 0)[row["implied"]]
        found = here.any(-1) | (row["implied"] >= 0)
        chance = jnp.where(found, spelled + implied, jnp.exp(tags.absent)[:, None])
        shares = (jnp.arange(_VALUES) < row["count"][:, None]) / jnp.maximum(row["count"], 1)[
            :, None
        ]
        none = optax.sigmoid_binary_cross_entropy(tags.none_logit, row["count"] == 0)
        sizes = jax.nn.one_hot(row["sizes"] - 1, LONGEST_VALUE)
        return {
            "value": Term(-(shares * jnp.log(chance + 1e-9)).sum(), (row["count"] > 0).sum()),
            "none": Term(none.sum(), len(none)),
            "size": Term(-(sizes * tags.sizes).sum(), sizes.sum()),
            "documents": Term(None, 1),
        }

    def init(key: PRNGKeyArray) -> Params:
        return jax.jit(tagger.init)(key, rows["codes"][:1, :1])["params"]

    return Trainable(init, loss, batch, "documents", ("value", "none", "size"))


def _labels(
    documents: Sequence[Document], schema: Schema, lexicon: Lexicon, length: int
) -> dict[str, np.ndarray]:
    shape = len(documents), len(schema.attributes)
    ends, sizes = np.full((*shape, length), -1, np.int8), np.zeros((shape[0], length), np.int8)
    implied, count = np.full((*shape, _VALUES), -1, np.int16), np.zeros(shape, np.int8)
    numbers = {pair: number for number, pair in enumerate(lexicon.implied)}
    for d, document in enumerate(documents):
        text = _folded(document.text)[:length]
        for a, name in enumerate(schema.attributes):
            values = document.kb_full.get(name, ())[:_VALUES]
            count[d, a] = len(values)
            for v, value in enumerate(values):
                implied[d, a, v] = numbers.get((a, value), -1)
                for end, size in _mentions(words(value), text):
                    ends[d, a, end], sizes[d, end] = v, size
    return {"ends": ends, "sizes": sizes, "implied": implied, "count": count}


def _mentions(value: list[str], text: list[str]) -> Iterator[tuple[int, int]]:
    """Where the value ends, and its size. Either side may have a middle name."""
    if not value or value[-1] not in text:
        return
    for end in (n for n, word in enumerate(text) if word == value[-1]):
        earlier = [n for n in (1, 2) if n <= end and text[end - n] in value[-LONGEST_VALUE:-1]]
        if earlier or len(value) == 1:
            yield end, 1 + max(earlier, default=0)


def _folded(text: str) -> list[str]:
    return [token.casefold() for token in tokens(text)]
