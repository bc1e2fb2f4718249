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
    shares = {"memory_share": "the memory", "matmul_share": "the matmul rate"}
    used = " and ".join(f"{row[key]:.0%} of {what}" for key, what in shares.items() if key in row)
    lines = [f"{row['name']}: {row['speedup']:.3g}x, with {used}"]
    template = "  {side}  {rate:10.4g} {unit}/s  {peak_gb:5.2f} GB at peak  "
    template += "{setup_seconds:4.0f} s to set up"
    lines += [template.format(side=s, unit=row["unit"], **row[s]) for s in ("ours", "peer")]
    if "input_share" in row:
        lines.append(f"  making a step's rows takes {row['input_share']:.2%} of its time")
    lines += [f"  {share:4.0%} {kind}" for kind, share in row["ours"].get("profile", {}).items()]
    return "\n".join(lines)


main(tyro.cli(Flags, prog="python -m benchmarks"))
