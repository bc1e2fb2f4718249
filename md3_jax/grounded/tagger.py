"""The value tagger: where in a text would the value end that a user gives for an attribute?

For each attribute it gives one distribution over the text's tokens, the implied values, "absent"
(a value that the text doesn't give) and "none" (the document has no value).
"""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from dialogue_core.batching import pad_sequences
from dialogue_core.dropout import dropout, split
from md3_jax.layers import BiGRU
from md3_jax.words import is_word, is_year

LONGEST_VALUE = 3  # words that are matched, counted from a value's end
_SHAPES = 12
_WIDTH = 64
_DROPOUT = 0.3
_WORD_DROPOUT = 0.2


@dataclasses.dataclass(frozen=True)
class Lexicon:
    words: tuple[str, ...]
    """Those with an embedding. All others share number 0."""
    implied: tuple[tuple[int, str], ...]
    """(attribute, value) pairs that texts often only imply, as "Japanese" does Asia."""

    @functools.cached_property
    def _numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words, 1)}

    def encode(self, tokens: Sequence[str]) -> list[int]:
        """Each token's word, its shape, and whether it came before, in one number."""
        seen: set[str] = set()
        codes = []
        for token in tokens:
            word, shape = _word_and_shape(token)
            codes.append(self._numbers.get(word, 0) * _SHAPES + shape * 2 + (word in seen))
            seen.add(word)
        return codes


@functools.lru_cache(1 << 16)
def _word_and_shape(token: str) -> tuple[str, int]:
    tests = (
        is_year(token),
        token[0].isdigit(),
        not is_word(token),
        token.isupper(),
        token[0].isupper(),
    )
    return token.casefold(), (*tests, True).index(True)


def pad_codes(codes: Sequence[Sequence[int]], length: int) -> np.ndarray:
    return pad_sequences([own[:length] for own in codes], length, -1)


class Tags(NamedTuple):
    """Log probabilities."""

    ends: Float[Array, "batch time attributes"]
    implied: Float[Array, "batch implied"]
    absent: Float[Array, "batch attributes"]
    """These three add up to 1, given that the document has a value."""
    none_logit: Float[Array, "batch attributes"]
    sizes: Float[Array, "batch time LONGEST_VALUE"]
    """Of the words in a value that ends here."""


class Tagger(nn.Module):
    lexicon: Lexicon
    attributes: int

    @nn.compact
    def __call__(self, codes: Int[Array, "batch time"], key: PRNGKeyArray | None = None) -> Tags:
        keys, real = split(key, 3), codes >= 0
        word, shape = jnp.divmod(jnp.maximum(codes, 0), _SHAPES)
        # Hiding words teaches it to find a name by its context.
        word *= dropout(jnp.ones(word.shape), _WORD_DROPOUT, keys[0]) > 0
        x = nn.Embed(len(self.lexicon.words) + 1, _WIDTH, name="words")(word)
        x = dropout(4 * (x + nn.Embed(_SHAPES, _WIDTH, name="shapes")(shape)), _DROPOUT, keys[1])
        states = BiGRU(_WIDTH, jnp.float32, name="gru")(x, real)
        mixed = nn.gelu(nn.Dense(2 * _WIDTH, name="mix")(jnp.concatenate([x, states], -1)))
        mixed = dropout(mixed, _DROPOUT, keys[2])
        pooled = jnp.where(real[..., None], mixed, -1).max(1)

        def per_token(width: int, name: str) -> Array:
            return jnp.where(real[..., None], nn.Dense(width, name=name)(mixed) - 4, -1e4)

        ends = per_token(self.attributes, "ends")
        absent, none = jnp.split(nn.Dense(2 * self.attributes, name="missing")(pooled), 2, -1)
        owners = np.array([attribute for attribute, _ in self.lexicon.implied], int)
        implied = jnp.zeros((len(codes), 0))
        if len(owners):
            prior = self.param("prior", nn.initializers.constant(-3), owners.shape)
            implied = jnp.logaddexp(nn.logsumexp(per_token(len(owners), "implied") - 2, 1), prior)
        owned: Any = jnp.where(
            np.eye(self.attributes, dtype=bool)[owners], implied[..., None], -1e4
        )
        total = nn.logsumexp(jnp.concatenate([ends, owned, absent[:, None]], 1), 1)
        sizes = nn.log_softmax(nn.Dense(LONGEST_VALUE, name="sizes")(mixed))
        return Tags(ends - total[:, None], implied - total[:, owners], absent - total, none, sizes)
