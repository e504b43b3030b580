"""Finds a short expression that is true for a guard's cases, and for no case that ran."""

import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from gpurun.audit.report import Case

_MOST_TERMS = 6
_MOST_CHOICES = 4
_MOST_WORDS = 12
_LONGEST_VALUE = 48

Cases = int  # a set of cases, one bit each


@dataclass(frozen=True)
class _Test:
    text: str
    cases: Cases


def separate(skipped: Sequence[Case], ran: Sequence[Case], spell: Callable[[str], str]) -> str | None:
    """An `or` of `and`s over parameters and names, built greedily. None if it would be long.

    `spell` gives the expression that reads a parameter.
    """
    wanted = (1 << len(skipped)) - 1
    unwanted = ((1 << len(ran)) - 1) << len(skipped)
    tests = list(_tests([*skipped, *ran], len(skipped), spell))
    terms: list[str] = []
    while wanted and len(terms) < _MOST_TERMS:
        term = _grow(tests, wanted, unwanted)
        if not term:
            return None
        terms.append(" and ".join(test.text for test in term))
        wanted &= ~reduce(operator.and_, (test.cases for test in term))
    return None if wanted else " or ".join(f"({t})" if terms[1:] and " and " in t else t for t in terms)


def common(skipped: Sequence[Case], ran: Sequence[Case], spell: Callable[[str], str]) -> str | None:
    """What all the guard's cases have in common, as far as it rules out others."""
    wanted, rest = (1 << len(skipped)) - 1, ((1 << len(ran)) - 1) << len(skipped)
    tests = [test for test in _tests([*skipped, *ran], len(skipped), spell) if test.cases & wanted == wanted]
    chosen: list[str] = []
    while tests and len(chosen) < 3 and rest & ~(best := min(tests, key=lambda t: (t.cases & rest).bit_count())).cases:
        chosen.append(best.text)
        rest &= best.cases
    return " and ".join(chosen) or None


def _grow(tests: list[_Test], wanted: Cases, unwanted: Cases) -> list[_Test] | None:
    term: list[_Test] = []
    everyone = unwanted
    while unwanted:
        useful = [test for test in tests if test.cases & wanted and unwanted & ~test.cases]
        if not useful:
            return None
        share = wanted.bit_count() / (wanted | unwanted).bit_count()

        def gain(test: _Test, wanted: Cases = wanted, unwanted: Cases = unwanted, share: float = share) -> float:
            kept, wrong = (test.cases & wanted).bit_count(), (test.cases & unwanted).bit_count()
            return kept * (kept / (kept + wrong) - share)

        term.append(max(useful, key=gain))
        wanted, unwanted = wanted & term[-1].cases, unwanted & term[-1].cases
    for test in list(term):  # a later test may have made an earlier one needless
        others = [other.cases for other in term if other is not test]
        if others and not reduce(operator.and_, others, everyone):
            term.remove(test)
    return term


def _tests(cases: Sequence[Case], skipped: int, spell: Callable[[str], str]) -> Iterator[_Test]:
    """Narrow ones first, since they win ties."""
    # Only what every one of the guard's cases has: a rule that reaches any other name does not apply.
    names = [name for name in cases[0].params or () if all(name in (c.params or ()) for c in cases[:skipped])]
    for name in names:
        column = {n: case.params[name] for n, case in enumerate(cases) if case.params and name in case.params}
        yield from _about(spell(name), column, skipped, nested=True)
    yield from _about("test.name", dict(enumerate(case.name for case in cases)), skipped, nested=False)
    # Where functions call one parameter by different names, its value is still in their ids.
    values = (v for case in cases[:skipped] for name, v in (case.params or {}).items() if name not in names)
    for word, _ in Counter(value for value in values if isinstance(value, str)).most_common(_MOST_WORDS):
        if len(word) <= _LONGEST_VALUE:
            yield _Test(f"{word!r} in test.id", sum(1 << n for n, case in enumerate(cases) if word in case.nodeid))


def _about(subject: str, column: dict[int, Any], skipped: int, *, nested: bool) -> Iterator[_Test]:
    holders: dict[Any, Cases] = defaultdict(int)
    spellings = {}
    for position, value in column.items():
        key = repr(value) if isinstance(value, (list, dict, str)) else value  # 1 == 1.0 == True, as in a rule
        holders[key] |= 1 << position
        if position < skipped and len(repr(value)) <= _LONGEST_VALUE:
            spellings[key] = repr(value)
    yield from (_Test(f"{subject} == {spelling}", holders[key]) for key, spelling in spellings.items())
    if 1 < len(spellings) <= _MOST_CHOICES:
        either = reduce(operator.or_, (holders[key] for key in spellings))
        yield _Test(f"{subject} in [{', '.join(spellings.values())}]", either)
    values = list(column.values())
    if all(type(value) in (int, float) for value in values):
        for sign, order in (("<=", sorted(holders)), (">=", sorted(holders, reverse=True))):
            beyond = 0
            for key in order:
                beyond |= holders[key]
                if key in spellings:
                    yield _Test(f"{subject} {sign} {key}", beyond)
    elif nested and all(isinstance(value, list) for value in values):
        for at in range(min(8, *map(len, values))):
            yield from _about(f"{subject}[{at}]", {n: v[at] for n, v in column.items()}, skipped, nested=False)
    elif nested and all(isinstance(value, dict) for value in values):
        for field in (field for field in values[0] if all(field in value for value in values)):
            reader = f"{subject}.{field}" if field.isidentifier() and field[0] != "_" else f"{subject}[{field!r}]"
            yield from _about(reader, {n: v[field] for n, v in column.items()}, skipped, nested=False)
