"""What every policy has in common."""

from typing import Protocol

import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from md3_jax.tracker import Belief, Candidates

_FORCED = 1e9


class Policy(Protocol):
    """A pytree that knows a catalogue."""

    def logits(
        self, belief: Belief, candidates: Candidates, questions_left: Array, key: PRNGKeyArray
    ) -> Float[Array, "attributes+1"]:
        """Of asking each attribute and, last, of guessing."""
        ...


def guess_when_sure(ask: Float[Array, "attributes"], belief: Belief, threshold: float) -> Array:
    """The paper's rule: guess once a document's belief is above K."""
    # The margin keeps rounding from turning an exact tie of two into a guess.
    is_sure = jnp.exp(belief.log_documents.max()) > threshold + 1e-6
    return jnp.append(ask, jnp.where(is_sure, _FORCED, -_FORCED))
