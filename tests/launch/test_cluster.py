import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import fsspec
import numpy as np
import pytest
from etils.epath import backend

from data_builders import SAMPLE
from dialogue_core import model_folder
from dialogue_core.errors import UserError
from launch import locks
from launch.cluster import find_cluster
from launch.metrics_log import read_metrics
from launch.run import Kind, open_run
from launch.settings import Devices

SRUN = {
    "SLURM_JOB_ID": "5",
    "SLURM_PROCID": "3",
    "SLURM_LOCALID": "0",
    "SLURM_STEP_NODELIST": "node[03-05,9],other",
    "SLURM_STEP_NUM_TASKS": "5",
    "SLURM_STEP_NUM_NODES": "5",
    "SLURM_TASK_PID": str(os.getpid()),
}


def test_hosts_are_found_from_srun_and_not_from_stray_variables():
    found = find_cluster(Devices(), SRUN)
    assert (found["coordinator_address"], found["num_processes"], found["process_id"]) == (
        "node03:61445",
        5,
        3,
    )
    assert found["cluster_detection_method"] == "deactivate" and "local_device_ids" not in found
    batch_script = {name: value for name, value in SRUN.items() if "STEP" not in name}
    for stray in (
        batch_script,
        SRUN | {"SLURM_PTY_PORT": "1"},
        SRUN | {"SLURM_TASK_PID": "99999999"},
    ):
        assert find_cluster(Devices(), stray) is None
    assert find_cluster(Devices(processes=1), SRUN) is None


def test_two_processes_train_as_one(pdnrg_command, djax, tmp_path):
    if not socket.gethostbyname(socket.gethostname()).startswith("127."):
        pytest.skip("the processes would listen on this host's name, which is not loopback")
    command = [
        *pdnrg_command,
        "--steps",
        "10",
        "--validate-every",
        "5",
        "--checkpoint-minutes",
        "0.01",
    ]
    with socket.create_server(("127.0.0.1", 0)) as free:
        flags = [
            "--coordinator",
            f"127.0.0.1:{free.getsockname()[1]}",
            "--processes",
            "2",
            "--mesh",
            "fsdp=2",
        ]
    hosts = [
        subprocess.Popen(
            [
                sys.executable,
                "-m",
                "launch",
                *command,
                *flags,
                "--process-id",
                n,
                "--out",
                tmp_path / "two",
            ]
        )
        for n in "01"
    ]
    djax(*command, "--out", tmp_path / "one")
    assert [host.wait(300) for host in hosts] == [0, 0]
    one, two = ([line["loss"] for line in read_metrics(tmp_path / name)] for name in ("one", "two"))
    assert len(two) == 10 and two == pytest.approx(one, abs=1e-4)
    # A larger step count goes on from the two hosts' checkpoint, on another mesh.
    assert "resuming after step 10" in djax(*command, "--steps", 12, "--out", tmp_path / "two").err
    assert len(read_metrics(tmp_path / "two")) == 12 and (tmp_path / "two/model-10").is_dir()
    assert "steps was 12" in djax(*command, "--steps", 11, "--out", tmp_path / "two", code=2).err


def test_a_dry_run_writes_nothing(tiny_gpt2, djax, tmp_path):
    def state(mesh):
        flags = "--base", tiny_gpt2, "--data", SAMPLE / "topical_chat", "--out", tmp_path / "run"
        printed = djax("pdnrg", "train", *flags, "--dry-run", "--mesh", mesh).out
        return float(printed.split("optimiser")[1].split()[0]), printed

    (whole, alone), (share, sharded) = state("data=1"), state("fsdp=4")
    assert share < whole / 3 and "No collectives" in alone and "all-gather" in sharded
    assert not (tmp_path / "run").exists()


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    """gs://bucket, kept in a folder."""

    class Bucket(fsspec.get_filesystem_class("file")):
        @classmethod
        def _strip_protocol(cls, path):
            return super()._strip_protocol(os.fspath(path).replace("gs:/", str(tmp_path)))

        def ls(self, path, detail=False, **options):
            names = [
                f"{str(path).rstrip('/')}/{p.name}"
                for p in Path(self._strip_protocol(path)).iterdir()
            ]
            return list(map(self.info, names)) if detail else names

    stand_in = Bucket(auto_mkdir=True, skip_instance_cache=True)
    monkeypatch.setattr(
        backend._FileSystemSpecBackend, "_get_filesystem", lambda self, name: stand_in
    )
    monkeypatch.setattr(locks, "_RENEWAL", 0.1)
    return tmp_path / "bucket"


def test_a_run_lives_in_a_bucket(bucket, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    out, kind = Path("gs://bucket/run"), Kind("points", "fit")
    with open_run(out, {}, kind) as run:
        run.metrics.rewind(0)
        run.metrics.add(1, "fit", "points", {"loss": 0.5, "points": 2.0})
        run.finish(lambda folder: model_folder.write(folder, "line", {}, {"slope": np.ones(2)}))
        with pytest.raises(UserError, match="another process"), open_run(out, {}, kind):
            pass
        shutil.copy(bucket / "run/.lock", tmp_path / "left-by-a-kill")
    shutil.copy(tmp_path / "left-by-a-kill", bucket / "run/.lock")
    with open_run(out, {}, kind) as run:
        assert run.is_finished and run.metrics.lines[0]["points"] == 2
    assert model_folder.read(out, "line")[2]["slope"].tolist() == [1, 1]
    assert json.loads((bucket / "run/metrics.jsonl").read_text())["loss"] == 0.5
    assert not (tmp_path / "gs:").exists()
