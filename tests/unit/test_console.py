"""Tables on a terminal and in a pipe."""

import io
import re

from rich.console import Console

from gpurun.reports.console import Screen


def shown(headings, rows, width=80):
    screen = Screen(io.StringIO())
    screen.console = Console(file=io.StringIO(), width=width, force_terminal=True, color_system=None, soft_wrap=True)
    screen.table(headings, [[[(word, "") for word in cell.split(" ")] for cell in row] for row in rows], indent=2)
    return screen.console.file.getvalue().splitlines()


def test_columns_line_up_with_no_space_at_the_end():
    assert shown(["suite", "sm_90", "cpu"], [["attention", "12✓ 3s", ""], ["mm", "1F", "4·"]]) == [
        "  suite      sm_90   cpu",
        "  attention  12✓ 3s",
        "  mm         1F      4·",
    ]


def test_columns_that_do_not_fit_go_below_with_their_labels():
    headings, cells = [f"sm_{n}" for n in range(100, 130)], [f"{n},000✓" for n in range(30)]
    lines = shown(["suite", *headings], [["x" * 44, *cells]])
    assert max(map(len, lines)) <= 80 and {line.split()[0] for line in lines} == {"suite", "x" * 44}
    assert [word for line in lines[::2] for word in line.split()[1:]] == headings
    assert [word for line in lines[1::2] for word in line.split()[1:]] == cells


def test_a_cell_wider_than_the_screen_stays_on_its_line():
    wide = " ".join(["1,000✓"] * 20)
    assert shown(["suite", "sm_90"], [["mm", wide]], width=40)[1] == f"  mm     {wide}"


def test_text_from_tests_is_inert():
    text = "\n".join(shown(["[bold]a[/]", "##[error]"], [["::error::x\n::warning::y\x1b[2J", ":smile:"]]))
    assert "[bold]a[/]" in text and ":smile:" in text and "warning" in text
    assert not re.search(r"^\s*::|##\[|\x1b", text, re.MULTILINE)
