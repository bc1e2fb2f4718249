"""DaLU: document-aware language understanding (equations 7 to 12)."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray

from dialogue_core.dropout import dropout
from dialogue_core.trainable import Params
from md3_jax.layers import AttentionScores, BiGRU, WithSkip, masked_softmax
from md3_jax.paper.vocabulary import PADDING, Text
from md3_jax.settings import Sizes
from md3_jax.tracker import Belief, Candidates, Evidence, among

_SHARPNESS = 15.0  # the first logit of a perfect match


class Meaning(NamedTuple):
    """What the NLU makes of a question and its answer, before it looks at any document."""

    query: Float[Array, "*batch width"]
    """G of equation 7. W_s goes on it or on the documents, whichever is less work."""
    attribute_logits: Float[Array, "*batch attributes"]
    """Equation 8 before its softmax."""
    unknown_logit: Float[Array, "*batch"]
    """Equation 9 before its sigmoid."""

    def projected(self, params: Params) -> "Meaning":
        return self._replace(query=self.query @ params["w_s"])


class DaLU(nn.Module):
    attributes: int
    sizes: Sizes
    dtype: Any

    @nn.compact
    def __call__(self, embeddings: Array, text: Text, key: PRNGKeyArray | None = None) -> Meaning:
        hidden, width = self.sizes.hidden, 2 * self.sizes.hidden
        words = embeddings[text.tokens].astype(self.dtype)
        states = BiGRU(hidden, self.dtype, name="gru")(
            dropout(words, self.sizes.dropout, key), text.sentence
        )
        real = text.sentence != PADDING
        ends = states[jnp.arange(len(states)), real.sum(-1) - 1]
        last = jnp.concatenate([ends[:, :hidden], states[:, 0, hidden:]], -1).astype(jnp.float32)

        scores = AttentionScores(1, self.dtype, name="attention")(states)[..., 0]
        attended = jnp.einsum("bt,btw->bw", masked_softmax(scores, real), words)
        g = WithSkip(name="skip")(last, attended)
        # W_s starts by comparing G with each half of Q, dimension for dimension.
        self.param("w_s", lambda _: jnp.tile(jnp.eye(width), 2))
        sharpness = _SHARPNESS * jnp.exp(
            nn.Dense(1, kernel_init=nn.initializers.zeros, name="sharpness")(last)
        )
        return Meaning(
            query=g * sharpness / (2 * width),
            attribute_logits=nn.Dense(self.attributes, name="w_attr")(last),
            unknown_logit=nn.Dense(1, name="w_unk")(last)[:, 0],
        )


def turn_belief(
    meaning: Meaning, documents: Float[Array, "documents attributes q"]
) -> Float[Array, "documents"]:
    """The log of the turn-level document belief (equations 7 and 10 to 12).

    Equation 10's column of ones adds the same to every document, so the softmax drops it.
    """
    beta = nn.softmax(meaning.attribute_logits) * nn.sigmoid(-meaning.unknown_logit)
    return nn.log_softmax(documents @ meaning.query @ beta)


def _evidence(meaning: Meaning, documents: Float[Array, "documents attributes q"]) -> Evidence:
    """As in the authors' code, any attribute that was asked is marked, not only an unknown one."""
    return Evidence(turn_belief(meaning, documents), nn.softmax(meaning.attribute_logits))


class FrozenNlu(struct.PyTreeNode):
    """DaLU that has read each utterance once."""

    q: Float[Array, "documents attributes width"]
    """Times W_s, which halves what a game must read."""
    meanings: Meaning

    def narrowed(self, candidates: Candidates) -> "FrozenNlu":
        return self.replace(q=among(self.q, candidates))

    def hear(
        self, utterance: Array, attribute: Array, belief: Belief, candidates: Candidates
    ) -> Evidence:
        meaning = jax.tree.map(lambda table: table[utterance], self.meanings)
        return _evidence(meaning, among(self.q, candidates))


class LearningNlu(struct.PyTreeNode):
    """DaLU that reads in every turn, so that the policy's gradient reaches it."""

    module: DaLU = struct.field(pytree_node=False)
    params: Any
    embeddings: Array
    q: Float[Array, "documents attributes q"]
    utterances: Text

    def hear(
        self, utterance: Array, attribute: Array, belief: Belief, candidates: Candidates
    ) -> Evidence:
        text = jax.tree.map(lambda table: table[utterance][None], self.utterances)
        meanings = self.module.apply({"params": self.params}, self.embeddings, text)
        meaning = jax.tree.map(lambda batch: batch[0], meanings).projected(self.params)
        return _evidence(meaning, among(self.q, candidates))
