"""The xfail mark under which a case ran."""

from collections.abc import Sequence

import pytest

from ..files import paths
from ..guards import declared
from ..messages.evidence import XfailMark
from ..messages.results import Result
from ..reporting import outcomes
from .probe import Probe


class XfailProbe(Probe):
    def evidence(self, item: pytest.Item, result: Result, reports: Sequence[pytest.TestReport]) -> XfailMark | None:
        if result.outcome not in ("xfailed", "xpassed") or result.guard:
            return None
        reason, site = outcomes.skip_message(outcomes.deciding_report(reports)), declared.xfail_site(item)
        return XfailMark(reason, paths.shown(site.path), site.line) if site else XfailMark(reason)
