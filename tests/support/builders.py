"""Small collections, plans and reports, built without a process."""

import uuid

from gpurun.attempts.observations import Observations
from gpurun.audit.report import FORMAT, Case, Report, RuleInfo, Run, Skip, SuiteInfo
from gpurun.hardware import profiles
from gpurun.hardware.machine import Machine
from gpurun.matrix import load
from gpurun.plan import build, variants
from gpurun.plan.invocation import Invocation, Mode
from gpurun.plan.model import Plan
from gpurun.plan.selection import Selection
from gpurun.plan.variants import Collected
from gpurun.worker.messages.results import Facts, Found, Function, Item

FILE = "test_it.py"


def machine(profile="H100", *, simulated=False):
    return Machine.of(*profiles.parse(profile).imagine().gpus, simulated=simulated)


def suite(folder, text=""):
    (folder / "matrix.toml").write_text(f'tests = "{FILE}"\n{text}')
    [only] = load.load(folder / "matrix.toml").suites
    return only


def collected(*params):
    """One function, `test_it`, with a case for each dictionary of parameters."""
    function = Function(f"{FILE}::test_it", "test_it", f"/{FILE}", FILE, 1, supplied=False)
    items = [Item(f"{function.nodeid}[{'-'.join(map(str, one.values()))}]", one, []) for one in params]
    return Collected([Found(function, items)], facts=Facts(entries=[FILE], files=[function.path]))


def plan(of_suite, found, on="H100", *, simulated=False, **selection):
    expanded, planned_for = variants.expand(of_suite), machine(on, simulated=simulated)
    return build.build({of_suite: expanded}, dict.fromkeys(expanded, found), planned_for, Selection(**selection))


def observed(cases, attempts, *trials, **asked):
    """Of a run of these cases that was asked for those trials."""
    return Observations(Invocation("run", Mode(trials=trials), [], **asked), Plan(machine(), cases), attempts=attempts)


def case(number, verdict="ran", outcome=None, **fields):
    """The case `test_it[number]`, whose id is that number."""
    skip = Skip("no", FILE, 3, None, None) if verdict.startswith("skipped") else None
    outcome = outcome or ("skipped" if skip else "passed" if verdict.startswith("ran") else "not_run")
    nodeid = f"{FILE}::test_it[{number}]"
    return Case(f"{number:016x}", "suite", nodeid, 0, {}, {}, outcome, verdict, 0.0, skip, None, **fields)


def rule(kind, **fields):
    return RuleInfo(kind, "matrix.toml", 2, "True", **fields)


def report(*cases, on="H100", simulated=False, rules=(), architectures=(), digest="", **run):
    """Of one run of one suite. It still needs `conclude`."""
    info = SuiteInfo("suite", "matrix.toml", ".", digest, rules=list(rules), architectures=list(architectures))
    runs = [Run(uuid.uuid4().hex, "simulate" if simulated else "run", 0, "", 0.0, [info], **run)]
    return Report(FORMAT, 0, [machine(on, simulated=simulated)], {}, list(cases), [], runs=runs)


def findings(concluded):
    return [(finding.kind, finding.severity, finding.count) for finding in concluded.findings]
