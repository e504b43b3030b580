"""What each command is called, takes and does."""

import dataclasses
import itertools
import os
from typing import Any

import click

from gpurun import __version__
from gpurun.base import masking
from gpurun.base.errors import suggest
from gpurun.cli import options
from gpurun.cli.help_sections import SectionedGroup
from gpurun.cli.options import Request

_FIRST = "Start on a suite, with nothing configured"
_MATRIX = "Hold a suite to its matrix"
_RESULTS = "Read the results"
_LOOK_UP = "Look things up"
_WITHOUT_A_REPORT = ("gpus", "explain", "schema")
_EXAMPLES = """\b
Examples:
  gpurun where tests/                 what runs on which GPU? No GPU needed
  gpurun audit tests/                 what do the skips hide? No matrix needed
  gpurun init tests/                  write a first matrix.toml
  gpurun matrix.toml -j auto          run it, and audit every skip
  gpurun simulate matrix.toml --as sm_120
  gpurun report --fleet *.json --html fleet.html

\b
Exit codes: 0 clean, 1 a case failed, 2 bad input, 3 incomplete,
4 an audit finding, 5 no case ran, 130 interrupted."""


class _Commands(SectionedGroup):
    """`gpurun matrix.toml` is `gpurun run matrix.toml`, and what follows `--` is for pytest."""

    def parse_args(self, context: click.Context, args: list[str]) -> list[str]:
        if "--" in args:
            args, context.meta[options.PYTEST_ARGS] = (args[: args.index("--")], tuple(args[args.index("--") + 1 :]))
            masking.learn_arguments(context.meta[options.PYTEST_ARGS])
        if args and args[0] not in (*self.commands, "-h", "--help", "--version"):
            if args[0].isalpha() and not os.path.exists(args[0]) and not context.resilient_parsing:
                context.fail(f"There is no command or matrix {args[0]!r}. {suggest(args[0], self.commands)}")
            args = ["run", *args]
        if context.meta.get(options.PYTEST_ARGS) and args and args[0] in ("report", *_WITHOUT_A_REPORT):
            context.fail(f"{args[0]} does not run pytest, so what follows `--` would have no effect.")
        return super().parse_args(context, args)


@click.group(cls=_Commands, epilog=_EXAMPLES)
@click.version_option(__version__)
def gpurun() -> None:
    """A hardware-aware test runner that audits every skip.

    With a matrix as the first argument, the command is `run`.
    """


@gpurun.command(
    section=_FIRST,
    usual="--as -k --compile --matrix --baseline --json --html",
    example="where tests/ --as 8xH100 --as B200 --baseline main.json",
)
@options.paths("[PATH]... [-- PYTEST_ARGS]", required=False)
@options.profiles(required=False)
@options.adapters
@options.for_machine("--same-packages", is_flag=True, help="The fleet has just the packages that are installed here.")
@options.matrix
@options.selection
@options.workers
@options.for_findings("--compile", is_flag=True, help="Compile each case's Triton kernels for each GPU.")
@options.autotune
@options.judging
@options.output
@options.save_map
@options.debug_log
def where(**given: Any) -> int:
    """Show which tests run on which GPU. It needs no GPU.

    Without --as, the fleet is eight each of A100, L4, H100, B200 and RTX 5090.
    """
    from gpurun.cli import steps

    return steps.where(Request.of(given))


@gpurun.command(
    section=_FIRST,
    usual="-j -k --matrix --challenge-limit --autotune --json --html",
    example="audit tests/ -j auto --challenge-limit 5",
)
@options.paths("[PATH]... [-- PYTEST_ARGS]", required=False)
@options.matrix
@options.selection
@options.running
@options.kernels
@options.judging
@options.output
@options.save_map
@options.debug_log
def audit(**given: Any) -> int:
    """Run the tests, and find what skips and passes hide.

    Each skipped case is run again without its guard, unless the guard reads an option or a variable.
    It is stopped before it loses a file or reaches another host. Mark a test `no_challenge` to keep it out.
    """
    from gpurun.cli import steps

    return steps.audit(Request.of(given))


