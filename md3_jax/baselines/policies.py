"""Table 2's policies that learn nothing."""

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Int, PRNGKeyArray

from md3_jax.policy import guess_when_sure
from md3_jax.tracker import Belief, Candidates


class Rand(struct.PyTreeNode):
    threshold: float
    attribute_belief: bool = struct.field(pytree_node=False, default=False)
    """With it, this is DaPO without attribute uncertainty: any attribute that isn't used up."""

    def logits(
        self, belief: Belief, candidates: Candidates, questions_left: Array, key: PRNGKeyArray
    ) -> Array:
        ask = jax.random.uniform(key, belief.attributes.shape)
        if self.attribute_belief:
            ask -= belief.attributes > 0.5
        return guess_when_sure(ask, belief, self.threshold)


class Fixed(struct.PyTreeNode):
    order: Int[Array, "questions"]
    """It starts again when it runs out."""
    threshold: float

    def logits(
        self, belief: Belief, candidates: Candidates, questions_left: Array, key: PRNGKeyArray
    ) -> Array:
        attribute = self.order[belief.asked.sum().astype(jnp.int32) % len(self.order)]
        ask = jax.nn.one_hot(attribute, len(belief.attributes))
        return guess_when_sure(ask, belief, self.threshold)
