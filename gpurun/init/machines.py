"""Finds an expression that is true on the machines where a guard skips, in the guard's own terms if it can."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from gpurun.audit.report import Guard
from gpurun.hardware import architectures, features
from gpurun.hardware.machine import Gpu, Machine
from gpurun.init import vendor_terms
from gpurun.matrix import expression
from gpurun.plan.scope import Scope
from gpurun.worker.messages.results import Facts


def separate(guard: Guard, own: str | None, skipping: Sequence[Machine], running: Sequence[Machine]) -> str | None:
    """`own` is what the guard's source says of the GPU. None if nothing tells them apart."""
    texts: Iterable[str] = chain([reworded(guard, own)] if own else [], _guesses(guard, skipping, running))
    if any(one.architecture.vendor == "amd" for one in (*skipping, *running)):
        texts = _with_amd(own, texts, skipping)
    for text in texts:
        if all(_holds(text, one) is True for one in skipping) and all(_holds(text, one) is False for one in running):
            return text
    return None


def _with_amd(own: str | None, texts: Iterable[str], skipping: Sequence[Machine]) -> Iterator[str]:
    """`gpu.sm` is 0 on AMD, where a guard on the capability may go either way. So AMD's part is said by itself."""
    names = sorted({one.label for one in skipping if one.architecture.vendor == "amd"})
    by_name = vendor_terms.of_architectures(names, True)
    yield from [own] if own and "gpu.sm" not in own else []
    yield from (vendor_terms.of_vendor(vendor, truth) for truth in (True, False) for vendor in ("amd", "nvidia"))
    yield from [by_name] if by_name else []
    for text in texts:
        on_nvidia = f"gpu.vendor != 'amd' and {f'({text})' if ' or ' in text else text}"
        yield from [text, on_nvidia, *([f"({on_nvidia}) or {by_name}"] if by_name else [])]


def reworded(guard: Guard, own: str) -> str:
    """With the feature that the guard names in place of its threshold, if no architecture tells the two apart."""
    lacks = list(_lacks_named(guard))
    if not lacks or (reads := expression.parse(own).reads).tests or reads.built_ins != {"gpu.sm"}:
        return own
    every = [Machine.of(Gpu(0, None, "", sm, None)) for sm in features.TABULATED]
    return next((lack for lack in lacks if all(_holds(lack, one) == _holds(own, one) for one in every)), own)


def _holds(text: str, machine: Machine) -> object:
    return Scope(machine, Facts()).evaluate(expression.parse(text))


def _words(guard: Guard) -> str:
    return f"{guard.condition or ''} {guard.message}".lower()


def _lacks_named(guard: Guard) -> Iterator[str]:
    for feature in features.FEATURES:
        if re.search(rf"(?<![a-z]){feature.replace('_', '[._ ]')}(?![a-z])", _words(guard)):
            yield features.lack_as_rule(feature)


def _guesses(guard: Guard, skipping: Sequence[Machine], running: Sequence[Machine]) -> Iterator[str]:
    """What the guard says comes first, since that may also hold for GPUs that were not tried."""
    words = _words(guard)
    yield from _lacks_named(guard)
    for sm in _architectures_named(words):
        yield from (f"gpu.sm {sign} {sm}" for sign in ("<", "!=", "==", ">=", ">"))
        yield from (f"gpu.sm // 10 {sign} {sm // 10}" for sign in ("!=", "=="))
    if running and "mem" in words:
        yield f"gpu.memory_gb < {min(one.gpus[0].memory_gb or 0 if one.gpus else 0 for one in running):g}"
    if running and re.search(r"count|world|gpus|devices", words):
        yield f"gpu.count < {min(len(one.gpus) for one in running)}"
    if numbers := [one.architecture.sm for one in running if one.architecture.vendor != "amd"]:
        yield f"gpu.sm < {min(numbers)}"
    yield f"gpu.sm in {sorted({one.architecture.sm for one in skipping if one.architecture.vendor != 'amd'})}"
    yield f"gpu.name in {sorted({gpu.name for one in skipping for gpu in one.gpus[:1]})}"


def _architectures_named(words: str) -> list[int]:
    """As `(9, 0)`, `sm90`, `8.9`, `hopper` and `major < 9` name them."""
    named = [10 * int(major) + int(minor) for major, minor in re.findall(r"\b(\d{1,2})(?:, ?|\.)(\d)\b", words)]
    numbers = [int(number) for number in re.findall(r"(?<![\d.])\d{1,3}(?![\d.])", words)]
    named += [*numbers, *(10 * number for number in numbers)]
    named += [members[0] for family, members in architectures.FAMILIES.items() if family in words]
    return [sm for sm in dict.fromkeys(named) if architectures.Architecture.of(sm) in architectures.KNOWN]
