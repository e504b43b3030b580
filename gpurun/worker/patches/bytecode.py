"""Looks into code that is compiled."""

import dis
from collections.abc import Iterator
from types import CodeType, FrameType


def nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


def place(code: CodeType) -> tuple[str, int, str]:
    """It stays the same when a function runs as a copy, or with a guard lifted."""
    return code.co_filename, code.co_firstlineno, code.co_name


def signature(code: CodeType) -> object:
    """More than the place, since hypothesis gives its wrappers that of the test."""
    return code.co_name, code.co_firstlineno, code.co_freevars, code.co_argcount


def following_instructions(frame: FrameType) -> list[dis.Instruction]:
    """They show what becomes of the value of the call that the frame is in."""
    return [one for one in dis.get_instructions(frame.f_code) if one.offset > frame.f_lasti]
