"""`cover`: test files that no suite of a matrix lists."""

import glob
import os
from collections.abc import Mapping
from pathlib import Path

from gpurun.hardware.machine import Machine
from gpurun.matrix.suite import Matrix, Suite
from gpurun.plan.scope import Scope
from gpurun.plan.variants import Collected, Variant
from gpurun.worker.messages.results import Facts


def unlisted_files(matrix: Matrix, collections: Mapping[Variant, Collected]) -> list[Path]:
    """Goes by the entries, so that a suite which is elsewhere or unselected still lists its files."""
    files = set()
    for path in (path for pattern in matrix.cover for path in _matches(matrix.root, pattern)):
        files.update([*path.rglob("test_*.py"), *path.rglob("*_test.py")] if path.is_dir() else [path])
    listed = {Path(file) for v, c in collections.items() if v.suite in matrix.suites for file in c.facts.files}
    for suite in matrix.suites if files else ():
        for entry in (entry.partition("::")[0] for entry in suite.tests):
            module = entry.replace(".", "/")  # under --pyargs
            listed.update(_matches(suite.root, entry) or _matches(suite.root, module) or [suite.root / f"{module}.py"])
    return sorted(file for file in files if listed.isdisjoint([file, *file.parents]))


def is_ignored(file: Path, suite: Suite, machine: Machine) -> bool:
    """Of such a file, an [[ignore]] rule can ask only the name."""
    scope = Scope(machine, Facts())
    scope.names = dict.fromkeys(("test.file", "test.id"), os.path.relpath(file, suite.root))
    return any("unlisted_file" in rule.kinds and scope.evaluate(rule.when) is True for rule in suite.rules)


def _matches(root: Path, pattern: str) -> list[Path]:
    found = [pattern] if os.path.exists(root / pattern) else glob.glob(pattern, root_dir=root, recursive=True)
    return [Path(os.path.normpath(root / one)) for one in found]
