"""The parts of a guard that ask for the GPU's maker or for a gfx name, in a matrix's words."""

import ast
import re

from gpurun.hardware.architectures import GFX
from gpurun.init.terms import Term

_VENDORS = {
    "amd": re.compile(r"version\.(hip|rocm)$|(\b|_)(is_(hip|rocm|amd)|with_rocm)(\(\))?$", re.IGNORECASE),
    "nvidia": re.compile(r"version\.cuda$|(\b|_)is_nvidia(\(\))?$", re.IGNORECASE),
}


def said(term: Term, truth: bool) -> str | None:
    """What holds when the term has that truth. None if it asks something else."""
    match term.node:
        case ast.Compare(left, [ast.Is() | ast.IsNot() as op], [ast.Constant(None)]):
            return said(term.part(left).origin, truth == isinstance(op, ast.IsNot))
        case ast.Compare(left, [ast.Eq() | ast.NotEq() as op], [ast.Constant("hip")]):
            return of_vendor("amd", truth == isinstance(op, ast.Eq))
        case ast.Compare(left, [ast.Eq() | ast.NotEq() as op], [ast.Constant(str(name))]):
            return _of_gfx(name, truth == isinstance(op, ast.Eq))
        case ast.Compare(ast.Constant(str(name)), [ast.In() | ast.NotIn() as op]):
            return _of_gfx(name, truth == isinstance(op, ast.In))
        case ast.Call(ast.Attribute(attr="startswith"), [ast.Constant(str(name))]):
            return _of_gfx(name, truth)
        case ast.Attribute() | ast.Name() | ast.Call():
            vendor = next((name for name, asks in _VENDORS.items() if asks.search(ast.unparse(term.node))), None)
            return vendor and of_vendor(vendor, truth)
    return None


def of_vendor(vendor: str, truth: bool) -> str:
    return f"gpu.vendor {'==' if truth else '!='} {vendor!r}"


def of_architectures(names: list[str], truth: bool) -> str | None:
    if len(names) == 1:
        return f"architecture {'==' if truth else '!='} {names[0]!r}"
    return f"architecture {'in' if truth else 'not in'} {names}" if names else None


def _of_gfx(start: str, truth: bool) -> str | None:
    return of_architectures([one.name for one in GFX if start.startswith("gfx") and one.name.startswith(start)], truth)
