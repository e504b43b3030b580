"""Text in expressions that compares by meaning: "sm_100" is above "sm_90", and "12.10" above "12.8"."""

import functools

from packaging.version import Version as Release

from gpurun.hardware import architectures
from gpurun.hardware.architectures import Architecture

_target = functools.cache(architectures.parse)


class _Ordered(str):
    def compare(self, other: object) -> float:
        """Negative, zero or positive, as `self` is below, at or above `other`. Not a number if they have no order."""
        raise NotImplementedError

    def __eq__(self, other: object) -> bool:
        return other is not None and self.compare(other) == 0

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __lt__(self, other: object) -> bool:
        return self.compare(other) < 0

    def __le__(self, other: object) -> bool:
        return self.compare(other) <= 0

    def __gt__(self, other: object) -> bool:
        return self.compare(other) > 0

    def __ge__(self, other: object) -> bool:
        return self.compare(other) >= 0

    __hash__ = str.__hash__


class ComparableArchitecture(_Ordered):
    def compare(self, other: object) -> float:
        own, target = Architecture.named(str.__str__(self)), _target(str(other))
        return 0 if target.admits(own) else own.minus(target.members[0])


class Version(_Ordered):
    def compare(self, other: object) -> float:
        # A local label such as +cu130 says how a release was built, not which release it is.
        mine, theirs = (Release(str(version).partition("+")[0]) for version in (self, other))
        return (mine > theirs) - (mine < theirs)
