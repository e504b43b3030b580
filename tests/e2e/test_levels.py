"""[severity], --severity, [[ignore]] and the baseline's ratchet."""

import pytest

MENDED = """
    import pytest
    pytestmark = pytest.mark.xfail
    def test_old(): assert 1 + 1 == 2
"""
NEWER = "\n\n" + MENDED + "    def test_new(): assert 1 + 1 == 2"


def levels(result):
    return [(finding["kind"], finding["severity"], finding["count"]) for finding in result.report["findings"]]


def test_a_baseline_keeps_a_tests_finding_a_warning_wherever_it_moves(project):
    project.write("test_it.py", MENDED)
    project.run("matrix.toml --severity unexpected_pass=error", report="before.json").expect(4, ran=1)
    project.write("test_it.py", NEWER)
    result = project.run("matrix.toml --severity unexpected_pass=error --baseline before.json", report="after.json")
    assert levels(result) == [("unexpected_pass", "error", 1), ("unexpected_pass", "warning", 1)]
    assert "test_new" in result.report["findings"][0]["example"]
    assert levels(project.run("report after.json")) == levels(result)
    assert levels(project.run("report after.json --severity unexpected_pass=off")) == []


def test_each_suite_has_its_own_levels_and_ignores(project):
    project.write("test_it.py", NEWER)
    project.matrix("""
        severity = { unexpected_pass = "error", unused_rule = "error" }
        [[suite]]
        name = "quiet"
        severity.unexpected_pass = "off"
        [[suite]]
        name = "strict"
        ignore = [{ kinds = "unexpected_pass", when = "test.name == 'test_old'" }, { kinds = "flaky", when = "test.name == 'x'" }]
    """)
    assert sorted(levels(project.run())) == [("unexpected_pass", "error", 1), ("unused_rule", "error", 1)]


def test_a_pass_that_became_an_expected_failure(project):
    project.write("test_it.py", "def test_it(): assert 1 + 1 == 2")
    project.run(report="before.json")
    project.write("test_it.py", "import pytest\n@pytest.mark.xfail\ndef test_it(): assert 1 + 1 == 3")
    [finding] = project.run("matrix.toml --baseline before.json").expect(0, ran=1).findings("stopped_passing")
    assert finding["line"] == 2


@pytest.mark.parametrize(
    "matrix, option, words",
    [
        ("", "--severity flakey=error", ["'flaky'"]),
        ("", "--severity flaky", ["flaky=error"]),
        ("", "--severity flaky=eror", ["'error'"]),
        ("", "--severity session_failed=warning", ["always an error"]),
        ("[severity]\nmissing = 'off'", "", ["matrix.toml:3", "always an error"]),
        ("[[ignore]]\nkinds = 'low_coverage'", "", ["matrix.toml:2", "always an error"]),
        ("[[ignore]]\nkinds = 'unclean_exit'\nwhen = 'n == 1'", "", ["matrix.toml:4", "leave `when` out"]),
    ],
)
def test_what_cannot_be_set_is_refused(project, matrix, option, words):
    project.matrix(matrix)
    project.run(f"matrix.toml {option}").refused(*words)
