"""The [[skip]], [[allow]], [[exclude]] and [[calls]] rules."""

import datetime
import enum
import re
from dataclasses import dataclass
from typing import Any

from gpurun.matrix import expression, values
from gpurun.matrix.expression import Expression
from gpurun.matrix.source import Place
from gpurun.matrix.table import Table


class RuleKind(enum.Enum):
    SKIP = "skip"
    ALLOW = "allow"
    EXCLUDE = "exclude"
    CALLS = "calls"


KEYS = {
    RuleKind.SKIP: ("when", "reason", "message"),
    RuleKind.ALLOW: ("when", "reason", "message", "max", "until", "issue"),
    RuleKind.EXCLUDE: ("when", "reason"),
    RuleKind.CALLS: ("when", "reason", "required", "forbidden"),
}


@dataclass(frozen=True)
class Quota:
    amount: float
    percent: bool

    def of(self, cases: int) -> int:
        return int(self.amount * cases / 100 + 1e-9 if self.percent else self.amount)


@dataclass(frozen=True, eq=False)
class Rule:
    kind: RuleKind
    place: Place
    when: Expression
    reason: str | None
    message: re.Pattern[str] | None
    quota: Quota | None
    until: datetime.date | None
    issue: str | None
    required: tuple[str, ...]
    forbidden: tuple[str, ...]

    def fits(self, message: str) -> bool:
        return self.message is None or self.message.search(message) is not None

    def expired(self, today: datetime.date) -> bool:
        return self.until is not None and today > self.until


def read_rules(suite: Table) -> list[Rule]:
    return [_rule(kind, table) for kind in RuleKind for table in suite.tables(kind.value)]


def _rule(kind: RuleKind, table: Table) -> Rule:
    table.only(KEYS[kind], f"[[{kind.value}]]")
    rule = Rule(
        kind,
        table.place("when"),
        table.get("when", expression.parse, expression.parse("True")),
        table.get("reason", values.word, None) or None,
        table.get("message", values.pattern, None),
        table.get("max", _quota, None),
        table.get("until", values.date, None),
        table.get("issue", values.word, None),
        table.get("required", _functions, ()),
        table.get("forbidden", _functions, ()),
    )
    if kind is RuleKind.CALLS and not rule.required + rule.forbidden:
        raise rule.place.error("[[calls]] needs a function under required or forbidden.")
    return rule


def _quota(value: Any) -> Quota:
    found = re.fullmatch(r"\s*(?:(\d{1,12})|(100|\d{1,2}(?:\.\d+)?)\s*%)\s*", str(value))
    if not found:
        raise ValueError(f'expected a number of cases such as 20, or a share such as "5%", not {value!r}.')
    return Quota(float(found[1] or found[2]), percent=bool(found[2]))


def _functions(value: Any) -> tuple[str, ...]:
    names = tuple(name.strip() for name in values.texts(value))
    for name in names:
        if not re.fullmatch(r"\w[\w.]*:\w[\w.]*", name):
            raise ValueError(f'{name!r} is not a function. Write "module:qualified.name", with one colon.')
    return names
