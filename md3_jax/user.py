"""The simulated user. All that it can say is drawn ahead, as a seeded pool of utterances."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, Int, PRNGKeyArray

from dialogue_core.errors import UserError
from md3_jax import nlg
from md3_jax.catalogue import Document
from md3_jax.haze import blur
from md3_jax.schema import Schema
from md3_jax.settings import Habits, Phrasings
from md3_jax.values import NO_VALUE, ValueTable

Memory = Int[Array, "attributes values"]

UNASKED = -1
_DRAWS_PER_HOLDER = 5
_MOST_DRAWS = 64
_WRONG_VALUES = 4096


class Exchange(NamedTuple):
    """All that an agent learns in a turn."""

    attribute: int
    """What it asked about, or UNASKED."""
    answer: str


class User(struct.PyTreeNode):
    habits: Habits = struct.field(pytree_node=False)
    values: Int[Array, "documents attributes values"]
    wrong_values: Int[Array, "attributes draws"]
    utterances: Int[Array, "draws"]
    """Draws for not knowing each attribute, then for each value."""
    starts: Int[Array, "attributes+values+1"]

    def remember(self, target: Array, key: PRNGKeyArray) -> Memory:
        """What the user believes of the target when a game starts."""
        values = self.values[target]
        forget, wrong, other = jax.random.uniform(key, (3, *values.shape))
        others = jnp.take_along_axis(self.wrong_values, (other * _WRONG_VALUES).astype(int), 1)
        believed = jnp.where(wrong < self.habits.wrong, others, values)
        return jnp.where((values == NO_VALUE) | (forget < self.habits.forget), NO_VALUE, believed)

    def whim(self, key: PRNGKeyArray) -> Float[Array, "1+values"]:
        """What picks an answer's wording and its value."""
        return jax.random.uniform(key, (1 + self.values.shape[2],))

    def answer(self, memory: Memory, attribute: Array, whim: Array) -> tuple[Array, Memory]:
        """The number of the utterance, and what is left to tell: no value is given twice."""
        values = memory[attribute]
        value = values[(whim[1:] + (values != NO_VALUE)).argmax()]
        said = jnp.where(value == NO_VALUE, attribute, len(memory) + value)
        start, end = self.starts[said], self.starts[said + 1]
        utterance = self.utterances[start + (whim[0] * (end - start)).astype(int)]
        asked = jnp.arange(len(memory))[:, None] == attribute
        return utterance, jnp.where(asked & (memory == value), NO_VALUE, memory)


class Simulation(NamedTuple):
    user: User
    exchanges: list[Exchange]
    """By the number of the utterance."""
    meant: np.ndarray
    """The value behind each utterance. Only the Human baseline may read it."""


def simulate_user(
    documents: Sequence[Document], schema: Schema, habits: Habits, phrasings: Phrasings, seed: int
) -> Simulation:
    table = ValueTable([document.kb_full for document in documents], schema.attributes)
    if not table.numbers:
        raise UserError(
            "the simulated user has nothing to answer with: no document has a value for "
            + ", ".join(schema.attributes)
        )
    rng = random.Random(f"{phrasings} {seed}")
    holders = np.bincount(table.values[table.values != NO_VALUE])
    draws = [_MOST_DRAWS] * len(schema.attributes)
    draws += np.minimum(_DRAWS_PER_HOLDER * holders, _MOST_DRAWS).tolist()
    said = [*((name, None) for name in schema.attributes), *table.numbers]
    numbers: dict[tuple[Exchange, int], int] = {}
    utterances = []
    for (name, value), count in zip(said, draws, strict=True):
        attribute = schema.attributes.index(name)
        meant = NO_VALUE if value is None else table.numbers[name, value]
        for _ in range(count):
            heard = value and blur(value, schema.kinds[attribute], habits, rng)
            exchange = Exchange(attribute, nlg.answer(name, heard, phrasings, rng))
            utterances.append(numbers.setdefault((exchange, meant), len(numbers)))
    wrong = [
        rng.choices(column[column != NO_VALUE].tolist() or [NO_VALUE], k=_WRONG_VALUES)
        for column in table.values.swapaxes(0, 1)
    ]
    arrays = table.values, wrong, utterances, np.cumsum([0, *draws])
    user = User(habits, *(jax.device_put(np.asarray(array, np.int32)) for array in arrays))
    return Simulation(user, [key[0] for key in numbers], np.array([key[1] for key in numbers]))


def first_answers(
    documents: Sequence[Document],
    schema: Schema,
    habits: Habits,
    targets: np.ndarray,
    asked: np.ndarray,
) -> list[tuple[Exchange, bool]]:
    """What a user says to one question about each target, and whether it knew a value."""
    user, exchanges, meant = simulate_user(documents, schema, habits, "train", 0)
    keys = jax.random.split(jax.random.key(0), (len(targets), 2))
    return [
        (exchanges[n], meant[n] != NO_VALUE)
        for n in _first_utterances(user, targets, asked, keys).tolist()
    ]


@jax.jit
def _first_utterances(user: User, targets: Array, asked: Array, keys: PRNGKeyArray) -> Array:
    def one(target: Array, attribute: Array, keys: PRNGKeyArray) -> Array:
        return user.answer(user.remember(target, keys[0]), attribute, user.whim(keys[1]))[0]

    return jax.vmap(one)(targets, asked, keys)
