"""python -m benchmarks [--json]"""

import dataclasses
import json
import os
import sys
from pathlib import Path

import tyro

from benchmarks.race import Worker, race


@dataclasses.dataclass(frozen=True)
class Flags:
    """Times PD-NRG's paper recipe beside Hugging Face's PyTorch model, on the same sentences."""

    base: str = "openai-community/openai-gpt"
    data: Path | None = None
    """A Topical-Chat folder. Default: $DJAX_DATA/topical-chat, or else the synthetic sample."""
    steps: int = 3
    """Timed updates on each side, of about 16 sentences."""
    peer_batch: int = 2
    """Sentences in each of the peer's accumulated batches, as in the paper."""
    json: bool = False


def main(flags: Flags) -> None:
    # The workers start first: a process inherits its parent's peak memory.
    with Worker() as ours, Worker() as peer:
        from benchmarks.pdnrg_inputs import prepare
        from data_builders import SAMPLE

        real = os.environ.get("DJAX_DATA")
        source = flags.data or (Path(real, "topical-chat") if real else SAMPLE / "topical_chat")
        print(f"Data: {source}", file=sys.stderr)
        inputs = prepare(flags.base, source, flags.steps)
        ours.start("benchmarks.pdnrg_ours:Trainer", flags.base, inputs.rows)
        peer.start(
            "benchmarks.pdnrg_peer:Trainer",
            *(flags.base, inputs.vocabulary, inputs.sentences, flags.peer_batch),
        )
        result = race(ours, peer, [len(step) for step in inputs.sentences])
    if flags.json:
        print(json.dumps({"name": "pdnrg-train", "data": str(source), **result}))
        return
    print(f"PD-NRG training, paper recipe, {flags.base}: {result['work']} sentences")
    for side in ("ours", "peer"):
        print(
            "{side:5} {rate:7.3f} sentences/s  {peak_gb:5.2f} GB at peak  "
            "{setup_seconds:4.0f} s to load, compile and warm up".format(side=side, **result[side])
        )
    print(f"{result['speedup']:.1f}x the speed, in {result['memory_share']:.0%} of the memory")


main(tyro.cli(Flags, prog="python -m benchmarks"))
