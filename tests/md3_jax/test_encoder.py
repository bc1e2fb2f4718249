import jax
import jax.numpy as jnp
import numpy as np
import pytest

from md3_jax.layers import BiGRU
from md3_jax.paper.encoder import AaDR
from md3_jax.paper.nlu import DaLU
from md3_jax.paper.vocabulary import Text, pad_texts
from md3_jax.settings import Sizes

KEY = jax.random.key(0)
TEXTS = [Text([3, 1, 4, 1, 5], [0, 0, 1, 1, 1]), Text([9, 2], [0, 0]), Text([], [])]


def test_sentences_end_to_end_are_read_as_if_apart():
    gru, x = BiGRU(3, jnp.float32), jax.random.normal(KEY, (1, 5, 4))
    segment = jnp.array([[0, 0, 1, 1, 1]])
    together, params = gru.init_with_output(KEY, x, segment)
    apart = [gru.apply(params, x[:, part], segment[:, part]) for part in (slice(2), slice(2, 5))]
    np.testing.assert_allclose(together, jnp.concatenate(apart, 1), atol=1e-6)


@pytest.mark.parametrize("kind", [AaDR, DaLU])
def test_padding_changes_nothing_and_bfloat16_little(kind):
    embeddings, texts = jax.random.normal(KEY, (10, 8)), TEXTS if kind is AaDR else TEXTS[:2]
    params = jax.jit(kind(2, Sizes(hidden=4), jnp.float32).init)(
        KEY, embeddings, pad_texts(texts, 5)
    )
    params = jax.tree.map(lambda weights: weights + 0.1, params)  # opens the gates

    def read(length, dtype=jnp.float32):
        output = jax.jit(kind(2, Sizes(hidden=4), dtype).apply)(
            params, embeddings, pad_texts(texts, length)
        )
        return np.concatenate([leaf.ravel() for leaf in jax.tree.leaves(output)])

    assert np.isfinite(read(5)).all()
    np.testing.assert_allclose(read(9), read(5), atol=1e-5)
    np.testing.assert_allclose(read(5, jnp.bfloat16), read(5), atol=0.1)
