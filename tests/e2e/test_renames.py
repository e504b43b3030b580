"""A baseline follows a test to its new name, and takes no other test for it."""

BEFORE = """
    import pytest
    DTYPE = "fp16"

    @pytest.mark.parametrize("n", [1, 2])
    def test_renamed(n):
        "Its docstring changes too."
        assert n > 0
    def test_moved(): assert len(DTYPE) == 4
    def test_into_a_class(): assert __name__.startswith("test")
    @pytest.mark.parametrize("n", [1, 2])
    def test_loses_a_case(n): assert n < 3
    def test_now_skips(): assert __file__
    def test_deleted(): assert __name__ != "deleted"
    def test_replaced(): assert __name__ != "replaced"
    def test_other_constant(): assert DTYPE
    def test_twin_a(): assert __name__ != "twin"
    def test_twin_b(): assert __name__ != "twin"
    class Base:
        def test_inherited(self): assert self.size()
    class TestSmall(Base):
        def size(self): return 1
    class TestMedium(Base):
        def size(self): return 2
"""
AFTER = """
    import pytest
    DTYPE = "bf16"

    @pytest.mark.parametrize("n", [1, 2, 3])
    def test_new_name(n):
        assert (n > 0)  # and so does its layout
    class TestNew:
        def test_method(self): assert __name__.startswith("test")
    @pytest.mark.parametrize("n", [1])
    def test_has_lost_a_case(n): assert n < 3
    @pytest.mark.skip  # here
    def test_skips(): assert __file__
    def test_replacement(): assert __name__ != "another"
    def test_new_constant(): assert DTYPE
    def test_twin(): assert __name__ != "twin"
    class Base:
        def test_inherited(self): assert self.size()
    class TestTiny(Base):
        def size(self): return 1
    class TestLarge(Base):
        def size(self): return 3
"""


def test_only_what_was_lost_has_stopped_running(project):
    project.write("tests/test_it.py", BEFORE)
    project.run("where tests --as H100", report="main.json", gpus=None)
    project.write("tests/test_it.py", AFTER)
    project.write("tests/test_other.py", 'DTYPE = "fp16"\ndef test_moved(): assert len(DTYPE) == 4')
    project.run("where tests --as H100", report="change.json", gpus=None)
    gone, skipping = project.run("report change.json --baseline main.json").findings("stopped_running")
    assert ([skipping["line"]], skipping["count"]) == (project.marked("tests/test_it.py"), 1)
    assert gone["count"] == 6
    assert "gone: test_loses_a_case, test_deleted, test_replaced, test_other_constant and 2 more" in gone["message"]
