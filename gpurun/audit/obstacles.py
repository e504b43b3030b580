"""Tells a case that cannot run on this machine from one that runs and is wrong, by the error that it gave."""

import re

from gpurun.worker.messages.evidence import CudaTrouble, GuardTrace
from gpurun.worker.messages.results import Result

_UNSUPPORTED = r"(?:unsupported|not (?:\w+ )?(?:supported|implemented|available)|(?:does|do)(?: not|n't) support"
_UNSUPPORTED += r"|only (?:\w+ )?(?:support|available|runs|works)\w*|require[sd]?|needs?)"
_ARCHITECTURE = r"(?:\bsm_?\d{2,3}|compute capabilit|architecture|\barch\b|hopper|blackwell|ampere|\bada\b"
_ARCHITECTURE += r"|\bgfx\w+|\brocm\b|\bhip\b|\bamd\b)"
_TYPE = r"(?:\bd?type\b|\b(?:nv|mx)?(?:fp|bf|b?float_?)(?:4|8|16))"
_GPUS = r"(?:gpus|devices|ranks)"


def _together(first: str, second: str) -> str:
    return rf"{first}.{{0,80}}{second}|{second}.{{0,80}}{first}"


# Each cause, with the errors that show it. The first that fits is taken.
_CAUSES = {
    "there is no kernel image for this GPU": r"no kernel image|invalid device function|NO_?BINARY_?FOR_?GPU",
    "this GPU has too little memory": r"^\S*OutOf(?:MemoryError|Resources)|(?:CUDA|HIP).{0,20}out of memory"
    r"|RESOURCE_EXHAUSTED",
    "there are too few GPUs": r"invalid device (?:ordinal|id)|Duplicate GPU detected|No (?:CUDA|HIP) GPUs are available"
    rf"|no NVIDIA driver|not compiled with CUDA|(?:requires?|needs?|at least) \d+ (?:\w+ )?{_GPUS}|not enough {_GPUS}",
    "this architecture is not supported": _together(_UNSUPPORTED, _ARCHITECTURE),
    "this type is not supported": rf"not implemented for '\w+'|(?:unsupported|not supported).{{0,40}}{_TYPE}"
    rf"|{_TYPE}.{{0,40}}(?:unsupported|not supported)|{_UNSUPPORTED} (?:for |with )?(?:torch\.)?{_TYPE}",
    # A module that is missing from a package which is there may have been moved, and its guard be wrong.
    "a package is missing": r"^ModuleNotFoundError: No module named '\w+'|PackageNotFoundError"
    r"|^ImportError: .*(?:install|cannot open shared object)",
}
_PATTERNS = {cause: re.compile(pattern, re.IGNORECASE) for cause, pattern in _CAUSES.items()}
_OF_A_FAILED_IMPORT = re.compile(r"^NameError|^ImportError|'NoneType' object")
_A_COMPARISON = re.compile(
    r"^(?:AssertionError: )?assert |^Failed: |^TypeError: unsupported operand|^\S*Error: unsupported op"
)


def cause(guard: GuardTrace, rerun: Result) -> str | None:
    """Why the case cannot run here, from its failure without the guard. None if it failed in another way."""
    message = rerun.message or ""
    if (trouble := rerun.evidence.find(CudaTrouble)) and trouble.out_of_memory:
        return "this GPU has too little memory"
    if guard.lacks and _OF_A_FAILED_IMPORT.search(message):
        return f"the package {guard.lacks} is missing"
    if rerun.outcome not in ("failed", "error") or _A_COMPARISON.match(message):
        return None
    # Triton and torch.compile wrap the error that tells in one of their own, which says only where it was.
    is_wrapped = re.match(r"\S*(?:CompilationError|CompilerFailed|InductorError|PTXASError)", message)
    said = [message, *re.findall(r"^E +(\S.*)", (rerun.detail or "") if is_wrapped else "", re.MULTILINE)]
    return next((name for name, pattern in _PATTERNS.items() if any(map(pattern.search, said))), None)
