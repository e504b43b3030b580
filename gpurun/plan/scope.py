"""The names that an expression sees for a case."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from gpurun.base.errors import suggest
from gpurun.hardware import features
from gpurun.hardware.machine import Machine
from gpurun.matrix.comparables import ComparableArchitecture, Version
from gpurun.matrix.evaluator import Evaluator, LacksName
from gpurun.matrix.expression import Expression
from gpurun.worker.messages.results import Facts

LACKING = object()
_REMEMBERED = 100_000


@dataclass(frozen=True)
class RuleFailure:
    message: str
    is_left_open: bool = False  # it asked for a figure that the profile does not give, and a real machine would


class _Unknown(ValueError):
    pass


@dataclass
class _Question:
    """A node of an expression's decision tree: the name that it reads next, and where each value leads."""

    name: str
    answers: dict[str, object] = field(default_factory=dict)


class Scope:
    """Evaluates expressions for one case at a time. Most cases agree in the few names that
    a rule reads, so results are remembered by those."""

    def __init__(self, machine: Machine, facts: Facts) -> None:
        self._machine, self._facts = machine, facts
        self._packages = {_canonical(name): version for name, version in facts.packages.items()}
        self._trees: dict[Expression, _Question] = {}
        self._leaves = 0
        self._asked: dict[str, str] = {}
        self.names: dict[str, Any] = {}  # of the current case
        self.params: Mapping[str, Any] = {}
        functions: dict[str, Any] = {"param": lambda name: self._of_case(f"={name}"), "env": facts.variables.get}
        self._evaluator = Evaluator(self._look_up, functions | {"installed": self._has, "version": self._version})

    def evaluate(self, expression: Expression) -> object:
        """The value, LACKING if it reached a name that the case lacks, or a RuleFailure."""
        node: object = self._trees.get(expression)
        while isinstance(node, _Question):
            node = node.answers.get(repr(self._peek(node.name)))
        if node is not None:
            return node
        self._asked = {"": repr(LACKING)}
        try:
            value = self._evaluator(expression)
        except LacksName:
            value = LACKING
        except _Unknown as error:
            value = RuleFailure(str(error), is_left_open=self._machine.simulated)
        except Exception as error:
            value = RuleFailure(f"{type(error).__name__}: {error}")
        self._remember(expression, value)
        return value

    def _remember(self, expression: Expression, value: object) -> None:
        self._leaves += 1
        if self._leaves % _REMEMBERED == 0:
            self._trees.clear()
        node: Any = self._trees.setdefault(expression, _Question(""))
        *path, last = self._asked.values()
        for answer, following in zip(path, list(self._asked)[1:], strict=True):
            node = node.answers.setdefault(answer, _Question(following))
        node.answers[last] = value

    def _peek(self, name: str) -> object:
        if name.startswith("="):
            return self.params.get(name[1:], LACKING)
        return self.names[name] if name in self.names else self.params.get(name, LACKING)

    def _of_case(self, name: str) -> Any:
        value = self._peek(name)
        self._asked[name] = repr(value)
        if value is LACKING:
            raise LacksName(name)
        return value

    def _look_up(self, name: str) -> object:
        machine = self._machine
        first = machine.gpus[0] if machine.gpus else None
        match name.split("."):
            case ["architecture"]:
                return ComparableArchitecture(machine.label)
            case ["cuda" | "driver"]:
                return Version(_known(name, getattr(machine, name) if machine.architecture.sm else "0"))
            case ["gpu", "vendor"]:
                return machine.architecture.vendor
            case ["gpu", "sm"]:
                return machine.architecture.sm
            case ["gpu", "count"]:
                return len(machine.gpus)
            case ["gpu", "name"]:
                return first.name if first else ""
            case ["gpu", "memory_gb"]:
                return _known(name, first.memory_gb if first else 0)
            case ["gpu", "has"]:
                return self._has_feature
            case ["module", constant]:
                constants = self._facts.constants.get(self._of_case("test.file"), {})
                if constant not in constants:
                    raise LacksName(name)
                return constants[constant]
        return self._of_case(name)

    def _has_feature(self, feature: str) -> bool:
        if feature not in features.FEATURES:
            raise ValueError(f"unknown feature {feature!r}. {suggest(feature, features.FEATURES)}")
        return features.has(self._machine.architecture.sm, feature)

    def _has(self, package: str) -> bool:
        return _canonical(package) in self._packages

    def _version(self, package: str) -> Version:
        if version := self._packages.get(_canonical(package)):
            return Version(version)
        raise ValueError(f"{package!r} has no version here. Ask installed({package!r}) first")


def _known(name: str, value: Any) -> Any:
    if value is None:
        raise _Unknown(f"{name} is unknown for this machine or profile")
    return value


def _canonical(package: str) -> str:
    return re.sub(r"[-_]+", "-", package).lower()
