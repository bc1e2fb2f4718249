"""A whole game, simulated user included, as one `lax.scan`."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from md3_jax import tracker
from md3_jax.policy import Policy
from md3_jax.user import Memory, User


class World(NamedTuple):
    """A catalogue, ready for simulated games. The two sides share utterances' numbers alone."""

    nlu: tracker.Nlu
    user: User


class Deal(NamedTuple):
    candidates: Any
    """Document numbers, or None for the whole catalogue."""
    target: Any
    """A place among the candidates. It is uniform, so breaking ties by place favours nobody."""

    @property
    def document(self) -> Any:
        return self.target if self.candidates is None else self.candidates[self.target]


class Luck(NamedTuple):
    """A game's other random draws. Made ahead for many games, they cost next to nothing."""

    memory: Memory
    whims: Float[Array, "questions draws"]
    policy_keys: PRNGKeyArray


class Episode(NamedTuple):
    """A row for each turn that may hold a question. After the guess, the belief stands still."""

    asked: Bool[Array, "questions"]
    attribute: Int[Array, "questions"]
    utterance: Int[Array, "questions"]
    log_probability: Float[Array, "questions"]
    """Of the policy's move: a question, or the guess. 0 after the guess."""
    rank: Int[Array, "questions"]
    """The target's, after the turn."""
    target_belief: Float[Array, "questions"]
    top_belief: Float[Array, "questions"]
    entropy: Float[Array, "questions"]


def deal(key: PRNGKeyArray, documents: int, candidates: int) -> Deal:
    """Floyd's sampling, whose cost doesn't grow with the catalogue."""
    target_key, hand_key = jax.random.split(key)
    target = jax.random.randint(target_key, (), 0, candidates)
    if candidates == documents:
        return Deal(None, target)
    highest = jnp.arange(documents - candidates, documents)
    draws = jax.random.randint(hand_key, (candidates,), 0, highest + 1)

    def add(n: Array, hand: Array) -> Array:
        return hand.at[n].set(jnp.where((hand == draws[n]).any(), highest[n], draws[n]))

    return Deal(jax.lax.fori_loop(0, candidates, add, jnp.full(candidates, -1)), target)


def draw_luck(user: User, game: Deal, user_key: PRNGKeyArray, policy_key: PRNGKeyArray) -> Luck:
    user_keys = jax.random.split(user_key, user.habits.turns)
    return Luck(
        user.remember(game.document, user_keys[0]),
        jax.vmap(user.whim)(user_keys[1:]),
        jax.random.split(policy_key, user.habits.turns - 1),
    )


def play(
    world: World, policy: Policy | tracker.Dense, game: Deal, luck: Luck, explore: bool = False
) -> Episode:
    """Moves are drawn from the policy if `explore`, and otherwise its likeliest."""
    nlu, user = world
    documents, attributes, _ = user.values.shape
    if game.candidates is not None:
        documents = len(game.candidates)
    nlu, heard_among = tracker.narrow(nlu, game.candidates)
    chooser, asked_among = tracker.narrow(policy, game.candidates)

    def turn(state: Any, inputs: Any) -> tuple[Any, Episode]:
        belief, memory, playing = state
        left, policy_key, whim = inputs
        logits = chooser.logits(belief, asked_among, left, policy_key)
        move = jax.random.categorical(policy_key, logits) if explore else logits.argmax()
        log_probability = jnp.where(playing, jax.nn.log_softmax(logits)[move], 0)
        asks, attribute = playing & (move < attributes), jnp.minimum(move, attributes - 1)
        utterance, memory = user.answer(memory, attribute, whim)
        evidence = nlu.hear(utterance, attribute, belief, heard_among)
        updated = tracker.update(belief, attribute, evidence)
        belief = jax.tree.map(lambda new, old: jnp.where(asks, new, old), updated, belief)
        scores = belief.log_documents
        return (belief, memory, asks), Episode(
            *(asks, attribute, utterance, log_probability, _rank(scores, game.target)),
            *(jnp.exp(scores[game.target]), jnp.exp(scores.max()), tracker.entropy(belief)),
        )

    start = tracker.initial_belief(documents, attributes), luck.memory, True
    inputs = jnp.arange(len(luck.whims), 0, -1), luck.policy_keys, luck.whims
    return jax.lax.scan(turn, start, inputs)[1]


def _rank(scores: Array, place: Array) -> Array:
    earlier = jnp.arange(len(scores)) < place
    # Counted from the bottom, so that a NaN ranks last.
    behind = jnp.where(earlier, scores < scores[place], scores <= scores[place])
    return jnp.minimum(len(scores) + 1 - behind.sum(), len(scores))
