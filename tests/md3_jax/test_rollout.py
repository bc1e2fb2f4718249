"""Games on a world small enough to work by hand.

Four documents, with attributes a and b:   0: (x, p)   1: (x, q)   2: (y, q)   3: (y, none)
An answer makes the documents that match it nine times as likely as the others.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse

from md3_jax import reward, tracker
from md3_jax.catalogue import Document
from md3_jax.matches import Matches
from md3_jax.paper.nlu import FrozenNlu, Meaning
from md3_jax.paper.policy import DaPO
from md3_jax.rollout import Deal, World, deal, draw_luck, play
from md3_jax.schema import infer_schema
from md3_jax.settings import REWARDS, Habits, Reward
from md3_jax.user import simulate_user
from md3_jax.values import NO_VALUE

FACTS = [
    {"a": ("x",), "b": ("p",)},
    {"a": ("x",), "b": ("q",)},
    {"a": ("y",), "b": ("q",)},
    {"a": ("y",)},
]
DOCUMENTS = [Document("", "", facts, facts) for facts in FACTS]
USER, EXCHANGES, MEANT = simulate_user(DOCUMENTS, infer_schema(DOCUMENTS), Habits(5, 0), "train", 0)
RULES = Reward()
POLICY = DaPO(jnp.tile(jnp.array([2.0, 1.0]), (4, 1)), 0.5)  # it asks a, then b


def make_world(strength):
    meanings = Meaning(
        query=strength * (MEANT[:, None] == np.arange(4)),
        attribute_logits=50.0 * np.eye(2)[[exchange.attribute for exchange in EXCHANGES]],
        unknown_logit=np.where(MEANT == NO_VALUE, 50.0, -50.0),
    )
    q = [[[v in facts.get(a, ()) for v in "xpqy"] for a in "ab"] for facts in FACTS]
    return World(FrozenNlu(jnp.array(q, float), jax.device_put(meanings)), USER)


def play_all(world, games):
    keys = jax.random.split(jax.random.key(0), len(games.target))
    luck = jax.vmap(functools.partial(draw_luck, USER))(games, keys, keys)
    return jax.jit(jax.vmap(functools.partial(play, world, POLICY)))(games, luck)


def deal_all(documents, candidates, games):
    keys = jax.random.split(jax.random.key(1), games)
    return jax.vmap(lambda key: deal(key, documents, candidates))(keys)


def test_vmapped_rollout_agrees_with_games_worked_by_hand():
    games = Deal(np.array([[0, 1, 2, 3], [3, 2, 1, 0], [0, 1, 2, 3]]), np.array([0, 2, 3]))
    episodes = play_all(make_world(np.log(9)), games)
    # Target 0: "x" gives 9:9:1:1, and .45 is under K; "p" gives 81:9:1:1, and the agent guesses.
    # Target 1, dealt in reverse: "x" gives 1:1:9:9; "q" gives 1:9:81:9.
    # Target 3: "y" gives 1:1:9:9; b is unknown, and so is all else. It loses the tie to document 2.
    beliefs = np.array([[81, 9, 1, 1], [1, 9, 81, 9], [1, 1, 9, 9]])
    beliefs = beliefs / beliefs.sum(1, keepdims=True)
    np.testing.assert_allclose(episodes.target_belief[:, -1], beliefs[range(3), games.target], 1e-5)
    np.testing.assert_allclose(episodes.entropy[:, -1], -(beliefs * np.log(beliefs)).sum(1), 1e-5)
    assert episodes.asked.sum(1).tolist() == [2, 2, 4]
    assert episodes.attribute[:, :2].tolist() == [[0, 1]] * 3
    assert episodes.rank[:, -1].tolist() == [1, 1, 2]
    # Equation 20's logits are (2, 1), then (0, 1).
    np.testing.assert_allclose(
        np.exp(episodes.log_probability[0, :2]), [1 / (1 + np.exp(-1))] * 2, rtol=1e-5
    )
    first, second = episodes.utterance[2, :2].tolist()
    assert "y" in EXCHANGES[first].answer.strip(".").replace(",", "").split()
    assert (EXCHANGES[second].attribute, MEANT[second]) == (1, NO_VALUE)
    totals = jax.vmap(reward.total_reward, (0, None))(episodes, RULES)
    np.testing.assert_allclose(totals, [1.9, 1.9, 1.6 - 0.3], rtol=1e-6)
    returns = jax.vmap(reward.returns, (0, None))(episodes, RULES)
    np.testing.assert_allclose(returns[0], [-0.1 + 0.9 * 2, 2, 0, 0], rtol=1e-6)
    np.testing.assert_allclose(returns[2], [0.8954, 1.106, 1.34, 1.6], rtol=1e-6)
    # The grounded agent pays for every question, and earns only from the first rank.
    returns = jax.vmap(reward.returns, (0, None))(episodes, REWARDS["grounded"])
    np.testing.assert_allclose(returns[0], [1.94, 1.97, 2, 0], rtol=1e-6)
    np.testing.assert_allclose(returns[2], [-1.12, -1.09, -1.06, -1.03], rtol=1e-6)


@pytest.mark.parametrize("candidates", [3, 4])
def test_ties_never_favour_the_target(candidates):
    episodes = play_all(make_world(0.0), deal_all(4, candidates, 4000))
    assert (episodes.rank == 1).mean() == pytest.approx(1 / candidates, abs=0.03)


def test_a_broken_agent_never_wins():
    assert (play_all(make_world(np.nan), deal_all(4, 4, 20)).rank == 4).all()


def test_rewards_by_rank():
    np.testing.assert_allclose(
        reward.guess_reward(jnp.array([1, 3, 5, 6]), RULES), [2, 1.2, 0.4, -1], rtol=1e-6
    )


def test_every_document_is_dealt_and_is_the_target_equally_often():
    hands, targets = map(np.asarray, deal_all(10, 4, 20_000))
    assert all(len(set(hand)) == 4 for hand in hands)
    np.testing.assert_allclose(np.bincount(hands.ravel()) / 20_000, 0.4, atol=0.015)
    np.testing.assert_allclose(np.bincount(hands[range(20_000), targets]) / 20_000, 0.1, atol=0.01)


def test_beliefs_are_the_normalised_product_in_any_order():
    rng = np.random.default_rng(0)
    for _ in range(20):
        turns = [tracker.Evidence(rng.normal(0, 30, 9), rng.random(3)) for _ in range(5)]
        product = jax.nn.log_softmax(sum(turn.log_documents for turn in turns))
        belief = tracker.initial_belief(9, 3)
        for n in rng.permutation(5):
            belief = tracker.update(belief, n % 3, turns[n])
        np.testing.assert_allclose(belief.log_documents, product, atol=1e-3)
        marked = np.minimum(sum(turn.attributes for turn in turns), 1)
        np.testing.assert_allclose(belief.attributes, marked, atol=1e-6)
        assert belief.asked.tolist() == [2, 2, 1]


def test_sparse_matches_equal_a_dense_table():
    rng = np.random.default_rng(0)
    dense = rng.normal(size=(8, 21)) * (rng.random((8, 21)) < np.linspace(0, 1, 8)[:, None])
    terms = [[], [0], [7], [1, 2, 6], [3, 4, 5]]
    matches, hand = Matches.of(terms, scipy.sparse.csr_array(dense)), rng.permutation(21)
    for utterance, own in enumerate(terms):
        expected = dense[own].sum(0)
        np.testing.assert_allclose(matches.row(utterance, None), expected, atol=1e-5)
        np.testing.assert_allclose(matches.row(utterance, hand), expected[hand], atol=1e-5)
