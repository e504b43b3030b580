"""Wraps a function of someone else's, once its module is imported."""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

from . import imports

Around = Callable[..., Any]  # takes the real function, and then its arguments


def wrap(target: str, around: Around) -> None:
    """`target` is `module:qualified.name`. A version of the library that lacks it is left alone."""
    module, _, qualified = target.partition(":")
    *owners, name = qualified.split(".")

    def patch(imported: ModuleType) -> None:
        owner = functools.reduce(lambda found, part: getattr(found, part, None), owners, imported)  # type: ignore
        if real := getattr(owner, name, None):

            @functools.wraps(real)
            def wrapper(*args: Any, **kwargs: Any) -> Any:
                __tracebackhide__ = True
                return around(real, *args, **kwargs)

            wrapper.__module__, wrapper.__qualname__ = module, qualified  # where pickle will look for it
            setattr(owner, name, wrapper)

    imports.when_imported(module, patch)
