"""The grounded agent's policy. It sees each question's expected information gain."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray

from md3_jax.grounded.index import Outlook
from md3_jax.grounded.nlu import value_count
from md3_jax.tracker import Belief, Candidates, entropy

_LEADERS = 12
_WIDTH = 32


def information_gain(
    shares: Float[Array, "leaders"], outlook: Outlook, unknown: Float[Array, "leaders attributes"]
) -> Float[Array, "attributes"]:
    """In nats, for a first answer. The leading documents stand in for all the others."""
    others = shares * (1 - jnp.eye(len(shares))) + 1e-12
    others /= others.sum(-1, keepdims=True)
    # Attributes and values share an axis: under three vmaps, XLA's CPU sums crash at 8 dimensions.
    count, _, values = outlook.keys.shape
    overlap = sum(
        (outlook.keys.reshape(count, 1, -1) == outlook.keys[..., n].repeat(values, -1))
        * outlook.weights[..., n].repeat(values, -1)
        for n in range(values)
    )
    elsewhere = (others[..., None] * overlap).sum(1).reshape(outlook.keys.shape)
    elsewhere = jnp.maximum(elsewhere, outlook.background)
    own = shares[:, None, None]
    overall = own * outlook.weights + (1 - own) * elsewhere
    told = (outlook.weights * jnp.log((outlook.weights + 1e-6) / (overall + 1e-6))).sum(-1)
    weights = shares / shares.sum()
    knowing = _binary_entropy(weights @ unknown) - weights @ _binary_entropy(unknown)
    return jnp.maximum(weights @ ((1 - unknown) * told) + knowing, 0)


def _binary_entropy(chance: Array) -> Array:
    return jax.scipy.special.entr(chance) + jax.scipy.special.entr(1 - chance)


class Chooser(nn.Module):
    """Starts as "ask what gains most, and guess when sure", and learns what to add to that."""

    @nn.compact
    def __call__(
        self, gain: Array, knows: Array, values: Array, belief: Belief, shares: Array, left: Array
    ) -> Float[Array, "attributes+1"]:
        doubt = jnp.log(1 - shares[0] + 1e-3)
        log_gain = jnp.log(gain + 1e-3)
        state = jnp.array([*shares[:2], doubt / 3, entropy(belief) / 3, left / 4, left == 1])
        again = belief.asked > 0
        own = [
            gain / 2,
            log_gain / 3,
            knows,
            values - belief.asked,
            again,
            belief.asked / 2,
            belief.attributes,
        ]
        x = nn.Dense(_WIDTH)(jnp.stack(own, -1)) + nn.Dense(_WIDTH)(state)
        x += self.param("attributes", nn.initializers.normal(0.3), x.shape)
        x = nn.gelu(nn.Dense(_WIDTH)(nn.gelu(x)))
        changes = nn.Dense(2, kernel_init=nn.initializers.zeros)(x)
        worth = (
            log_gain
            - 8 * belief.attributes
            - again * jnp.maximum(2 + 2 * (belief.asked - values), 0.5)
        )
        ask = 2 * worth + changes[:, 0]
        guess = -1.5 * (doubt + 4) - 8 * jnp.exp(doubt) + nn.softmax(ask) @ changes[:, 1]
        # With nothing left to ask, it guesses.
        return jnp.append(ask - ask.max(), guess + 20 * belief.attributes.min())


class GroundedPolicy(struct.PyTreeNode):
    params: Any
    outlook: Outlook
    unknown: Float[Array, "documents attributes"]

    def logits(
        self, belief: Belief, candidates: Candidates, questions_left: Array, key: PRNGKeyArray
    ) -> Array:
        return Chooser().apply(
            {"params": self.params}, *self.inputs(belief, candidates), questions_left
        )  # type: ignore[return-value]

    def inputs(self, belief: Belief, candidates: Candidates) -> tuple[Any, ...]:
        scores, leaders = jax.lax.top_k(
            belief.log_documents, min(_LEADERS, len(belief.log_documents))
        )
        leaders = leaders if candidates is None else candidates[leaders]
        outlook, unknown = jax.tree.map(lambda t: t[leaders], (self.outlook, self.unknown))
        shares = jnp.exp(scores)
        weights = shares / shares.sum()
        gain = information_gain(shares, outlook, unknown)
        return (
            gain,
            1 - weights @ unknown,
            weights @ value_count(outlook),
            belief,
            jnp.append(shares, 0),
        )
