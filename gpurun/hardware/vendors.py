"""All that differs by the maker of a GPU."""

from collections.abc import Callable
from typing import NamedTuple

from gpurun.hardware import query
from gpurun.hardware.machine import Machine, Survey


class Vendor(NamedTuple):
    survey: Callable[[], Survey]
    visibility_variable: str  # which names the devices that a process may use, and hides them all if empty
    order_variables: dict[str, str]  # under which it counts devices as `survey` does
    sticky_errors: str  # a pattern for those after which every call in the process fails
    tracer: str | None  # the library that names the launches which reach the driver
    triton_backend: str


VENDORS = {
    "nvidia": Vendor(
        query.survey,
        "CUDA_VISIBLE_DEVICES",
        {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"},
        r"illegal memory access|device-side assert|an illegal instruction was encountered|misaligned address"
        r"|unspecified launch failure|uncorrectable ECC|launch timed out"
        r"|cuda_?Error_?(Illegal_?(Address|Instruction)|Assert|Misaligned_?Address|Launch_?Fail"
        r"|Contained|Tensor_?Memory_?Leak|Mps_?Client_?Terminated)",
        "cupti",
        "cuda",
    ),
}


def of(machine: Machine) -> Vendor:
    """A machine without a GPU has the first."""
    return VENDORS.get(machine.architecture.vendor) or next(iter(VENDORS.values()))


def survey() -> Survey:
    """This machine, by the first vendor that finds anything in it."""
    surveys = [vendor.survey() for vendor in VENDORS.values()]
    return max(surveys, key=lambda one: bool(one.machine.gpus or one.fault))
