"""python -m benchmarks [NAME ...] [--json]"""

import json
import pkgutil
import sys

import tyro

from benchmarks.flags import Flags, Row

_BENCHMARKS = {
    "pdnrg-train": "pdnrg:training",
    "perplexity": "pdnrg:perplexity",
    "generate-gpt1": "pdnrg:generation_gpt1",
    "generate-gpt2": "pdnrg:generation_gpt2",
    "plan-checking": "pdnrg:plan_checking",
    "md3": "md3:games",
    "aadr": "md3:pretraining",
    "annotate": "pdnrg:annotation",
}


def main(flags: Flags) -> None:
    if "plan-checking" in flags.names and not flags.model:
        sys.exit("plan-checking needs --model, a trained PD-NRG")
    print(f"Data: {flags.chats} and {flags.catalogue}", file=sys.stderr)
    for name in flags.names or [n for n in _BENCHMARKS if flags.model or n != "plan-checking"]:
        for row in pkgutil.resolve_name(f"benchmarks.{_BENCHMARKS[name]}")(flags):
            print(json.dumps(row) if flags.json else _describe(row), flush=True)


def _describe(row: Row) -> str:
    share = f", {row['matmul_share']:.0%} of the matmul rate" if "matmul_share" in row else ""
    lines = [
        f"{row['name']}: {row['speedup']:.3g}x, in {row['memory_share']:.0%} of the memory{share}"
    ]
    template = "  {side}  {rate:10.4g} {unit}/s  {peak_gb:5.2f} GB at peak  "
    template += "{setup_seconds:4.0f} s to set up"
    return "\n".join(
        lines + [template.format(side=s, unit=row["unit"], **row[s]) for s in ("ours", "peer")]
    )


main(tyro.cli(Flags, prog="python -m benchmarks"))
