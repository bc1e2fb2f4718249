import dataclasses

import jax
import numpy as np
import pytest

from dialogue_core.errors import UserError
from launch.mesh import make_mesh
from launch.step import Stepper, update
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
    after, metrics = stepper(before, 0, [1e-3])
    assert all(leaf.is_deleted() for leaf in jax.tree.leaves(before))
    assert len(after.params["wte"].devices()) == stepper.mesh.size
    return jax.device_get(after), {name: float(value[0]) for name, value in metrics.items()}


@pytest.fixture(scope="module")
def one_large_batch(part):
    rows = part.batch(0)
    assert len(rows.ends) == 7
    assert len(set(rows.is_target.sum(1) / rows.is_sentence.sum(1))) > 1
    return one_step(part, "data=1", None)


@pytest.mark.parametrize(
    ("mesh", "microbatch"), [("data=4", None), ("data=1", 3), ("fsdp=2,tensor=2", 1)]
)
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
    ("spec", "message"), [("data=3,fsdp=3", "JAX found 4"), ("4", "look like data=4")]
)
def test_bad_meshes(spec, message):
    with pytest.raises(UserError, match=message):
        make_mesh(spec)


def test_remat_changes_no_gradient(part, one_large_batch, tiny_gpt1):
    loss = FineTuning(tiny_gpt1, remat=True).part(None, [], seed=0).loss
    _, metrics = one_step(dataclasses.replace(part, loss=loss), "data=1", None)
    assert metrics == pytest.approx(one_large_batch[1], rel=1e-5)


def test_the_step_lowers_for_accelerators(part):
    stepper = Stepper(part, make_mesh("fsdp=2,tensor=2"), None, seed=0)
    arguments = stepper.abstract_state, *stepper.arguments(0, [1e-3])
    exported = jax.export.export(stepper.jitted, platforms=("tpu", "cuda"))(*arguments)
    assert exported.nr_devices == 4 and "stablehlo.dot_general" in exported.mlir_module()


def test_the_step_runs_under_pmap(part, one_large_batch):
    stepper = Stepper(part, make_mesh("data=1"), None, seed=0)
    state, batch = jax.device_get((stepper.initial_state(), stepper.arguments(0, [0])[1]))
    key = jax.random.fold_in(jax.random.split(jax.random.key(0))[1], 0)
    batch = jax.tree.map(lambda leaf: leaf[0], batch)
    step = jax.pmap(lambda rate: update(part, state, None, batch, key, rate)[1]["loss"])
    np.testing.assert_allclose(step(np.float32([1e-3, 1e-2])), one_large_batch[1]["loss"], 1e-5)
