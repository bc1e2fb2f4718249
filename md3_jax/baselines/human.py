"""The paper's ceiling, which it calls Human. It reads true values, of documents and of answers."""

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Int, PRNGKeyArray

from md3_jax.policy import guess_when_sure
from md3_jax.tracker import Belief, Candidates, Evidence, among
from md3_jax.values import NO_VALUE

_RULED_OUT = -30.0  # finite, so that a belief outlives an answer that fits nothing


class HumanNlu(struct.PyTreeNode):
    values: Int[Array, "documents attributes values"]
    meant: Int[Array, "utterances"]

    def hear(
        self, utterance: Array, attribute: Array, belief: Belief, candidates: Candidates
    ) -> Evidence:
        """As in the authors' code, a candidate that lacks the attribute stays."""
        values, meant = among(self.values, candidates)[:, attribute], self.meant[utterance]
        stays = (meant == NO_VALUE) | (values[:, 0] == NO_VALUE) | (values == meant).any(-1)
        marked = jax.nn.one_hot(attribute, len(belief.attributes))
        return Evidence(jnp.where(stays, 0, _RULED_OUT), marked)


class HumanPolicy(struct.PyTreeNode):
    values: Int[Array, "documents attributes values"]
    threshold: float

    def logits(
        self, belief: Belief, candidates: Candidates, questions_left: Array, key: PRNGKeyArray
    ) -> Array:
        """The entropy of each attribute's values among the candidates that are still likely."""
        likely = belief.log_documents > belief.log_documents.max() - jnp.log(10)
        values = jnp.where(likely[:, None, None], among(self.values, candidates), NO_VALUE)
        entropies = jax.vmap(_entropy, 1)(values)
        return guess_when_sure((entropies + 1e-3) * (1 - belief.attributes), belief, self.threshold)


def _entropy(values: Int[Array, "documents values"]) -> Array:
    ordered = jnp.sort(values.ravel())
    counts = jnp.searchsorted(ordered, ordered, "right") - jnp.searchsorted(ordered, ordered)
    real = ordered != NO_VALUE
    total = jnp.maximum(real.sum(), 1)
    return jnp.where(real, jnp.log(total / counts), 0).sum() / total
