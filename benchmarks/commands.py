"""python -m benchmarks.commands MODEL [--scales 0.1 10] [--only TEXT]"""

import dataclasses
import multiprocessing
import os
import pkgutil
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import tyro
from tyro.conf import Positional

from benchmarks.flags import Sources

_PDNRG = "import pdnrg_jax; pdnrg_jax.load('{model}').reply(['Hi!'], list(open('facts.txt')))"
_MD3 = "import md3_jax; md3_jax.load('md3', 'catalogue.jsonl').start().answer('Ann Lee')"
# In order: a command's --out is there for the later ones. Training is cut to a few steps.
_COMMANDS = [
    "djax --help",
    "djax data build topical-chat --data chats.jsonl --out chats",
    "djax pdnrg example --data chats",
    "djax pdnrg train --data chats --steps 1 --validation-turns 0 --out gpt",
    "djax pdnrg train-planner --data chats --steps 10 --out planner",
    "djax pdnrg train-tagger --data sample --out tagger",
    "djax pdnrg generate {model} --input requests.jsonl",
    "djax pdnrg eval {model} --data chats --split test --limit {turns} --samples 1 --out scores",
    "djax pdnrg chat {model} --knowledge facts.txt",
    f'python -c "{_PDNRG}"',
    "djax export {model} --format stablehlo --out export",
    "djax data build guess-movie --data catalogue.jsonl --out catalogue",
    "djax md3 train --data catalogue --tagger-steps 300 --policy-steps 10 --out md3",
    "djax md3 eval md3 --candidates 32",
    "djax md3 play md3",
    f'python -c "{_MD3}"',
    "djax report md3 gpt --out report.html",
    "djax sweep sweep.yaml --dry-run",
]


@dataclasses.dataclass(frozen=True)
class Flags(Sources):
    """Times whole commands, without compiled programs in the cache and then with them."""

    model: Positional[Path]
    """A trained PD-NRG."""
    scales: tuple[float, ...] = (0.1, 10)
    """Sizes of the inputs, as multiples of the real ones."""
    only: str = ""
    """Leave out the commands that lack this text."""
    folder: Path | None = None
    """Keep the inputs and outputs here, as --only needs those of an earlier call."""


def main(flags: Flags) -> None:
    for scale in flags.scales:
        with tempfile.TemporaryDirectory() as temporary:
            folder = (flags.folder or Path(temporary)).resolve() / f"{scale:g}"
            folder.mkdir(parents=True, exist_ok=True)
            # Apart, as a command's peak memory starts at that of this process.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
                worker.submit(_write_inputs, Sources(data=flags.data), scale, folder).result()
            for template in [command for command in _COMMANDS if flags.only in command]:
                values = {"model": flags.model.resolve(), "turns": round(10 * scale)}
                words = [word.format(**values) for word in shlex.split(template)]
                shutil.rmtree(folder / "cache" / "compiled", ignore_errors=True)
                (cold, _), (warm, peak) = _time(words, folder), _time(words, folder)
                figures = f"{cold:6.1f} s cold {warm:6.1f} s warm {peak:4.1f} GB"
                print(f"{scale:4g}x {figures}  {template}", flush=True)


def _write_inputs(*arguments: object) -> None:
    pkgutil.resolve_name("benchmarks.scaled:write_inputs")(*arguments)


def _time(words: list[str], folder: Path) -> tuple[float, float]:
    """Seconds, and GB at the peak. A command that talks is given one line."""
    if "--out" in words:  # or it would find its work done
        shutil.rmtree(folder / words[words.index("--out") + 1], ignore_errors=True)
    program = [sys.executable, *(["-m", "launch"] if words[0] == "djax" else [])]
    (line := folder / "line.txt").write_text("I like the sea.\n")
    log, environment = folder / "log.txt", os.environ | {"DJAX_CACHE": str(folder / "cache")}
    with line.open() as said, log.open("w") as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            program + words[1:],
            cwd=folder,
            env=environment,
            stdin=said,
            stdout=output,
            stderr=output,
        )
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{shlex.join(words)} failed:\n{log.read_text()}")
    return time.perf_counter() - start, usage.ru_maxrss / 1e6


if __name__ == "__main__":
    main(tyro.cli(Flags, prog="python -m benchmarks.commands"))
