"""A suite's own guards, on a GPU that is not here."""

from support.suites import ROUNDING, ROUNDING_MATRIX


def test_the_missing_guard_shows_without_the_gpu(project):
    project.write(
        "test_it.py",
        ROUNDING.replace(
            'assert capability() in [(10, 0), (10, 3)], "illegal instruction"', "raise OSError('no device')"
        ),
    )
    project.write("matrix.toml", ROUNDING_MATRIX)
    project.run("simulate matrix.toml --as sm_90", gpus=None).expect(0, ran=1, skipped_correctly=2)
    project.run("simulate matrix.toml --as B200", gpus=None).expect(0, ran=3)
    result = project.run("simulate matrix.toml --as sm_120", gpus=None).expect(4, ran=1, ran_wrongly=2)
    assert result.report["machines"][0]["simulated"] is True


def test_a_guard_beyond_the_first_device_call_is_undetermined(project):
    project.write(
        "test_it.py",
        """
        import pytest
        from device import capability

        def allocate():
            raise OSError("no device")

        def test_stochastic():
            allocate()
            if capability() < (10, 0):
                pytest.skip("needs cvt.rs")

        def test_nearest():
            assert round(2.5) == 2
    """,
    )
    project.write("matrix.toml", ROUNDING_MATRIX)
    project.run("simulate matrix.toml --as sm_90", gpus=None).expect(0, ran=1, undetermined=1)


def test_a_simulation_is_no_evidence_that_a_case_ran(project):
    project.write("test_it.py", ROUNDING)
    project.write("matrix.toml", ROUNDING_MATRIX)
    project.run(gpus="a100", report="a.json")
    project.run(gpus="h100", report="b.json")
    project.run("simulate matrix.toml --as sm_100", gpus=None, report="c.json")
    assert project.run("report --fleet a.json b.json c.json").findings("never_ran")
