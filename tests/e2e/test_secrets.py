"""A value that could be a secret is in nothing that a run prints or leaves behind."""

import stat

import pytest

TOKEN = "hf_q7Zr2LmW9xTb4KdPa8Ys3NvE6uJc1HgRzX"
OUTPUTS = "--html r.html --junit-xml j.xml --markdown s.md --debug-log debug.log -v"
SUITE = """
    import dataclasses, os, pytest
    HUB, LEVEL = os.environ["HUB"], os.environ["LEVEL"]

    @dataclasses.dataclass
    class Account:
        name: str
        phrase: str = dataclasses.field(repr=False)

    @pytest.fixture
    def session():
        header = {"Authorization": "Bearer " + HUB}
        raise ConnectionError("no hub")

    @pytest.mark.skipif(not HUB or LEVEL != "L2", reason="needs the hub")
    def test_guarded(): pass
    @pytest.mark.parametrize("token", [HUB])
    def test_named_after_it(token): assert token == "another"
    @pytest.mark.parametrize("account", [Account("prod", "open " + "sesame")], ids=["prod"])
    def test_account(account): assert account.name
    def test_fixture(session): pass
    def test_leaks(): os.environ["GH_PAT"] = HUB[::-1]
    def test_crashes(): print(HUB, flush=True), os.abort()
"""


def everything_said(project, result):
    files = (path for path in project.root.rglob("*") if path.is_file() and path.suffix not in (".py", ".pyc"))
    return "\n".join([result.output, *(path.read_text(errors="replace") for path in files)])


def has_a_part_of(secret, text):
    return [part for n in range(len(secret) - 7) if (part := secret[n : n + 8]) in text]


@pytest.mark.parametrize("command", ["matrix.toml -j2", "audit test_it.py", "where test_it.py --as A100"])
def test_a_value_from_the_environment_is_in_no_output(project, command):
    project.write("test_it.py", SUITE)
    project.write("conftest.py", "def pytest_addoption(parser): parser.addoption('--hub')")
    env = {"HUB": TOKEN, "LEVEL": "L1", "GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": "step.md"}
    result = project.run(f"{command} {OUTPUTS} -- --showlocals --hub={TOKEN}", env=env)
    said = everything_said(project, result)
    assert not has_a_part_of(TOKEN, said) and not has_a_part_of(TOKEN[::-1], said) and "open sesame" not in said
    assert result.case("test_guarded")["skip"]["values"] == {"HUB": "$HUB", "LEVEL": "L1"}
    assert result.case("test_named_after_it[$HUB]") and result.case("[prod]")["params"] == {"account": {"name": "prod"}}


def test_a_value_that_a_conftest_loads_is_masked_too(project):
    project.write("conftest.py", f"import os\nos.environ['HUB'] = {TOKEN[::-1]!r}[::-1]")
    project.write("test_it.py", "import os, pytest\ndef test_it(): pytest.skip(os.environ['HUB'])")
    result = project.run(f"matrix.toml {OUTPUTS}")
    assert result.case("test_it")["skip"]["message"] == "$HUB"
    assert not has_a_part_of(TOKEN, everything_said(project, result))


def test_rules_see_the_real_values_and_the_suites_own_words_stay(project):
    project.write("test_it.py", SUITE.partition("    @pytest.fixture")[0] + """
    @pytest.mark.parametrize("dtype, account", [("bfloat16", Account("prod", "x"))])
    def test_it(dtype, account): pytest.skip("no")
    """)  # fmt: skip
    project.matrix("skip = [{ when = \"account.phrase == 'x' and 'hf_q7' in env('HUB')\" }]")
    result = project.run("matrix.toml --allow-empty", env={"HUB": TOKEN, "LEVEL": "bfloat16"})
    assert result.expect(0, skipped_correctly=1).case("test_it[bfloat16-account0]")


def test_an_error_and_a_first_matrix_have_the_variables_name(project):
    project.write("test_it.py", "def test_it(pytestconfig): assert pytestconfig.option.hub.startswith('hf_')")
    refused = project.run(f"matrix.toml -- --hub={TOKEN}", env={"HUB": TOKEN})
    refused.refused("--hub=$HUB")
    assert not has_a_part_of(TOKEN, everything_said(project, refused))
    project.write("conftest.py", "def pytest_addoption(parser): parser.addoption('--hub')")
    assert project.run(f"init test_it.py -o first.toml -- --hub={TOKEN}", env={"HUB": TOKEN}).exit == 0
    assert TOKEN not in project.read("first.toml")
    project.run("first.toml", env={"HUB": TOKEN}).expect(0, ran=1)


def test_a_report_that_is_replaced_keeps_its_mode(project):
    project.write("test_it.py", "def test_it(): assert __name__")
    (project.root / "r.html").touch(0o600)
    project.run("matrix.toml --html r.html").expect(0, ran=1)
    assert stat.S_IMODE((project.root / "r.html").stat().st_mode) == 0o600
