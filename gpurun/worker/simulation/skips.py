"""The evidence for a skip: whether the profile caused it, or this host."""

import ast
import unittest
from collections.abc import Sequence

import pytest

from ..guards import declared, decorators, trace
from ..messages.evidence import DoubtCause, Simulated
from ..source import absences, check_names, influences, sites, syntax, tracing
from ..source.influences import Influences
from ..source.sites import Site
from . import conditions

SKIPS = (pytest.skip.Exception, pytest.xfail.Exception, unittest.SkipTest)


def of_skip(error: BaseException, item: pytest.Item | None) -> Simulated:
    error = trace.original(error) or error
    stack = sites.raised_at(error)
    if trace.raiser(error) == "importorskip" and stack:
        missing = next((one for one in (error.__context__, error.__cause__) if isinstance(one, ImportError)), None)
        asked = influences.on_lines(stack[-1].path, syntax.span(stack[-1].steps[0].node) if stack[-1].steps else ())
        why = (
            influences.of_kind(asked, "package", "version")
            if missing is None
            else Influences([absences.why_it_failed(missing)])
        )
        return from_influences(
            stack[-1], why or Influences([influences.Influence("host", "needs a package that does not import here")])
        )
    if isinstance(error.__context__, ImportError) and stack and syntax.handler(stack[-1].steps):
        return from_influences(stack[-1], Influences([absences.why_it_failed(error.__context__)]))
    if item and (not stack or trace.raiser(error) == "skip_wrapper"):
        firing = declared.firing_mark(item)
        made = firing.stack if firing else declared.stack_of(declared.decorated(item))
        return of_declaration(firing.site if firing else next(iter(made), None), made)
    use = decorators.of_wrapper(stack, item)
    seen = _at_use(use, conditions.of_skip(stack)) if use else of_stack(stack)
    # An `if` may be another guard, and an assert with no work before it only checks the parameters.
    earlier = [n for site in stack[:1] for step in site.steps for n in step.earlier if not isinstance(n, ast.If)]
    work = (node for node in earlier if isinstance(node, ast.Assign) and check_names.does_work(node))
    seen.after_checks = any(work) and check_names.has_checks(n for n in earlier if not isinstance(n, ast.Assign))
    return seen


def of_stack(stack: Sequence[Site]) -> Simulated:
    return from_influences(stack[-1], conditions.of_skip(stack)) if stack else Simulated()


def of_declaration(site: Site | None, stack: Sequence[Site]) -> Simulated:
    """For a mark, or one of unittest's decorators."""
    if not site or not site.steps:
        return Simulated()
    found = conditions.of_skip([site], syntax.declared_condition_at(site.path, site.line))
    return _at_use(use, found) if (use := decorators.of_declaration(stack)) else from_influences(site, found)


def _at_use(use: decorators.Use, found: Influences) -> Simulated:
    """Of a shared decorator, which may have been handed its condition ready made."""
    return from_influences(use.site, found.union(*(tracing.of(use.site, node) for node in use.decided)))


def from_influences(guard: Site, found: Influences) -> Simulated:
    variables = sorted(one.name for one in influences.of_kind(found, "variable") if one.name)
    seen = Simulated(asks_device=influences.DEVICE in found, variables=variables or None)
    if doubt := influences.doubt(found):
        assert doubt.kind not in ("device", "compiled", "variable", "option")
        seen.doubt, seen.cause, seen.needs = f"the guard at {guard} {doubt.how}", doubt.kind, doubt.name
    return seen


def of_collection(error: BaseException) -> Simulated:
    """For a file that skipped or failed as it was imported."""
    if isinstance(error, SKIPS):
        return of_skip(error, None)
    error = error.__cause__ or error if isinstance(error, pytest.Collector.CollectError) else error
    return with_cause(Simulated(), error, "broken")


def with_cause(seen: Simulated, error: BaseException, cause: DoubtCause) -> Simulated:
    """Names the package, if the lack of one is what stopped the case."""
    missing = absences.why_it_failed(error) if isinstance(error, ImportError) else None
    seen.cause = cause
    seen.needs = missing.name if missing else None
    return seen
