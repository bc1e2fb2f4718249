"""The loop, on a line fit whose loss is noisy, so that keys and batches both matter."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from dialogue_core.errors import UserError
from dialogue_core.trainable import Term, Trainable
from launch import loop
from launch.run import open_run
from launch.settings import Hardware

STAGES = [loop.Stage("first", 0.1, 6), loop.Stage("second", 0.1, 6)]


def line_fit(at_step=None, do=None):
    def batch(step):
        x = np.random.default_rng(step).standard_normal(5, np.float32)
        return do(x) if step == at_step else x

    def loss(params, _, x, key):
        error = (params["slope"] - 2) * x + 0.1 * jax.random.normal(key)
        return {"error": Term(error**2, 1), "points": Term(None, 1)}

    return Trainable(lambda _: {"slope": jnp.zeros(())}, loss, batch, "points", ("error",))


def interrupt(_):
    raise KeyboardInterrupt


def run(folder, parts, stages=STAGES, mesh=None, checkpoint_minutes=0):
    hardware = Hardware(mesh=mesh, checkpoint_minutes=checkpoint_minutes)
    with open_run(folder, {"seed": 0}, "points") as opened:
        return [
            float(loop.train(opened, *pair, hardware, 0)["slope"])
            for pair in zip(stages, parts, strict=True)
        ]


def metrics(folder):
    lines = list(map(json.loads, (folder / "metrics.jsonl").read_text().splitlines()))
    seconds = [line.pop("seconds") for line in lines]
    assert seconds == sorted(seconds)
    return lines


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    return run(folder, [line_fit()] * 2), metrics(folder)


def test_metrics_run_through_the_stages(uninterrupted):
    slopes, lines = uninterrupted
    assert [(line["step"], line["points"]) for line in lines] == [(n, 5 * n) for n in range(1, 13)]
    assert all(0.2 < slope < 2 for slope in slopes)


@pytest.mark.parametrize("checkpoint_minutes", [0, 60])
def test_a_resumed_run_ends_as_an_uninterrupted_one(tmp_path, uninterrupted, checkpoint_minutes):
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, [line_fit(), line_fit(4, interrupt)], checkpoint_minutes=checkpoint_minutes)
    with (tmp_path / "metrics.jsonl").open("a") as file:
        file.write('{"step": 1')
    # The first stage is done, so it must not ask for a batch again.
    assert (run(tmp_path, [line_fit(0, interrupt), line_fit()]), metrics(tmp_path)) == uninterrupted


def test_a_non_finite_loss_stops_the_run_and_keeps_the_last_good_checkpoint(
    tmp_path, uninterrupted
):
    with pytest.raises(loop.Diverged, match=r"loss is not finite at step 4.*step 3 is kept"):
        run(tmp_path, [line_fit(3, lambda x: x * np.nan), line_fit()])
    assert len(metrics(tmp_path)) == 3
    assert run(tmp_path, [line_fit()] * 2, mesh="data=1") == pytest.approx(uninterrupted[0])


def test_minutes_become_steps_that_give_the_same_run(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_SECONDS_TO_TIME", 0.01)
    timed = run(
        tmp_path / "timed", [line_fit()], [loop.Stage("fit", 0.1, 1, minutes=1e-3)], None, 60
    )
    steps = json.loads((tmp_path / "timed/config.json").read_text())["steps"]["fit"]
    assert timed == run(
        tmp_path / "counted", [line_fit()], [loop.Stage("fit", 0.1, steps)], None, 60
    )


def test_a_run_is_guarded(tmp_path):
    with (
        open_run(tmp_path / "run", {"seed": 0}, "points"),
        pytest.raises(UserError, match="another process"),
    ):
        run(tmp_path / "run", [])
    with (
        pytest.raises(UserError, match="seed was 0, and is now 1"),
        open_run(tmp_path / "run", {"seed": 1}, "points"),
    ):
        pass
    (tmp_path / "config.json").write_text('{"mine": 1}')
    with pytest.raises(UserError, match="is not a run"):
        run(tmp_path, [])
    assert (tmp_path / "config.json").read_text() == '{"mine": 1}'
