import dataclasses

import jax
import numpy as np
import pytest

from dialogue_core.errors import UserError
from launch.mesh import make_mesh
from launch.step import Stepper
from pdnrg_jax.conversation import examples_of
from pdnrg_jax.rows import TrainingRows
from pdnrg_jax.settings import Limits
from pdnrg_jax.training import FineTuning


@pytest.fixture(scope="module")
def part(tiny_gpt1, conversations):
    tuning = FineTuning(tiny_gpt1, Limits(history=32, knowledge=8, sentence=24))
    rows = TrainingRows(tuning.recipe("paper", examples_of(conversations)), 24, seed=0)
    part = tuning.part(rows, [], seed=0)
    return dataclasses.replace(part, batch=lambda step: jax.tree.map(lambda x: x[:7], rows(step)))


def one_step(part, mesh, microbatch):
    stepper = Stepper(part, make_mesh(mesh), microbatch, seed=0)
    before = stepper.initial_state()
    after, metrics = stepper(before, 0, 1e-3)
    assert all(leaf.is_deleted() for leaf in jax.tree.leaves(before))
    assert len(after.params["wte"].devices()) == int(mesh[-1])
    return jax.device_get(after), jax.tree.map(float, metrics)


@pytest.fixture(scope="module")
def one_large_batch(part):
    rows = part.batch(0)
    assert len(rows.ends) == 7
    assert len(set(rows.is_target.sum(1) / rows.is_sentence.sum(1))) > 1
    return one_step(part, "data=1", None)


@pytest.mark.parametrize(("mesh", "microbatch"), [("data=4", None), ("data=1", 3), ("data=4", 1)])
def test_a_step_is_the_same_however_it_is_divided(part, one_large_batch, mesh, microbatch):
    """Seven unequal rows, with dropout on."""
    (state, metrics), (expected, expected_metrics) = (
        one_step(part, mesh, microbatch),
        one_large_batch,
    )
    assert metrics == pytest.approx(expected_metrics, rel=1e-5)

    def compare(params, moment, expected_params, expected_moment):
        # Adam's first step is the gradient's sign, which is noise where the gradient is zero.
        clear = np.abs(expected_moment) > 1e-7
        np.testing.assert_allclose(moment, expected_moment, rtol=1e-3, atol=1e-8)
        np.testing.assert_allclose(params[clear], expected_params[clear], rtol=0, atol=1e-6)

    jax.tree.map(compare, state.params, state.moments.mu, expected.params, expected.moments.mu)


@pytest.mark.parametrize(
    ("spec", "message"), [("data=5", "JAX found 4"), ("4", "look like data=4")]
)
def test_bad_meshes(spec, message):
    with pytest.raises(UserError, match=message):
        make_mesh(spec)
