"""Tells `gpurun simulate` how to answer this project's own device query."""

from suites import device


def simulate(machine: dict) -> None:
    sm = machine["gpus"][0]["sm"] if machine["gpus"] else 0
    device.capability = lambda: divmod(sm, 10)
