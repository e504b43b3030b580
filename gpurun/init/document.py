"""The commented TOML of a first matrix."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import tomlkit
from tomlkit.items import AoT, Comment, Item, Table

from gpurun.audit.report import Report, distinct
from gpurun.base.words import counted, first_line, listed
from gpurun.init import axes
from gpurun.init.rules import FoundRule, RuleFinder
from gpurun.matrix.suite import Suite

_MOST_DOUBTS = 10


def write(report: Report, folder: Path, suite: Suite, pytest_args: Sequence[str], python: str | None) -> str:
    """The matrix for a file in `folder`. The run was made from the working folder."""
    document = tomlkit.document()
    cases = distinct(report.cases)
    where = listed((machine.title for machine in report.machines), 20)
    verb = "would do" if report.mode.cases == "simulated" else "did"
    document.add(tomlkit.comment(f"What {counted(len(cases), 'case')} {verb} on {where}."))
    document.add(tomlkit.comment("Each rule repeats one guard's skips, right or wrong. Make it say what should skip."))
    for line in _left_out(report):
        document.add(_comment(line))
    settings = {
        "root": os.path.relpath(Path.cwd(), folder.resolve()),
        "tests": list(suite.tests) or _folders(report),
        "adapters": list(suite.adapters),
        "pytest_args": list(pytest_args),
        "python": python,
    }
    document.update({key: value for key, value in settings.items() if value and value != "."})

    found = axes.find(
        [[c for c in report.cases if c.machine == n and c.verdict != "missing"] for n in range(len(report.machines))]
    )
    table = tomlkit.table()
    if report.mode.cases == "simulated":
        table.add("architecture", list(dict.fromkeys(machine.label for machine in report.machines)))
    if found:
        table.add(tomlkit.comment("These values must go on existing. Since the axes are open, any others run too."))
    for axis in found:
        written = tomlkit.inline_table().add("values", axis.values).add("open", True)
        table.add(axis.name, written if axis.complete else written.add("complete", False))
    if table:
        document.add("axes", table)

    tables: dict[str, AoT] = defaultdict(tomlkit.aot)
    for function in dict.fromkeys(c.function for c in report.cases if c.verdict == "missing" and c.extent == "case"):
        file, name = function.partition("::")[0], function.rpartition("::")[2]
        when = _text(f"test.file == {file!r} and test.name == {name!r}")
        tables["exclude"].append(tomlkit.table().add("when", when).add("reason", "its parameter set is empty"))
    for rule in RuleFinder(report, found).rules():
        tables[rule.kind].append(_table(rule))
    for kind, its_tables in tables.items():
        document.add(kind, its_tables)
    return tomlkit.dumps(document)


def _table(rule: FoundRule) -> Table:
    guard, table = rule.guards[0], tomlkit.table()
    condition = f": {first_line(guard.condition, 70)}" if guard.condition else ""
    more = len({(one.file, one.line) for one in rule.guards}) - 1
    others = f" and {counted(more, 'more line')}" if more else ""
    comment = f"{counted(rule.skips, 'case')} at {guard.file}:{guard.line}{others}{condition}"
    table.add(_comment(comment))
    if rule.remark:
        table.add(_comment(rule.remark))
    for key, value in (("when", rule.when), ("message", rule.message), ("reason", rule.reason)):
        if value:
            table.add(key, _text(value))
    table.update({key: value for key, value in (("max", rule.most), ("until", rule.until)) if value})
    return table


def _left_out(report: Report) -> list[str]:
    """The skips that a simulation could not put down to a GPU, since they depend on this host."""
    doubts = Counter(case.why for case in distinct(c for c in report.cases if c.skip and c.verdict == "undetermined"))
    said = [f"{counted(count, 'case')}: {first_line(why or '')}" for why, count in doubts.most_common(_MOST_DOUBTS)]
    more = [f"And {counted(len(doubts) - _MOST_DOUBTS, 'more guard')}."] if len(doubts) > _MOST_DOUBTS else []
    return (
        ["These skips have no rule, because the fleet's machines may differ from this one.", *said, *more]
        if said
        else []
    )


def _comment(text: str) -> Comment:
    return tomlkit.comment("".join(filter(str.isprintable, text)))


def _text(value: str) -> Item:
    value = "".join(filter(str.isprintable, value))
    return tomlkit.string(value, literal="\\" in value and "'" not in value)


def _folders(report: Report) -> list[str]:
    """What pytest found by itself: within each top folder, the deepest that holds all its files."""
    groups = defaultdict(list)
    for file in dict.fromkeys(case.file for case in report.cases):
        groups[file.partition("/")[0]].append(file)
    found = [os.path.commonpath([os.path.dirname(f) or f for f in files]) for files in groups.values()]
    return found if len(found) <= 12 else ["."]
