"""sys.monitoring, which Python has from 3.12."""

import functools
import sys
from typing import Any

API: Any = getattr(sys, "monitoring", None)


@functools.cache
def tool(purpose: str) -> int:
    """An id of our own. Those that debuggers, coverage and profilers ask for are taken last."""
    number = next(number for number in (4, 3, 5, 0, 2) if API.get_tool(number) is None)
    API.use_tool_id(number, f"gpurun {purpose}")
    return number
