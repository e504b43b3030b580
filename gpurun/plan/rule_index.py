"""Finds the rules that may apply to a test, since a matrix may have one for each of thousands."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from gpurun.matrix.rules import Rule


class RuleIndex:
    def __init__(self, rules: Iterable[Rule]) -> None:
        self._positions = {rule: position for position, rule in enumerate(rules)}
        self._general = [rule for rule in self._positions if not rule.when.only_for]
        self._named: dict[object, list[Rule]] = defaultdict(list)
        for rule in self._positions:
            for test in rule.when.only_for:
                self._named[test].append(rule)

    def __bool__(self) -> bool:
        return bool(self._positions)

    def for_test(self, names: Mapping[str, object]) -> list[Rule]:
        """In the matrix's order. `names` are those that an expression sees."""
        if not self._named:
            return self._general
        named = (rule for key in ("test.name", "test.file") for rule in self._named.get((key, names.get(key)), ()))
        return sorted([*self._general, *named], key=self._positions.__getitem__)
