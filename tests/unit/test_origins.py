"""The earlier lines that a guard's excerpt shows."""

import textwrap

import pytest

from gpurun.worker.guards import earlier_lines
from gpurun.worker.source import syntax

SOURCES = {
    "through another name": """
        def test_it(shape, layout):
            axis = layout.index("s")  # shown
            unrelated = 1
            length = shape[axis]  # shown
            if length < 4:
                skip()
            length = 9
    """,
    "in either branch": """
        def test_it(packed):
            if packed:  # shown
                length = 1  # shown
            else:  # shown
                length = 2  # shown
            if length < 4:
                skip()
    """,
    "in a loop and a later branch": """
        def test_it(layouts):
            for layout in layouts:  # shown
                if layout == "thd":  # shown
                    prepare()
                elif layout == "sbhd":  # shown
                    length = 2  # shown
            if length < 4:
                skip()
    """,
    "a parameter hides the module's name": """
        length = 1
        def test_it(length):
            if length < 4:
                skip()
    """,
    "at the top of a file": """
        major, minor = capability()  # shown
        def helper():
            major = 0
        if major < 9:
            skip()
    """,
}


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_the_lines_that_set_what_a_guard_reads(tmp_path, source):
    (path := tmp_path / "test_it.py").write_text(textwrap.dedent(source))
    numbered = list(enumerate(source.splitlines(), 1))
    [line] = [number for number, text in numbered if "skip()" in text]
    found = earlier_lines.lines(str(path), line, syntax.condition(syntax.trail_at(str(path), line)))
    assert found == [number for number, text in numbered if text.endswith("# shown")]
