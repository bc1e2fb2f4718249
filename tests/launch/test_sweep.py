import csv
import io
import json

import jax
import numpy as np
import pytest

from data_builders import SAMPLE
from launch.sweep import work
from launch.sweep.plan import open_sweep
from launch.sweep.settings import SweepSource
from md3_jax.storage import load_agent


def write(tmp_path, text):
    (path := tmp_path / "sweep.yaml").write_text(f"out: {tmp_path / 'out'}\n{text}")
    return path


PLANNER = f"""
command: pdnrg train-planner
settings: {{data: {SAMPLE / "topical_chat"}, steps: 3, width: 8, batch-size: 4}}
"""


def test_grids_draws_and_seeds_multiply_and_keep_their_names(tmp_path):
    text = PLANNER + "grid: {steps: [1, 2]}\nseeds: [0, 1]\n"
    text += "random: {trials: %d, settings: {learning_rate: {log_uniform: [1e-4, 1e-2]}}}"
    few, more = (open_sweep(SweepSource(sweep=write(tmp_path, text % n))).trials for n in (2, 250))
    assert len(more) == 1000 and {t.name for t in few} < {t.name for t in more}
    assert np.median([t.job.learning_rate for t in more]) == pytest.approx(1e-3, rel=0.4)
    text = PLANNER + "random: {trials: 30, settings: {steps: {integer: [1, 3]}}}"
    assert len(open_sweep(SweepSource(sweep=write(tmp_path, text))).trials) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("grid: {learning_rat: [1]}", "did you mean learning_rate?"),
        ("grid: {width: [8, 7]}", "trial 1 (width=7): width must be even"),
        ("grid: {steps: [many]}", "Expected `int`"),
        ("grid: {seed: [1]}\nseeds: [2]", "seed is varied in two places"),
        ("seeds: [1, 1]", "the same model as an earlier one"),
        ("grid: {data: [nowhere]}", "no such file"),
        ("grids: {}", "unknown field `grids`"),
        ("jobs: 1\njobs: 2", "duplicate key"),
    ],
)
def test_a_mistake_starts_nothing(tmp_path, djax, text, message):
    assert message in djax("sweep", write(tmp_path, PLANNER + text), code=2).err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "name", ["pdnrg-table-3", "pdnrg-table-5", "md3-table-2", "md3-table-3", "md3-table-4"]
)
def test_bundled_sweeps_are_valid(name, djax, tmp_path):
    trials = json.loads(djax("sweep", "status", name, "--out", tmp_path, "--json").out)
    assert {trial["state"] for trial in trials} == {"new"}


def test_a_failure_stops_no_other_trial_and_a_second_call_redoes_nothing(tmp_path, djax):
    sweep = write(tmp_path, PLANNER + "grid: {learning_rate: [1e38, 1e-3]}\njobs: 2")
    assert "1 failed, 1 done" in djax("sweep", sweep, code=2).err
    failed, done = json.loads(djax("sweep", "status", tmp_path / "out", "--json").out)
    assert "not finite" in failed["error"] and done["settings"] == {"learning_rate": 0.001}
    logs = sorted((tmp_path / "out/logs").iterdir())
    sweep = write(tmp_path, PLANNER + "grid: {learning_rate: [1e-3]}\nseeds: [0, 1]")
    djax("sweep", "trial", sweep, 1)
    assert (
        "2 done" in djax("sweep", sweep).err and sorted((tmp_path / "out/logs").iterdir()) == logs
    )
    (row,) = csv.DictReader(io.StringIO(djax("sweep", "results", sweep, "--format", "csv").out))
    assert row["seeds"] == "2" and float(row["loss_low"]) < float(row["loss"]) < float(
        row["loss_high"]
    )
    djax("report", tmp_path / "out", "--out", tmp_path / "report.html")
    assert f"{float(row['loss']):.3f} ±" in (tmp_path / "report.html").read_text()


def test_md3_trials_in_one_program_equal_separate_runs(tmp_path, tiny_embeddings, djax):
    settings = {
        "data": str(SAMPLE / "catalogue.jsonl"),
        "agent": "paper",
        "embeddings": tiny_embeddings,
        "sizes.hidden": 8,
        "mesh": "data=1",
    } | {f"{stage}_steps": 6 for stage in ("encoder", "nlu", "policy")}
    text = f"command: md3 train\nsettings: {json.dumps(settings)}\nseeds: [0, 1]\n"
    path = write(
        tmp_path, text + "grid: {policy_learning_rate: [1e-3, 1e-2]}\neval: {episodes: 64}"
    )
    sweep = open_sweep(SweepSource(sweep=path))
    (group,) = work.group_trials(sweep.trials)
    sweep.claim()
    assert work.run_trials(sweep, group)
    (pretrained,), (together,) = (
        (tmp_path / "out" / name).iterdir() for name in ("pretraining", "groups")
    )
    assert (together / "checkpoints/policy/6").is_dir()
    flags = [text for name, value in settings.items() for text in (f"--{name}", value)]
    alone = (
        "--seed",
        1,
        "--policy-learning-rate",
        1e-2,
        "--pretrained",
        pretrained,
        "--out",
        tmp_path / "alone",
    )
    djax("md3", "train", *flags, *alone)
    expected, *members = (
        jax.device_get(load_agent(run)[0].params["policy"]["w_diff"])
        for run in (tmp_path / "alone", group[3].job.out, group[2].job.out)
    )
    np.testing.assert_allclose(members[0], expected, atol=1e-5)
    assert not np.allclose(members[1], expected, atol=1e-3)
    rows = json.loads(djax("sweep", "results", path, "--format", "json").out)
    assert [(row["seeds"], "s1" in row["intervals"]) for row in rows] == [(2, True)] * 2
