"""DaST: document-aware state tracking (equations 13 to 15)."""

from typing import Any, NamedTuple, Protocol, TypeAlias, runtime_checkable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

Candidates: TypeAlias = Int[Array, "candidates"] | None
"""Document numbers, or None for the whole catalogue."""


class Belief(NamedTuple):
    log_documents: Float[Array, "candidates"]
    """log p"""
    attributes: Float[Array, "attributes"]
    """π: how far each attribute is used up."""
    asked: Float[Array, "attributes"]
    """How often each has been asked."""


class Evidence(NamedTuple):
    """The turn-level beliefs."""

    log_documents: Float[Array, "candidates"]
    """Up to a constant."""
    attributes: Float[Array, "attributes"]


class Nlu(Protocol):
    """A pytree that knows a catalogue and some numbered utterances."""

    def hear(
        self, utterance: Array, attribute: Array, belief: Belief, candidates: Candidates
    ) -> Evidence: ...


@runtime_checkable
class Dense(Protocol):
    """An NLU or policy whose documents are long vectors, worth gathering once for a whole game."""

    def narrowed(self, candidates: Candidates) -> Any: ...


def narrow(part: Any, candidates: Candidates) -> tuple[Any, Candidates]:
    """An NLU or policy for one game, and where in it the candidates are."""
    return (part.narrowed(candidates), None) if isinstance(part, Dense) else (part, candidates)


def among(table: Array, candidates: Candidates) -> Array:
    return table if candidates is None else table[candidates]


def initial_belief(documents: int, attributes: int) -> Belief:
    unused = jnp.zeros(attributes)
    return Belief(jax.nn.log_softmax(jnp.zeros(documents)), unused, unused)


def update(belief: Belief, attribute: Array, evidence: Evidence) -> Belief:
    """Equations 14 and 15."""
    return Belief(
        jax.nn.log_softmax(belief.log_documents + evidence.log_documents),
        jnp.minimum(belief.attributes + evidence.attributes, 1),
        belief.asked + jax.nn.one_hot(attribute, len(belief.asked)),
    )


def entropy(belief: Belief) -> Array:
    return -jnp.exp(belief.log_documents) @ belief.log_documents