@gpurun.command(section=_FIRST, usual="-o --as -k -j", example="init tests/ --output ci/matrix.toml")
@options.paths("[PATH]... [-- PYTEST_ARGS]", required=False)
@options.for_output(
    "-o",
    "--output",
    default="matrix.toml",
    show_default=True,
    type=click.Path(),
    metavar="FILE",
    help="The matrix to write.",
)
@options.profiles(required=False)
@options.adapters
@options.by_pytest
@options.workers
@options.require
@options.json
@options.debug_log
def init(output: str, **given: Any) -> int:
    """Run a suite, and write a first matrix that fits it. Overwrites nothing.

    With --as it runs nothing, and simulates the suite for a fleet.
    """
    from gpurun.cli import steps

    return steps.init(Request.of(given), output)


@gpurun.command(
    section=_MATRIX,
    usual="-j -k --suite --axis --shard --changed-since --resume --challenge --json --html",
    example="matrix.toml -j auto --axis cp_size=2,4 --html report.html",
)
@options.paths("MATRIX... [-- PYTEST_ARGS]")
@options.selection
@options.running
@options.kernels
@options.for_findings("--challenge", is_flag=True, help="Rerun skipped cases without their guards, and passes alone.")
@options.for_machine("--slurm", is_flag=True, help="Run on the cluster that the matrix's [slurm] table describes.")
@click.option("--salvageable", is_flag=True, hidden=True, help="For a Slurm job: keep the collection too.")
@options.judging
@options.output
@options.save_map
@options.debug_log
def run(**given: Any) -> int:
    """Run the cases that fit this GPU, and audit every skip."""
    from gpurun.cli import steps

    return steps.run(Request.of(given))


@gpurun.command(section=_MATRIX, usual="--as --suite --shard --json", example="plan matrix.toml --as 8xH100 --as B200")
@options.paths("MATRIX... [-- PYTEST_ARGS]")
@options.profiles(required=False)
@options.selection
@options.workers
@options.require
@options.severity
@options.output
@options.debug_log
def plan(**given: Any) -> int:
    """Show what should run where. Collects, and runs no test."""
    from gpurun.cli import steps

    return steps.plan(Request.of(given))


@gpurun.command(
    section=_MATRIX,
    usual="--as --suite -k --json --html",
    example="simulate matrix.toml --as sm_90 --as B200 --as sm_120",
)
@options.paths("MATRIX... [-- PYTEST_ARGS]")
@options.profiles(required=True)
@options.selection
@options.workers
@options.judging
@options.output
@options.debug_log
def simulate(**given: Any) -> int:
    """Audit the tests' guards for GPUs that are not here."""
    from gpurun.cli import steps

    return steps.simulate(Request.of(given))


@gpurun.command(
    section=_RESULTS,
    usual="--fleet --baseline -v --markdown --html",
    example="report --fleet reports/*.json.gz --html fleet.html",
)
@options.paths("REPORT...")
@options.for_judging("--fleet", is_flag=True, help="These are all the machines: find what runs on none.")
@options.judging
@options.output
def report(**given: Any) -> int:
    """Show a saved report, or merge those of shards and machines."""
    from gpurun.cli import steps

    return steps.report(Request.of(given))


@gpurun.command(section=_RESULTS, example="explain checked_nothing")
@click.argument("kind", required=False)
def explain(kind: str | None) -> int:
    """Say what a kind of finding means, and how to fix it.

    Without a kind, it lists them all.
    """
    from gpurun.reports.console import Screen
    from gpurun.reports.terminal import explanations

    explanations.show(Screen(), kind)
    return 0


@gpurun.command(section=_LOOK_UP, example="gpus --json h100.json")
@options.require
@options.json
def gpus(**given: Any) -> int:
    """Show this machine's GPUs, or save them as a profile."""
    from gpurun.cli import steps

    return steps.gpus(Request.of(given))


@gpurun.command(section=_LOOK_UP, example="schema matrix > matrix.schema.json")
@click.argument("kind", type=click.Choice(["matrix", "report"]))
def schema(kind: str) -> int:
    """Print the JSON Schema of a matrix or a report."""
    from gpurun.reports import schemas

    click.echo(schemas.render(kind))
    return 0


def as_far_as_understood(arguments: list[str]) -> Request | None:
    """The reports that a command line asks for and the files that it reads, even if it was refused."""
    arguments = list(itertools.takewhile("--".__ne__, arguments))
    name = arguments.pop(0) if arguments and arguments[0] in gpurun.commands else "run"
    if name in _WITHOUT_A_REPORT:
        return None
    given = gpurun.commands[name].make_context(name, arguments, resilient_parsing=True, ignore_unknown_options=True)
    known = {field.name for field in dataclasses.fields(Request)}
    return Request(**{key: value for key, value in given.params.items() if key in known and value is not None})
