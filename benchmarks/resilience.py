"""python -m benchmarks.resilience [meshes] [kills] [seeds]

The slow checks of docs/clusters.md. Each prints what it measured, and fails if that is not enough.
"""

import json
import os
import random
import re
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import tokenizers
import transformers

from data_builders import SAMPLE

_DJAX = [sys.executable, "-m", "launch"]
_KILLS = 20
_SEEDS = 16


def _start(*arguments: Any, devices: int = 1, **options: Any) -> subprocess.Popen[str]:
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    return subprocess.Popen([*_DJAX, *map(str, arguments)], env=environment, text=True, **options)


def _run(*arguments: Any, devices: int = 1) -> str:
    process = _start(*arguments, devices=devices, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    printed, messages = process.communicate()
    assert process.returncode == 0, messages
    return printed


def _small_gpt(folder: Path) -> tuple[Any, ...]:
    """The command that trains a small random GPT-2 on the sample."""
    tokenizer = tokenizers.ByteLevelBPETokenizer()
    tokenizer.train([str(SAMPLE / "acts.tsv")], 1000, show_progress=False)
    transformers.logging.set_verbosity_error()
    config = transformers.GPT2Config(
        vocab_size=1000, n_positions=256, n_embd=64, n_layer=2, n_head=4
    )
    transformers.GPT2LMHeadModel(config).save_pretrained(folder / "base")
    tokenizer.save(str(folder / "base/tokenizer.json"))
    flags = "--limits.history 32 --limits.sentence 24 --batch-size 32 --learning-rate 1e-3"
    return (
        "pdnrg",
        "train",
        "--data",
        SAMPLE / "topical_chat",
        "--base",
        folder / "base",
        *flags.split(),
    )


def _lines(run: Path) -> list[dict[str, Any]]:
    return list(map(json.loads, (run / "metrics.jsonl").read_text().splitlines()))


def _weights(run: Path) -> dict[str, np.ndarray]:
    return safetensors.numpy.load_file(run / "model/weights.safetensors")


def meshes(folder: Path) -> None:
    command = (*_small_gpt(folder), "--steps", 10)
    specs = {"data=1": 1, "data=8": 8, "fsdp=8": 8, "data=2,fsdp=2,tensor=2": 8}
    for spec, devices in specs.items():
        _run(*command, "--mesh", spec, "--out", folder / spec, devices=devices)
    assert socket.gethostbyname(socket.gethostname()).startswith("127."), "not a loopback host name"
    with socket.create_server(("127.0.0.1", 0)) as free:
        flags = "--coordinator", f"127.0.0.1:{free.getsockname()[1]}", "--processes", 2
    out = "--mesh", "data=2,fsdp=2", "--out", folder / "two processes"
    hosts = [_start(*command, *flags, *out, "--process-id", n, devices=2) for n in range(2)]
    assert [host.wait() for host in hosts] == [0, 0]
    losses = {
        name: [line["loss"] for line in _lines(folder / name)] for name in (*specs, "two processes")
    }
    for name, own in losses.items():
        difference = np.abs(np.subtract(own, losses["data=1"])).max()
        print(f"{name}: losses differ from one device's by at most {difference:.1e}")
        assert difference < 1e-4
    dry = (
        _run(*command, "--mesh", m, "--out", folder / "dry", "--dry-run")
        for m in ("data=1", "fsdp=8")
    )
    whole, share = (float(re.findall(r"optimiser +([\d.]+)", printed)[0]) for printed in dry)
    print(f"FSDP on 8 devices holds {share / whole:.1%} of the state on each")
    assert share <= whole / 6


def kills(folder: Path) -> None:
    steps = "--steps", 20 * _KILLS, "--validate-every", 20, "--validation-turns", 4
    command, run = (*_small_gpt(folder), *steps), folder / "killed"
    _run(*command, "--out", folder / "whole")
    rng, during_saves = random.Random(0), 0

    def saves() -> set[Path]:
        return set(run.glob("checkpoints/gpt/*"))

    for _ in range(_KILLS):
        before = saves()
        process = _start(
            *command, "--out", run, "--checkpoint-minutes", 0.003, stderr=subprocess.DEVNULL
        )
        while process.poll() is None and saves() <= before:  # until it has trained again
            time.sleep(0.005)
        time.sleep(rng.uniform(0, 1) ** 3)
        assert process.poll() is None, "the run ended before its kill"
        process.kill()
        process.wait()
        during_saves += any("tmp" in path.name for path in saves())
    _run(*command, "--out", run)
    untimed = [
        [
            {k: v for k, v in line.items() if "second" not in k and k != "matmul_share"}
            for line in _lines(r)
        ]
        for r in (run, folder / "whole")
    ]
    assert during_saves, "no kill fell in a save"
    killed, whole = _weights(run), _weights(folder / "whole")
    assert untimed[0] == untimed[1] and all(
        np.array_equal(killed[name], whole[name]) for name in whole
    )
    print(f"After {_KILLS} kills, {during_saves} during a save, weights and metrics are equal")


def seeds(folder: Path) -> None:
    """The default agent on the sample. Both sides share one pretraining, and score nothing."""
    settings = {"data": str(SAMPLE / "catalogue.jsonl"), "policy_steps": 50, "tagger_steps": 100}
    flags = [text for name, value in settings.items() for text in (f"--{name}", value)]
    _run("md3", "train", *flags, "--out", folder / "pretrained")
    settings["pretrained"] = str(folder / "pretrained")
    sweep = {"command": "md3 train", "settings": settings, "seeds": list(range(_SEEDS))}
    (folder / "sweep.yaml").write_text(json.dumps(sweep | {"out": str(folder / "sweep")}))
    start = time.perf_counter()
    _run("sweep", folder / "sweep.yaml")
    middle = time.perf_counter()
    for seed in range(_SEEDS):
        _run(
            "md3",
            "train",
            *flags,
            "--pretrained",
            settings["pretrained"],
            "--seed",
            seed,
            "--out",
            folder / str(seed),
        )
    apart, together = time.perf_counter() - middle, middle - start
    trials = json.loads(_run("sweep", "status", folder / "sweep", "--json"))
    differences = [
        max(np.abs(array - own[name]).max() for name, array in _weights(folder / str(seed)).items())
        for seed, own in enumerate(_weights(Path(trial["run"])) for trial in trials)
    ]
    print(
        f"{_SEEDS} seeds: {together:.0f} s together, {apart:.0f} s apart: {apart / together:.1f}x"
    )
    print(f"Weights differ by: median {np.median(differences):.1e}, most {max(differences):.1e}")
    assert together < apart and np.median(differences) < 1e-3


for check in (meshes, kills, seeds):
    if check.__name__ in sys.argv[1:] or not sys.argv[1:]:
        with tempfile.TemporaryDirectory() as scratch:
            check(Path(scratch))
