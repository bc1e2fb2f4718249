"""The loop, on a line fit whose loss is noisy, so that keys and batches both matter."""

import dataclasses
import json
import os
import resource
import signal

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from dialogue_core.errors import Stopped, UserError
from dialogue_core.trainable import Term, Trainable
from launch import loop
from launch.run import Kind, open_run
from launch.settings import Hardware

KIND = Kind("points", "second")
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
    with open_run(folder, {"seed": 0}, KIND) as opened:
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
        open_run(tmp_path / "run", {"seed": 0}, KIND),
        pytest.raises(UserError, match="another process"),
    ):
        run(tmp_path / "run", [])
    with (
        pytest.raises(UserError, match="seed was 0, and is now 1"),
        open_run(tmp_path / "run", {"seed": 1}, KIND),
    ):
        pass
    (tmp_path / "config.json").write_text('{"mine": 1}')
    with pytest.raises(UserError, match="is not a run"):
        run(tmp_path, [])
    assert (tmp_path / "config.json").read_text() == '{"mine": 1}'


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR2])
def test_a_signal_saves_and_stops(tmp_path, uninterrupted, number):
    signalled = line_fit(2, lambda x: os.kill(os.getpid(), number) or x)
    with pytest.raises(Stopped, match="saved at step 3 of second"):
        run(tmp_path, [line_fit(), signalled], checkpoint_minutes=60)
    assert (run(tmp_path, [line_fit(), line_fit(2, interrupt)]), metrics(tmp_path)) == uninterrupted


@pytest.mark.parametrize("damage", [lambda data: data[:9], lambda data: bytes(len(data))])
def test_a_damaged_checkpoint_is_set_aside(tmp_path, uninterrupted, capsys, damage):
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, [line_fit(), line_fit(4, interrupt)])
    for path in (tmp_path / "checkpoints/second/4/default").glob("**/d/*"):
        path.write_bytes(damage(path.read_bytes()))
    assert (run(tmp_path, [line_fit(), line_fit(2, interrupt)]), metrics(tmp_path)) == uninterrupted
    assert "step 4 is damaged" in capsys.readouterr().err
    assert len(list((tmp_path / "checkpoints/second-damaged").iterdir())) == 1


def test_a_save_that_finds_no_room_keeps_the_last_checkpoint(tmp_path, capsys):
    def large(at_step=None, do=None):
        noise = np.random.default_rng(0).random(200_000, np.float32)
        return dataclasses.replace(
            line_fit(at_step, do), init=lambda _: {"slope": 0.0, "rest": noise}
        )

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    full = large(3, lambda x: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1])) or x)
    try:
        with pytest.raises(UserError, match=r"cannot save a checkpoint.*step [23] is kept"):
            run(tmp_path / "full", [full], STAGES[:1])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    resumed = run(tmp_path / "full", [large(1, interrupt)], STAGES[:1])
    assert resumed == run(tmp_path / "whole", [large()], STAGES[:1])


def test_several_steps_at_once_and_several_seeds_at_once(tmp_path):
    def train(name, rate, seed, steps_at_once):
        part = dataclasses.replace(line_fit(), steps_at_once=steps_at_once)
        with open_run(tmp_path / name, {}, KIND) as opened:
            return loop.train(opened, loop.Stage("fit", rate, 7), part, Hardware(), seed)["slope"]

    together = train("together", np.array([0.1, 0.3]), [4, 5], steps_at_once=3)
    np.testing.assert_allclose(together, [train("a", 0.1, 4, 1), train("b", 0.3, 5, 1)], rtol=1e-5)
    assert [line["step"] for line in metrics(tmp_path / "together")] == list(range(1, 8))
