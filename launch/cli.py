"""The `djax` command."""

import contextlib
import io
import pkgutil
import sys
from collections.abc import Sequence

from dialogue_core.errors import Stopped, UserError
from launch import flags
from launch.md3 import settings as md3
from launch.settings import Devices, PdnrgTraining, PlannerTraining
from launch.sweep import settings as sweep

# Handlers are named and not imported, so that --help and mistakes in flags don't wait for JAX.
_COMMANDS: dict[str, tuple[type, str]] = {
    "demo": (flags.Demo, "launch.demo:demo"),
    "data build": (flags.DataBuild, "launch.data:build"),
    "pdnrg train": (PdnrgTraining, "launch.pdnrg.train:train_pdnrg"),
    "pdnrg train-planner": (PlannerTraining, "launch.pdnrg.train:train_planner"),
    "pdnrg train-tagger": (flags.TaggerTraining, "launch.pdnrg.tagger:train_tagger"),
    "pdnrg example": (flags.PdnrgExample, "launch.pdnrg.example:print_example"),
    "pdnrg eval": (flags.PdnrgEval, "launch.pdnrg.evaluate:evaluate_models"),
    "pdnrg generate": (flags.PdnrgGenerate, "launch.pdnrg.talk:generate"),
    "pdnrg chat": (flags.PdnrgChat, "launch.pdnrg.talk:chat"),
    "pdnrg ab-page": (flags.AbPage, "launch.pdnrg.ab_page:write_page"),
    "pdnrg ab-score": (flags.AbScore, "launch.pdnrg.ab_score:score"),
    "md3 train": (md3.Md3Training, "launch.md3.train:train_md3"),
    "md3 train-reader": (md3.ReaderTraining, "launch.md3.train:train_reader"),
    "md3 eval": (md3.Md3Eval, "launch.md3.evaluate:evaluate_models"),
    "md3 table": (md3.Md3Table, "launch.md3.tables:print_table"),
    "md3 play": (md3.Md3Play, "launch.md3.play:play"),
    "sweep status": (sweep.SweepStatus, "launch.sweep.status:print_status"),
    "sweep results": (sweep.SweepResults, "launch.sweep.results:print_results"),
    "sweep trial": (sweep.SweepTrial, "launch.sweep.execute:run_one_trial"),
    "sweep": (sweep.SweepRun, "launch.sweep.execute:run_sweep"),
    "export": (flags.Export, "launch.export.command:export"),
    "report": (flags.Report, "launch.report.page:write_report"),
    "fetch": (flags.Fetch, "launch.fetch:fetch"),
}


def main(arguments: Sequence[str] | None = None) -> int:
    """The exit code: 2 for a problem that the user can fix."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may be in a script that it can't show
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return _dispatch(list(sys.argv[1:] if arguments is None else arguments))
    except (UserError, OSError) as error:
        from launch.terminal import say

        say(f"djax: {error}")
        return 2
    except Stopped as stop:
        print(f"djax: stopped. {stop.message}", file=sys.stderr)
        return 128 + stop.signal
    except KeyboardInterrupt:
        print(
            "\ndjax: stopped. Repeat a train command to resume from its last checkpoint.",
            file=sys.stderr,
        )
        return 130


def _run(handler: str, settings: object) -> None:
    pkgutil.resolve_name("dialogue_core.caches:keep_compiled_programs")()
    with contextlib.ExitStack() as stack:
        if isinstance(settings, Devices):
            from launch import cluster

            cluster.join(settings)
            if not cluster.is_leader():  # every host has the same results
                stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
        pkgutil.resolve_name(handler)(settings)


def _dispatch(arguments: list[str]) -> int:
    for name, (kind, handler) in _COMMANDS.items():
        words = name.split()
        if arguments[: len(words)] == words:
            import tyro

            settings: object = tyro.cli(kind, prog=f"djax {name}", args=arguments[len(words) :])
            _run(handler, settings)
            return 0
    asked = not {"-h", "--help"}.isdisjoint(arguments)
    lines = [
        f"  {name:21}{(kind.__doc__ or '').splitlines()[0]}"
        for name, (kind, _) in _COMMANDS.items()
    ]
    usage = "\n".join(["usage: djax COMMAND [--help]", "", *lines])
    if asked:
        print(usage)
        return 0
    raise UserError(
        f"{' '.join(arguments[:2])!r} is not a command\n{usage}" if arguments else usage
    )
