"""When retrying is no longer worth it: the fault is then in the build or the machine, and not in a case."""

from collections.abc import Sequence
from dataclasses import dataclass

from gpurun.attempts.attempt import Attempt
from gpurun.worker.messages.results import FAILURES

FEWEST_CASES = 20


@dataclass
class RetryLimit:
    ran: int = 0
    failing: int = 0  # of those, as they stand now
    beyond_retries: int = 0

    @property
    def is_reached(self) -> bool:
        return self.beyond_retries >= FEWEST_CASES and 2 * self.failing > self.ran

    def note(self, attempts: Sequence[Attempt], *, is_last: bool) -> None:
        """Takes a case's attempts, each time that it has made another."""
        before, now = (one.result.outcome if one and one.result else None for one in (None, *attempts[-2:])[-2:])
        self.ran += (now != "skipped") - (before not in (None, "skipped"))
        self.failing += (now in FAILURES) - (before in FAILURES)
        self.beyond_retries += is_last and now in FAILURES and attempts[-1].reason == "retry"
