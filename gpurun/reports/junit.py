"""JUnit XML: one uniquely named testcase for each case. It is red whenever the exit code is not 0."""

import xml.etree.ElementTree as ET
from collections import Counter, defaultdict
from collections.abc import Iterator

from gpurun.audit.report import RAN, WRONG, Case, CaseAttempt, Finding, Report
from gpurun.base.words import assignments, counted, first_line
from gpurun.reports import tables, text, triage
from gpurun.reports.text import printable
from gpurun.worker.messages.results import bounded

# GitLab drops a file over 30 MB.
_MOST_BYTES = 20_000_000
_ROOM_FOR_DETAILS, _ROOM_FOR_MESSAGES, _ROOM_FOR_SKIPS = 5_000_000, 2_000_000, 1_000_000


class _Room:
    """Gives texts back until their share of the file is used up."""

    def __init__(self, size: int) -> None:
        self.left = size

    def take(self, words: str) -> str:
        if self.left <= 0:
            return ""
        self.left -= len(words.encode(errors="replace"))
        return printable(words)


def render(report: Report) -> bytes:
    root = ET.Element("testsuites", name="gpurun")
    root.extend(_Suites(report).elements())
    caseless = [finding for finding in report.findings if finding.severity == "error" and not finding.cases]
    if errors := [*triage.caseless_errors(report), *caseless]:
        root.append(_of_errors(report, errors))
    data = _encoded(root)
    if len(data) > _MOST_BYTES:
        for suite in root:
            _fold(suite)
        return _encoded(root)
    return data


class _Suites:
    def __init__(self, report: Report) -> None:
        self._report = report
        self._flagged = {n: f.kind for f in report.findings if f.severity == "error" for n in f.cases}
        self._details, self._messages, self._skips = map(
            _Room, (_ROOM_FOR_DETAILS, _ROOM_FOR_MESSAGES, _ROOM_FOR_SKIPS)
        )

    def elements(self) -> Iterator[ET.Element]:
        report, groups, names = self._report, defaultdict(list), Counter[tuple[str, str]]()
        for position, case in enumerate(report.cases):
            groups[case.suite, case.machine].append(position)
        machines, suites = tables.machine_names(report), report.suites
        for (suite, machine), positions in groups.items():
            info, simulated = suites.get(suite), report.machines[machine].simulated
            where = f" on {machines[machine].replace('*', '')}" if report.machines[1:] or simulated else ""
            where += " (simulated)" if simulated else ""
            process_axes = {axis.name for axis in info.axes if axis.kind != "param"} if info else set()
            element = ET.Element("testsuite", name=printable(suite + where))
            properties = ET.SubElement(element, "properties")
            ET.SubElement(properties, "property", name="machine", value=printable(report.machines[machine].title))
            for position in positions:
                case = report.cases[position]
                classname, name = map(printable, _names(case, process_axes))
                names[classname, name + where] += 1
                name += where + (f" ({case.id}-{machine})" if names[classname, name + where] > 1 else "")
                testcase = ET.SubElement(element, "testcase", classname=classname, name=name)
                self._fill(testcase, case, self._flagged.get(position), simulated or report.mode.cases == "planned")
            yield element

    def _fill(self, testcase: ET.Element, case: Case, finding: str | None, hypothetical: bool) -> None:
        testcase.set("time", f"{case.duration or 0:.3f}")
        for tag, kind, message in _problems(case, finding, hypothetical):
            child = ET.SubElement(testcase, tag, type=kind)
            # A failure keeps its words, however many skips have come before it.
            if said := (self._messages if case.failed else self._skips).take(first_line(message, 300)):
                child.set("message", said)
            if tag != "skipped" and (room := self._details if case.failed else self._skips).left > 0:
                child.text = room.take(bounded(f"{text.explanation(case)}\n\n{text.output(case)}".strip()))
        for attempt in case.repeated_failures if case.attempts else ():
            self._add_attempt(testcase, case, attempt)

    def _add_attempt(self, testcase: ET.Element, case: Case, attempt: CaseAttempt) -> None:
        """In the elements that Maven's Surefire brought in."""
        assert attempt.failure
        tag = ("rerun" if case.failed else "flaky") + ("Failure" if attempt.outcome == "failed" else "Error")
        message = self._messages.take(first_line(attempt.failure.message, 300))
        child = ET.SubElement(testcase, tag, type=attempt.outcome, message=message)
        ET.SubElement(child, "stackTrace").text = self._details.take(attempt.failure.detail or "")


