"""Machines and their GPUs, on a terminal."""

from collections.abc import Sequence

from gpurun.base.words import listed
from gpurun.hardware import features
from gpurun.hardware.machine import Machine, Survey
from gpurun.reports.console import STYLES, Screen


def show_machine(screen: Screen, machine: Machine) -> None:
    driver = f", driver {machine.driver}, CUDA {machine.cuda or 'unknown'}" if machine.driver and machine.gpus else ""
    screen.line(("gpurun ", "bold"), f"on {machine.title}{driver}")


def show_machines(screen: Screen, machines: Sequence[Machine]) -> None:
    if machines[2:] and all(machine.simulated for machine in machines):
        names = (f"{len(one.gpus)}x{one.product}" if one.gpus[1:] else one.product for one in machines)
        return screen.line(("gpurun ", "bold"), f"on {listed(names, 99)}, simulated")
    for machine in machines:
        show_machine(screen, machine)
    return None


def show_survey(screen: Screen, survey: Survey) -> None:
    show_machine(screen, survey.machine)
    for note in survey.notes:
        screen.prose(note, style=STYLES["warning"])


def show_gpus(screen: Screen, survey: Survey) -> None:
    show_survey(screen, survey)
    machine = survey.machine
    for ordinal, gpu in enumerate(machine.gpus):
        memory = f"{gpu.memory_gb:g} GB" if gpu.memory_gb else "memory unknown"
        memory += f" ({survey.taken[gpu]:g} in use)" if gpu in survey.taken else ""
        screen.line(
            (f"cuda:{ordinal} ", "bold"),
            f"{gpu.name}, {gpu.architecture}, {memory}, {'ROCm' if gpu.gfx else 'NVML'} index {gpu.index}",
            indent=2,
        )
        screen.line((gpu.uuid or "", "dim"), indent=9)
    for word, wanted in (("Has", True), ("Lacks", False)) if machine.architecture.sm else ():
        names = [name for name in features.FEATURES if features.has(machine.architecture.sm, name) == wanted]
        screen.prose(f"{word}: {', '.join(names) or 'none'}", indent=2)
