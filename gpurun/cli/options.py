"""The options that commands share, and the request that they add up to."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import click

from gpurun.base import limits
from gpurun.cli.help_sections import SectionedOption

F = TypeVar("F", bound=Callable[..., Any])
PYTEST_ARGS = "gpurun.pytest_args"


@dataclass(frozen=True)
class Request:
    """The command line, as typed. What a command does not offer keeps its default."""

    paths: tuple[str, ...] = ()
    pytest_args: tuple[str, ...] = ()
    profiles: tuple[str, ...] = ()
    keyword: str = ""
    markexpr: str = ""
    suites: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    axes: tuple[str, ...] = ()
    cases: tuple[str, ...] = ()
    shard: str | None = None
    timings: str | None = None
    sample: str | None = None
    seed: int | None = None
    retries: int | None = None
    last_failed: bool = False
    changed_since: tuple[str, ...] = ()
    save_map: str | None = None
    jobs: str | None = None
    exitfirst: bool = False
    maxfail: int = 0
    python: str | None = None
    timeout: str | None = None
    require: str | None = None
    challenge: bool = False
    challenge_limit: int | None = None
    challenge_timeout: str | None = None
    challenge_budget: str | None = None
    challenge_kernels: bool | None = None
    kernels: bool | None = None
    autotune: str | None = None
    sanitize: str | None = None
    resume: bool = False
    state_dir: str = ".gpurun"
    slurm: bool = False
    salvageable: bool = False
    fleet: bool = False
    compile: bool = False
    matrix: tuple[str, ...] = ()
    adapters: tuple[str, ...] = ()
    same_packages: bool = False
    allow_empty: bool = False
    baseline: str | None = None
    severity: tuple[str, ...] = ()
    json: str | None = None
    junit_xml: str | None = None
    markdown: str | None = None
    html: str | None = None
    kernel_lcov: str | None = None
    verbose: bool = False
    debug_log: str | None = None

    @classmethod
    def of(cls, given: dict[str, Any]) -> "Request":
        passed_on = click.get_current_context().meta.get(PYTEST_ARGS, ())
        return cls(pytest_args=passed_on, **{name: value for name, value in given.items() if value is not None})


def _group(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def apply(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def _section(heading: str) -> Callable[..., Callable[[Any], Any]]:
    """Like `click.option`, for the options that --help lists under one heading."""
    return functools.partial(click.option, cls=SectionedOption, section=heading)


for_machine = _section("Which machine")
for_cases = _section("Which cases")
for_running = _section("How they run")
for_findings = _section("What to look for")
for_judging = _section("What makes it red")
for_output = _section("What to write")
_PATH = {"metavar": "PATH", "type": click.Path(allow_dash=True)}


def paths(metavar: str, *, required: bool = True) -> Callable[[F], F]:
    return click.argument("paths", nargs=-1, required=required, metavar=metavar, type=click.Path())


def profiles(*, required: bool) -> Callable[[F], F]:
    description = "A machine: sm_90, 8xH100, MI300X, or a file from `gpurun gpus --json`. Repeat for several."
    return for_machine("--as", "profiles", multiple=True, required=required, metavar="PROFILE", help=description)


by_pytest = _group(
    for_cases("-k", "keyword", metavar="EXPR", help="Only cases whose names match, as in pytest."),
    for_cases("-m", "markexpr", metavar="EXPR", help="Only cases whose marks match, as in pytest."),
)
matrix = for_cases(
    "--matrix", multiple=True, metavar="FILE", type=click.Path(), help="Take this matrix's suites in place of paths."
)
adapters = for_machine(
    "--adapter", "adapters", multiple=True, metavar="MODULE", help="It answers the project's own device queries."
)
selection = _group(
    by_pytest,
    for_cases("--suite", "suites", multiple=True, metavar="NAME", help="Only this suite."),
    for_cases("--tag", "tags", multiple=True, metavar="TAG", help="Only suites with this tag."),
    for_cases("--axis", "axes", multiple=True, metavar="NAME=A,B", help="Only these values of an axis."),
    for_cases("--case", "cases", multiple=True, metavar="ID", help="Only the case with this id."),
    for_cases("--shard", metavar="M/N", help="Only the Mth of N parts, from 1."),
    for_cases("--timings", **_PATH, help="A report or a .test_durations file, by which shards are even in time."),
    for_cases("--sample", metavar="pairs", help="Only a few cases of each test, with every pair of values."),
    for_cases("--seed", type=int, metavar="N", help="Take another sample."),
    for_cases(
        "--changed-since",
        **_PATH,
        multiple=True,
        help="Only what a change since this map can affect. It may be repeated.",
    ),
)
workers = _group(
    for_running("-j", "--jobs", metavar="N|auto", help="The number of workers. Overrides the matrix."),
    for_running("--python", metavar="PATH", type=click.Path(), help="The tests' interpreter."),
    for_running("--timeout", metavar="TIME", help="For each case, as in 90s or 5m. Overrides the matrix."),
)
require = for_machine("--require", metavar="PROFILE", help="Exit 3 unless this machine is, say, sm_90 or 8xH100.")
running = _group(
    workers,
    require,
    for_running("-x", "--exitfirst", is_flag=True, help="Stop at the first failure."),
    for_running("--maxfail", type=click.IntRange(min=0), metavar="N", help="Stop after N failures."),
    for_running(
        "--retries", type=click.IntRange(0, limits.RETRIES), metavar="N", help="Run a failed case up to N more times."
    ),
    for_cases("--last-failed", "--lf", is_flag=True, help="Only what made the last run here red."),
    for_cases("--resume", is_flag=True, help="Keep what the last run here finished, and run the rest."),
    for_running(
        "--state-dir",
        envvar="GPURUN_STATE_DIR",
        metavar="PATH",
        type=click.Path(),
        help="The folder for what a run leaves to the next.  [default: .gpurun]",
    ),
    for_findings("--challenge-limit", type=click.IntRange(min=1), metavar="N", help="Challenge N cases of each guard."),
    for_findings("--challenge-timeout", metavar="TIME", help="The time limit of each challenge."),
    for_findings("--challenge-budget", metavar="TIME", help="The time for each kind of trial of the passes."),
)
autotune = for_findings("--autotune", metavar="first|all|off", help="Take Triton's first config untimed, or check all.")
kernels = _group(
    for_findings("--kernels/--no-kernels", default=None, help="Record the kernels that each case launches."),
    for_findings(
        "--challenge-kernels/--no-challenge-kernels",
        default=None,
        help="Find out whether the cases would notice a wrong kernel.",
    ),
    autotune,
    for_findings("--sanitize", metavar="TOOL", help="Run under memcheck, racecheck, initcheck or synccheck."),
)
severity = for_judging(
    "--severity", multiple=True, metavar="KIND=SEVERITY", help="Make a kind of finding error, warning or off."
)
judging = _group(
    for_judging("--allow-empty", is_flag=True, help="Exit 0 if no case ran."),
    for_judging("--baseline", **_PATH, help="A report whose findings are only warnings."),
    severity,
)
json = for_output("--json", **_PATH, help="Write JSON. A name ending in .gz is compressed, and - is standard output.")
output = _group(
    json,
    for_output("--junit-xml", **_PATH, help="Write JUnit XML."),
    for_output("--markdown", **_PATH, help="Write a summary for a pull request."),
    for_output("--html", **_PATH, help="Write the report as one page that works offline."),
    for_output("--kernel-lcov", **_PATH, help="Write which lines of Triton kernels were compiled in, as LCOV."),
    for_output("-v", "--verbose", is_flag=True, help="Show every finding, guard and failure in full."),
)
save_map = for_output("--save-map", **_PATH, help="Record what each case reaches, for --changed-since.")
debug_log = for_output("--debug-log", metavar="FILE", type=click.Path(), help="Log what gpurun decides, and why.")
