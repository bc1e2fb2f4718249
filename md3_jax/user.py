"""The paper's simulated user. All that it can say is a finite, numbered list of utterances."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray

from md3_jax import nlg
from md3_jax.values import NO_VALUE, ValueTable

Memory = Int[Array, "attributes values"]


def exchanges(table: ValueTable, attributes: Sequence[str]) -> list[tuple[str, str]]:
    """Every question with every answer to it, in the order that `answer` numbers them."""
    said = [*((attribute, None) for attribute in attributes), *table.numbers]
    return [
        (nlg.question(attribute), nlg.answer(attribute, value, phrasing))
        for attribute, value in said
        for phrasing in range(nlg.PHRASINGS)
    ]


def remember(values: Memory, forget: float, key: PRNGKeyArray) -> Memory:
    """What the user knows of the target when a game starts."""
    return jnp.where(jax.random.bernoulli(key, float(forget), values.shape), NO_VALUE, values)


def answer(memory: Memory, attribute: Array, key: PRNGKeyArray) -> tuple[Array, Memory]:
    """The number of the utterance, and what is left to tell: no value is given twice."""
    value_key, phrasing_key = jax.random.split(key)
    values = memory[attribute]
    slot = (jax.random.uniform(value_key, values.shape) + (values != NO_VALUE)).argmax()
    said = jnp.where(values[slot] == NO_VALUE, attribute, len(memory) + values[slot])
    phrasing = jax.random.randint(phrasing_key, (), 0, nlg.PHRASINGS)
    return said * nlg.PHRASINGS + phrasing, memory.at[attribute, slot].set(NO_VALUE)
