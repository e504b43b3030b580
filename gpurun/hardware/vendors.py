"""All that differs by the maker of a GPU."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from gpurun.hardware import query, rocm
from gpurun.hardware.machine import Gpu, Machine, Survey


class Vendor(NamedTuple):
    survey: Callable[[], Survey]
    visibility_variables: tuple[str, ...]  # which name the devices that a process may use
    no_device: str  # their value for none
    order_variables: dict[str, str]  # under which it counts devices as `survey` does
    sticky_errors: str  # a pattern for those after which every call in the process fails
    tracer: str | None  # the library that names the launches which reach the driver
    sanitizes: bool

    def showing(self, devices: Sequence[Gpu]) -> dict[str, str]:
        """The variables under which a process has just these."""
        value = ",".join(gpu.selector for gpu in devices) or self.no_device
        return dict.fromkeys(self.visibility_variables, value) | self.order_variables


VENDORS = {
    "nvidia": Vendor(
        query.survey,
        ("CUDA_VISIBLE_DEVICES",),
        "",
        {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"},
        r"illegal memory access|device-side assert|an illegal instruction was encountered|misaligned address"
        r"|unspecified launch failure|uncorrectable ECC|launch timed out"
        r"|cuda_?Error_?(Illegal_?(Address|Instruction)|Assert|Misaligned_?Address|Launch_?Fail"
        r"|Contained|Tensor_?Memory_?Leak|Mps_?Client_?Terminated)",
        "cupti",
        sanitizes=True,
    ),
    "amd": Vendor(
        rocm.survey,
        rocm.OF_HIP,  # both, since vLLM insists that they are equal
        "-1",
        {},
        r"illegal memory access|device-side assert|unspecified launch failure"
        r"|hipError(IllegalAddress|Assert|LaunchFailure|ECCNotCorrectable)|HSA_STATUS_ERROR",
        None,
        sanitizes=False,
    ),
}


def of(machine: Machine) -> Vendor:
    """A machine without a GPU has the first."""
    return VENDORS.get(machine.architecture.vendor) or next(iter(VENDORS.values()))


def survey() -> Survey:
    """This machine, by the first vendor that finds anything in it."""
    surveys = []
    for vendor in VENDORS.values():
        surveys.append(found := vendor.survey())
        if found.machine.gpus or found.fault:
            return found
    return Survey(surveys[0].machine, notes=[note for one in surveys for note in one.notes])
