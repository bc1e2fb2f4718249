"""Games on a world small enough to work by hand.

Four documents, with attributes a and b:   0: (x, p)   1: (x, q)   2: (y, q)   3: (y, none)
An answer makes the documents that match it nine times as likely as the others.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from md3_jax.nlu import Meaning

from md3_jax import nlg, policy, reward, user
from md3_jax.rollout import Deal, World, deal, play
from md3_jax.settings import Rules
from md3_jax.values import NO_VALUE, ValueTable

FACTS = [
    {"a": ("x",), "b": ("p",)},
    {"a": ("x",), "b": ("q",)},
    {"a": ("y",), "b": ("q",)},
    {"a": ("y",)},
]
TABLE = ValueTable(FACTS, ["a", "b"])
RULES = Rules(forget=0)
SPREAD = jnp.tile(jnp.array([2.0, 1.0]), (4, 1))  # DaPO asks a, then b


def make_world(strength):
    said = [("a", None), ("b", None), *TABLE.numbers]
    meanings = Meaning(
        query=strength * np.array([[value == v for v in "xypq"] for _, value in said], float),
        attribute_logits=np.array([[50.0, 0] if a == "a" else [0, 50.0] for a, _ in said]),
        unknown_logit=np.array([50.0 if value is None else -50.0 for _, value in said]),
    )
    documents = [[[v in facts.get(a, ()) for v in "xypq"] for a in "ab"] for facts in FACTS]
    meanings = jax.tree.map(lambda table: jnp.repeat(table, nlg.PHRASINGS, 0), meanings)
    return World(jnp.array(documents, float), meanings, jnp.array(TABLE.values))


def play_all(world, games):
    one = functools.partial(play, world, SPREAD, policy=policy.greedy, rules=RULES)
    keys = jax.random.split(jax.random.key(0), len(games.target))
    return jax.jit(jax.vmap(one))(games, keys, keys)


def test_vmapped_rollout_agrees_with_games_worked_by_hand():
    games = Deal(np.array([[0, 1, 2, 3], [3, 2, 1, 0], [0, 1, 2, 3]]), np.array([0, 2, 3]))
    episodes = play_all(make_world(np.log(9)), games)
    # Target 0: "x" gives 9:9:1:1, and .45 is under K; "p" gives 81:9:1:1, and the agent guesses.
    # Target 1, dealt in reverse: "x" gives 1:1:9:9; "q" gives 1:9:81:9.
    # Target 3: "y" gives 1:1:9:9; b is unknown, and so is all else. It loses the tie to document 2.
    beliefs = np.array([[81, 9, 1, 1], [1, 9, 81, 9], [1, 1, 9, 9]])
    np.testing.assert_allclose(
        np.exp(episodes.belief.log_documents), beliefs / beliefs.sum(1, keepdims=True), rtol=1e-5
    )
    assert episodes.asked.sum(1).tolist() == [2, 2, 4]
    assert episodes.attribute[:, :2].tolist() == [[0, 1]] * 3
    assert episodes.rank.tolist() == [1, 1, 2]
    # Equation 20's logits are (2, 1), then (0, 1).
    np.testing.assert_allclose(
        np.exp(episodes.log_probability[0, :2]), [1 / (1 + np.exp(-1))] * 2, rtol=1e-5
    )
    exchanges = user.exchanges(TABLE, ["a", "b"])
    heard = [exchanges[number] for number in episodes.utterance[2, :2]]
    assert heard[0] in [(nlg.question("a"), nlg.answer("a", "y", n)) for n in range(nlg.PHRASINGS)]
    assert heard[1] in [(nlg.question("b"), nlg.answer("b", None, n)) for n in range(nlg.PHRASINGS)]
    totals = jax.vmap(reward.total_reward, (0, None))(episodes, RULES)
    np.testing.assert_allclose(totals, [1.9, 1.9, 1.6 - 0.3], rtol=1e-6)
    returns = jax.vmap(reward.returns, (0, None))(episodes, RULES)
    np.testing.assert_allclose(returns[0], [-0.1 + 0.9 * 2, 2, 0, 0], rtol=1e-6)
    np.testing.assert_allclose(returns[2], [0.8954, 1.106, 1.34, 1.6], rtol=1e-6)


@pytest.mark.parametrize("candidates", [3, 4])
def test_ties_never_favour_the_target(candidates):
    episodes = play_all(make_world(0.0), deal(np.random.default_rng(0), 4, candidates, 4000))
    assert (episodes.rank == 1).mean() == pytest.approx(1 / candidates, abs=0.03)


def test_a_broken_agent_never_wins():
    assert (play_all(make_world(np.nan), deal(np.random.default_rng(0), 4, 4, 20)).rank == 4).all()


def test_rewards_by_rank():
    np.testing.assert_allclose(
        reward.guess_reward(jnp.array([1, 3, 5, 6]), RULES), [2, 1.2, 0.4, -1], rtol=1e-6
    )


def test_the_user_forgets_a_tenth_and_repeats_nothing():
    key = jax.random.key(0)
    assert (user.remember(jnp.ones((100, 100), int), 0.1, key) == NO_VALUE).mean() == pytest.approx(
        0.1, abs=0.01
    )
    memory, said = jnp.array([[7, NO_VALUE, 9]]), []
    for turn in range(3):
        utterance, memory = user.answer(memory, 0, jax.random.fold_in(key, turn))
        said.append(int(utterance) // nlg.PHRASINGS - 1)
    assert sorted(said[:2]) == [7, 9] and said[2] == NO_VALUE