def _of_errors(report: Report, findings: list[Finding]) -> ET.Element:
    """What makes the run red and belongs to no case."""
    element, numbers = ET.Element("testsuite", name="gpurun"), Counter[str]()
    for finding in findings:
        numbers[finding.kind] += 1
        name, place = f"{finding.kind} {numbers[finding.kind]}", report.place(finding.suite, finding.file, finding.line)
        testcase = ET.SubElement(element, "testcase", classname=printable(finding.suite or "gpurun"), name=name)
        error = ET.SubElement(testcase, "error", type=finding.kind, message=printable(first_line(finding.message, 300)))
        error.text = printable(bounded("\n".join(filter(None, [place, finding.message, finding.source]))))
    return element


def _fold(suite: ET.Element) -> None:
    """Of the cases of one test that ended alike, the first stands for all. Those that say why they failed stay."""
    groups: dict[object, list[ET.Element]] = defaultdict(list)
    for case in suite.iter("testcase"):
        ending = case if any("".join(child.itertext()) for child in case) else tuple(one.get("type") for one in case)
        groups[case.get("classname"), case.get("name", "").partition("[")[0], ending].append(case)
    for first, *others in groups.values():
        if others:
            first.set("name", f"{first.get('name')} and {counted(len(others), 'more case')}")
            first.set("time", f"{_seconds([first, *others]):.3f}")
    suite[:] = [*suite.iter("properties"), *(group[0] for group in groups.values())]


def _encoded(root: ET.Element) -> bytes:
    for element in (*root, root):
        _count(element)
    del root.attrib["skipped"]  # the schema has it only on a suite
    ET.indent(root, space="")
    return bytes(ET.tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def _seconds(testcases: list[ET.Element]) -> float:
    return sum(float(one.get("time", 0)) for one in testcases)


def _names(case: Case, process_axes: set[str]) -> tuple[str, str]:
    *classes, function = case.function.split("::")
    module = [case.file.removesuffix(".py").strip("/").replace("/", "."), *classes[1:]]
    name = function + case.nodeid.removeprefix(case.function)
    # A node id already holds the parameters, unless the case does not exist.
    unnamed = {k: v for k, v in case.cell.items() if k in process_axes or case.params is None}
    return ".".join([case.suite, *module]), name + (f" [{assignments(unnamed)}]" if unnamed else "")


def _problems(case: Case, finding: str | None, hypothetical: bool) -> Iterator[tuple[str, str, str]]:
    """At most one element: its tag, type and message."""
    verdict = text.words(case.verdict)
    said = f"{verdict}: {case.skip.message}" if case.skip else f"{verdict}: {case.why}" if case.why else verdict
    if case.verdict in WRONG and not case.known:
        yield "failure", case.verdict, case.failure.message if case.failure else said
    elif case.failure:
        yield "failure" if case.outcome == "failed" else "error", case.outcome, case.failure.message
    elif case.verdict == "not_run" and not hypothetical:
        yield "error", "not_run", said
    elif finding:
        yield "failure", finding, f"{text.words(finding)}; {said}"
    elif case.verdict not in RAN:
        yield "skipped", case.verdict, said
    elif hypothetical:
        yield "skipped", "simulated", "simulated: it would run"
    elif case.outcome == "xfailed":
        yield "skipped", "xfailed", "it ran, and failed as expected"


def _count(element: ET.Element) -> None:
    tags = Counter(one.tag for one in element.iter())
    for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error"), ("skipped",) * 2):
        element.set(attribute, str(tags[tag]))
    element.set("time", f"{_seconds(list(element.iter('testcase'))):.3f}")
