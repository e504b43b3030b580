"""What a journal's results depend on, so that a run is resumed only while they still hold."""

import os
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec

from gpurun.base import files
from gpurun.base.words import listed
from gpurun.changes import fingerprints
from gpurun.hardware.machine import Machine
from gpurun.matrix.suite import Suite
from gpurun.plan.variants import Collected, Variant
from gpurun.worker.files import project_files
from gpurun.worker.messages.evidence import Inputs

STATE_FORMAT = 4
_LARGE = 2**22  # a checkpoint or a library can be a gigabyte, so its size and time stand for it


@dataclass(frozen=True)
class Difference:
    paths: frozenset[str] = frozenset()  # of files and libraries that something was seen to read
    variables: frozenset[str] = frozenset()
    elsewhere: bool = False  # some other file of the project differs too

    def __bool__(self) -> bool:
        return bool(self.paths or self.variables or self.elsewhere)

    def among(self, read: Inputs) -> list[str]:
        paths = [path for path in (*read.files, *read.libraries) if path in self.paths]
        return paths + [name for name in read.variables if name in self.variables]


class Fingerprint(msgspec.Struct):
    format: int  # of the state folder
    machine: str
    arguments: str
    suites: dict[str, str]
    sources: dict[str, str]
    variables: dict[str, str]
    started: float

    @classmethod
    def of(cls, machine: Machine, arguments: list[str], collections: Mapping[Variant, Collected]) -> "Fingerprint":
        suites = {variant.suite for variant in collections}
        sources = {path for collected in collections.values() for path in collected.facts.sources}
        return cls(
            STATE_FORMAT,
            machine.title,  # not the UUIDs: a preempted job resumes on another node
            fingerprints.of_bytes(repr(arguments).encode()),
            {suite.name: _digest_of_suite(suite) for suite in suites},
            {files.displayed(path): _digest_of_file(path) for path in sorted(sources)},
            {name: fingerprints.of_variable(name) for name in os.environ if not fingerprints.is_of_the_job(name)},
            time.time(),
        )

    def refusal(self, old: "Fingerprint", difference: Difference) -> str | None:
        """Why this is another run altogether."""
        if self.machine != old.machine:
            return f"the GPU has changed, from {old.machine} to {self.machine}"
        if self.arguments != old.arguments:
            return "the interpreter or the arguments for pytest have changed"
        if changed := [name for name, digest in self.suites.items() if old.suites.get(name, digest) != digest]:
            return f"the matrix of {listed(changed)} has changed, or an option that overrides it"
        if old.suites and self.suites.keys().isdisjoint(old.suites):
            return f"it was of another matrix, with {listed(old.suites)}"
        changed = [path for path, digest in old.sources.items() if _digest_of_file(path) != digest]
        changed += sorted(self.sources.keys() - old.sources.keys()) if self.suites == old.suites else []
        changed += [files.displayed(path) for path in difference.paths if path.endswith(".py")]
        return f"the tests or what they import have changed: {listed(dict.fromkeys(changed))}" if changed else None

    def difference(self, old: "Fingerprint", read: Mapping[str, str], roots: Iterable[Path]) -> Difference:
        """`read` has the digests that the old run took of all that it read."""
        variables = frozenset(name for name, _ in self.variables.items() ^ old.variables.items())
        paths = (
            path
            for path, digest in read.items()
            if digest != _digest_of_file(path) or fingerprints.asks_for(path, variables)
        )
        others = (path for root in roots for path in project_files.under(str(root), ("",)))
        return Difference(
            frozenset(paths), variables, any(fingerprints.changed_at(path) > old.started for path in others)
        )


def read_by_all(collections: Iterable[Collected], difference: Difference) -> list[str]:
    """The part of a difference that no case escapes."""
    read = [changed for collected in collections for changed in difference.among(collected.facts.inputs)]
    return list(dict.fromkeys([*read, *filter(fingerprints.READ_BY_ALL.fullmatch, sorted(difference.variables))]))


def digests(read: Inputs, known: Mapping[str, str]) -> dict[str, str]:
    return {path: _digest_of_file(path) for path in (*read.files, *read.libraries) if path not in known}


def _digest_of_suite(suite: Suite) -> str:
    said = (suite.digest, suite.env, suite.pytest_args, suite.tests, suite.python)
    return fingerprints.of_bytes(repr((said, suite.autotune_option, suite.sanitize)).encode())


def _digest_of_file(path: str) -> str:
    return fingerprints.of_file(path, _LARGE)
