"""DaPO (equations 16 to 20), and the random policies that it is measured against."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from md3_jax.tracker import Belief

Spread = Float[Array, "documents attributes"]
# (spread of the candidates, belief, key) -> the attribute to ask
Policy = Callable[[Spread, Belief, PRNGKeyArray], Array]


def document_spread(
    w_diff: Float[Array, "q"], documents: Float[Array, "documents attributes q"]
) -> Spread:
    """Q_diff W_diff (equations 16, 17 and 19): one number, so that an episode gathers little."""
    return (documents - documents.mean(0)) ** 2 @ w_diff


def ask_logits(spread: Spread, belief: Belief) -> Float[Array, "attributes"]:
    """Equations 18 and 20, before the softmax."""
    return jnp.exp(belief.log_documents) @ spread * (1 - belief.attributes)


def greedy(spread: Spread, belief: Belief, key: PRNGKeyArray | None = None) -> Array:
    return ask_logits(spread, belief).argmax()


def sampled(spread: Spread, belief: Belief, key: PRNGKeyArray) -> Array:
    return jax.random.categorical(key, ask_logits(spread, belief))


def rand(spread: Spread, belief: Belief, key: PRNGKeyArray) -> Array:
    return jax.random.randint(key, (), 0, len(belief.attributes))


def rand_no_repeat(spread: Spread, belief: Belief, key: PRNGKeyArray) -> Array:
    return jax.random.categorical(key, jnp.where(belief.attributes > 0.5, -50.0, 0.0))


POLICIES: dict[str, Policy] = {"dapo": greedy, "rand": rand, "rand-no-repeat": rand_no_repeat}
