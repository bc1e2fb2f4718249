"""DaPO: document-aware policy optimising (equations 16 to 20)."""

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray

from md3_jax.policy import guess_when_sure
from md3_jax.tracker import Belief, Candidates, among


@jax.jit
def q_diff(q: Float[Array, "documents attributes q"]) -> Float[Array, "documents attributes q"]:
    """Equations 16 and 17."""
    return (q - q.mean(0)) ** 2


class DaPO(struct.PyTreeNode):
    spread: Float[Array, "documents attributes"]
    """Q_diff W_diff (equation 19): one number, so that an episode gathers little."""
    threshold: float
    attribute_belief: bool = struct.field(pytree_node=False, default=True)

    def logits(
        self, belief: Belief, candidates: Candidates, questions_left: Array, key: PRNGKeyArray
    ) -> Array:
        """Equations 18 and 20, before the softmax."""
        ask = jnp.exp(belief.log_documents) @ among(self.spread, candidates)
        if self.attribute_belief:
            ask *= 1 - belief.attributes
        return guess_when_sure(ask, belief, self.threshold)


class LearningDaPO(struct.PyTreeNode):
    """Applies W_diff to a game's candidates alone, so a step costs the same on any catalogue."""

    differences: Float[Array, "documents attributes q"]
    w_diff: Float[Array, "q"]
    threshold: float
    attribute_belief: bool = struct.field(pytree_node=False)

    def narrowed(self, candidates: Candidates) -> DaPO:
        spread = among(self.differences, candidates) @ self.w_diff
        return DaPO(spread, self.threshold, self.attribute_belief)
