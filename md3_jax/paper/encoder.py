"""AaDR: attribute-aware document representations (equations 1 to 6)."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from dialogue_core.dropout import dropout, split
from md3_jax.layers import AttentionScores, BiGRU, WithSkip, masked_softmax
from md3_jax.paper.vocabulary import Text
from md3_jax.settings import Sizes


class AaHAN(nn.Module):
    """A hierarchical attention network whose attention, alone, is indexed by attribute."""

    attributes: int
    sizes: Sizes
    dtype: Any

    @nn.compact
    def __call__(
        self, embeddings: Array, text: Text, key: PRNGKeyArray | None = None
    ) -> Float[Array, "documents attributes width"]:
        words = embeddings[text.tokens].astype(self.dtype)
        states = BiGRU(self.sizes.hidden, self.dtype, name="word_gru")(
            dropout(words, self.sizes.dropout, key), text.sentence
        )
        heads = self.attributes if self.sizes.encoder == "aahan" else 1
        # Letters: document, attribute, sentence, token, width.
        member = text.sentence[:, None, :] == jnp.arange(self.sizes.sentences)[:, None]
        scores = AttentionScores(heads, self.dtype, name="word_attention")(states)
        word_weights = masked_softmax(scores.swapaxes(1, 2)[:, :, None], member[:, None])
        sentences = jnp.einsum("dast,dtw->dasw", word_weights.astype(self.dtype), states)

        present = member.any(-1)
        states = BiGRU(self.sizes.hidden, self.dtype, name="sentence_gru")(
            sentences.reshape(-1, *sentences.shape[2:]), present.repeat(heads, 0)
        ).reshape(sentences.shape)
        scores = AttentionScores(heads, self.dtype, name="sentence_attention")(states)
        sentence_weights = masked_softmax(jnp.einsum("dasa->das", scores), present[:, None])

        weights = jnp.einsum("das,dast->dat", sentence_weights, word_weights)
        h = WithSkip(name="skip")(
            jnp.einsum("das,dasw->daw", sentence_weights, states),
            jnp.einsum("dat,dtw->daw", weights.astype(self.dtype), words),
        )
        return h.repeat(self.attributes // heads, 1)


class AaDR(nn.Module):
    attributes: int
    sizes: Sizes
    dtype: Any

    def setup(self) -> None:
        self.target = AaHAN(self.attributes, self.sizes, self.dtype)
        self.candidate = AaHAN(self.attributes, self.sizes, self.dtype)

    def __call__(self, embeddings: Array, text: Text) -> Float[Array, "documents attributes q"]:
        """Q (equations 4 to 6)."""
        halves = self.target(embeddings, text), self.candidate(embeddings, text)
        return jnp.concatenate(halves, -1)

    def similarities(
        self, embeddings: Array, targets: Text, candidates: Text, key: PRNGKeyArray | None
    ) -> Float[Array, "attributes targets candidates"]:
        """The cosines of equation 3's H_t and H_c."""
        target_key, candidate_key = split(key, 2)
        h_t = self.target(embeddings, targets, target_key)
        h_c = self.candidate(embeddings, candidates, candidate_key)
        return jnp.einsum("taw,caw->atc", h_t, h_c) / h_t.shape[-1]
