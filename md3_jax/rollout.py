"""A whole game, simulated user included, as one `lax.scan`."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from md3_jax import tracker, user
from md3_jax.nlu import Meaning
from md3_jax.policy import Policy, Spread, ask_logits
from md3_jax.settings import Rules


class World(NamedTuple):
    """A catalogue, ready for simulated games."""

    documents: Float[Array, "documents attributes q"]
    """The agent's side: Q, from the texts."""
    meanings: Meaning
    """The agent's side: the frozen NLU's reading of each utterance, from its words."""
    values: Int[Array, "documents attributes values"]
    """The user's side."""


class Deal(NamedTuple):
    candidates: Any
    """Document numbers in random order, or None for the whole catalogue."""
    target: Any
    """A place among the candidates. It is uniform, so breaking ties by place favours nobody."""


class Episode(NamedTuple):
    asked: Bool[Array, "questions"]
    attribute: Int[Array, "questions"]
    utterance: Int[Array, "questions"]
    log_probability: Float[Array, "questions"]
    """Of each question under DaPO."""
    belief: tracker.Belief
    rank: Int[Array, ""]


def deal(rng: np.random.Generator, documents: int, candidates: int, games: int) -> Deal:
    targets = rng.integers(candidates, size=games, dtype=np.int32)
    if candidates == documents:
        return Deal(None, targets)
    hands = [rng.choice(documents, candidates, replace=False) for _ in range(games)]
    return Deal(np.array(hands, np.int32), targets)


def play(
    world: World,
    spread: Spread,
    game: Deal,
    user_key: PRNGKeyArray,
    policy_key: PRNGKeyArray,
    policy: Policy,
    rules: Rules,
) -> Episode:
    documents, target = world.documents, game.target
    if game.candidates is not None:
        documents, spread = documents[game.candidates], spread[game.candidates]
        target = game.candidates[target]

    def turn(state: Any, keys: Any) -> tuple[Any, Any]:
        belief, memory = state
        asks = ~tracker.is_sure(belief, rules.threshold)
        attribute = policy(spread, belief, keys[0])
        log_probability = jax.nn.log_softmax(ask_logits(spread, belief))[attribute]
        utterance, memory = user.answer(memory, attribute, keys[1])
        meaning = jax.tree.map(lambda table: table[utterance], world.meanings)
        updated = tracker.update(belief, meaning, documents)
        belief = jax.tree.map(lambda new, old: jnp.where(asks, new, old), updated, belief)
        return (belief, memory), (asks, attribute, utterance, log_probability)

    questions = rules.max_turns - 1
    user_keys = jax.random.split(user_key, questions + 1)
    memory = user.remember(world.values[target], rules.forget, user_keys[0])
    start = tracker.initial_belief(*spread.shape), memory
    keys = jax.random.split(policy_key, questions), user_keys[1:]
    (belief, _), (asked, attribute, utterance, log_probability) = jax.lax.scan(turn, start, keys)
    rank = _rank(belief.log_documents, game.target)
    return Episode(asked, attribute, utterance, log_probability, belief, rank)


def _rank(scores: Array, place: Array) -> Array:
    earlier = jnp.arange(len(scores)) < place
    # Counted from the bottom, so that a NaN ranks last.
    behind = jnp.where(earlier, scores < scores[place], scores <= scores[place])
    return jnp.minimum(len(scores) + 1 - behind.sum(), len(scores))
