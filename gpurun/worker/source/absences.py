"""Why a module does not import on this host."""

import re
import sys

from . import code, influences
from .influences import Influence

# They bring another maker's devices, so no machine with the profile's GPU has them.
_OF_OTHER_VENDORS = re.compile(
    r"torch_(npu|mlu|musa|sdaa|xla|gcu|br|neuronx)|habana_\w+|intel_extension_for_pytorch|oneccl_\w+|amdsmi|libtpu"
)


def of_distribution(name: str) -> Influence:
    return influences.DEVICE if _OF_OTHER_VENDORS.match(name.replace("-", "_")) else influences.missing_package(name)


def of_module(module: str) -> Influence:
    """A module that is missing from a package which is there is a matter of that package's version."""
    parent = module.rpartition(".")[0]
    if parent and parent not in sys.modules:
        return of_module(parent)
    if getattr(sys.modules.get(parent), "__file__", None):
        return Influence("version", f"needs {module}, which this host's {module.partition('.')[0]} lacks")
    return of_distribution(module)


def why_it_failed(error: ImportError) -> Influence:
    """A library may have wrapped the error in one with its own advice."""
    if isinstance(error, ModuleNotFoundError) and error.name:
        return of_module(error.name)
    if isinstance(earlier := error.__cause__ or error.__context__, ImportError):
        return why_it_failed(earlier)
    return Influence("host", f"needs {error.name or 'a module'}, which does not import here")


def why_not_importable(module: str) -> Influence:
    if code.source_of(module):
        return Influence("host", f"depends on {module}, which does not import here")
    return of_module(module)
