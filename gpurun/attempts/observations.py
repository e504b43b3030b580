"""What came of a plan: all that a run hands to its trials and to the audit."""

import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from gpurun.attempts.attempt import Attempt, own_result
from gpurun.attempts.sessions import Sessions
from gpurun.kernels.inventory import Inventory
from gpurun.matrix.suite import Suite
from gpurun.plan.invocation import Invocation
from gpurun.plan.model import Plan
from gpurun.plan.variants import Collected, Variant
from gpurun.worker.messages.evidence import Launches
from gpurun.worker.messages.results import Coverage, Result


@dataclass
class Observations:
    asked: Invocation
    plan: Plan
    collections: Mapping[Variant, Collected] = field(default_factory=dict)
    attempts: dict[str, tuple[Attempt, ...]] = field(default_factory=dict)  # by case id
    sessions: dict[Variant, Sessions] = field(default_factory=lambda: defaultdict(Sessions))
    problems: list[str] = field(default_factory=list)  # why the run is incomplete
    notes: list[str] = field(default_factory=list)
    unclean: list[tuple[Suite, Result]] = field(default_factory=list)  # workers that ended badly
    coverage: Coverage | None = None
    interrupted: bool = False
    halted: bool = False  # by --maxfail
    resumed: int = 0
    workers: int = 0
    started: float = field(default_factory=time.time)
    duration: float = 0.0
    _inventories: dict[Path, Inventory] = field(default_factory=dict)

    def add(self, case_id: str, *attempts: Attempt) -> None:
        self.attempts[case_id] = self.attempts.get(case_id, ()) + attempts

    def result(self, case_id: str) -> Result | None:
        return own_result(self.attempts.get(case_id, ()))

    def inventory(self, suite: Suite) -> Inventory:
        """The kernels of all suites that have its root. It is first asked for once their cases have run."""
        if (root := suite.root) not in self._inventories:
            cases = [case for case in self.plan.cases if case.variant.suite.root == root]
            results = (one.result for case in cases for one in self.attempts.get(case.id, ()) if one.result)
            launched = (k for result in results if (seen := result.evidence.find(Launches)) for k in seen.triton)
            self._inventories[root] = Inventory(root, launched, {case.nodeid.partition("/")[0] for case in cases})
        return self._inventories[root]
