"""DaST: document-aware state tracking (equations 13 to 15)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from md3_jax.nlu import Meaning, turn_belief


class Belief(NamedTuple):
    log_documents: Float[Array, "documents"]
    """log p"""
    attributes: Float[Array, "attributes"]
    """π: how far each attribute is used up."""


def initial_belief(documents: int, attributes: int) -> Belief:
    return Belief(jax.nn.log_softmax(jnp.zeros(documents)), jnp.zeros(attributes))


def update(
    belief: Belief, meaning: Meaning, documents: Float[Array, "documents attributes q"]
) -> Belief:
    """Equations 14 and 15. As in the authors' code, any attribute that was asked is marked."""
    return Belief(
        jax.nn.log_softmax(belief.log_documents + turn_belief(meaning, documents)),
        jnp.minimum(belief.attributes + jax.nn.softmax(meaning.attribute_logits), 1),
    )


def is_sure(belief: Belief, threshold: float) -> Array:
    # The margin keeps rounding from turning an exact tie of two into a guess.
    return jnp.exp(belief.log_documents.max()) > threshold + 1e-6
