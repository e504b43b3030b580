import gzip
import textwrap

import pytest

from gpurun.base.errors import InputError
from gpurun.hardware.architectures import Architecture
from gpurun.matrix import load, values


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "m.toml").write_text(textwrap.dedent(text).lstrip("\n"))
        return load.load(tmp_path / "m.toml")

    return read


def test_top_level_keys_are_defaults(read):
    first, second = read("""
        tests = "a"
        env = { A = 1, B = true }
        axes = { n = [1], m = [2] }
        skip = [{ when = "n" }]
        [[suite]]
        name = "first"
        [[suite]]
        name = "second"
        tests = "b"
        env.B = "${root}:${B}"
        axes.n = [3, 3.0]
        [[suite.allow]]
    """).suites
    assert (first.tests, second.tests) == (("a",), ("b",))
    assert (first.env, second.env) == ({"A": "1", "B": "true"}, {"A": "1", "B": f"{second.root}:"})
    assert {axis.name: axis.values for axis in second.axes} == {"n": (3,), "m": (2,)}
    assert [[rule.place.line for rule in suite.rules] for suite in (first, second)] == [[4], [4, 12]]


@pytest.mark.parametrize(
    "text, line, hint",
    [
        ('name = """\n[x]\n"""\n[[suite]]\n[[suite]]\nname = "b" # [c]\njobz = 1', 8, "'jobs'"),
        ("skip = [\n  { when = '1' },\n  { whn = '1' },\n]", 4, "'when'"),
        ("[axes]\nn = { valus = [1] }", 3, "'values'"),
        ("[axes]\na = { param = 'n', values = [1] }\nn = [1]", 4, "both set 'n'"),
        ("[[allow]]\nuntil = '03/04/2027'", 3, "year-month-day"),
        ("[[allow]]\nmax = '150%'", 3, "5%"),
        ("[[calls]]\nrequired = 'a.b'", 3, "colon"),
        ("memory = 10", 2, "unit"),
        ("isolate = 'files'", 2, "'file'"),
        ("root = 'nowhere'", 2, "no folder"),
        ("jobs = 100000", 2, "512"),
        ("exclusive = True", 2, "true and false"),
        ("timeout = 30m", 2, "quotes"),
        ("env.A = '${SURELY_UNSET}'", 2, "SURELY_UNSET"),
        ('python = "C:\\python"', 2, "backslash"),
        ("[slurm]\ntime = 30", 3, "minutes"),
        ("[[skip]]\nwhen = 'cuda >= 12.10'", 3, "in quotes"),
        ('[[skip]]\nwhen = \'architecture in ["sm_90", "hoper"]\'', 3, "'hopper'"),
        ("[[skip]]\nwhen = 'gpu.sm >= \"sm_90\"'", 3, "architecture"),
        ("[[skip]]\nwhen = 'test.nme'", 3, "'name'"),
        ("[[skip]]\nwhen = '[x for x in y]'", 3, "not allowed"),
        ("[[skip]]\nwhen = 'open(\"f\")'", 3, "unknown function"),
        ("[[skip]]\nwhen = '" + "-" * 60 + "1'", 3, "deep"),
        pytest.param("[[skip]]\nwhen = '" + "(" * 5000 + "1" + ")" * 5000 + "'", 3, "nested", id="parentheses"),
        ("[[skip]]\nwhen = 'n = 1'", 3, "Compare with =="),
        ("[[skip]]\nwhen = 'gpu.has(\"cvt_sr\")'", 3, "'cvt_rs'"),
        ("[[skip]]\nwhen = 'n.__class__'", 3, "'__class__' is private"),
        ("[[allow]]\nmessage = '('", 3, "not a regular expression"),
        ("[[calls]]\nwhen = 'n'", 3, "needs a function"),
        ("axes.architecture = ['hoper']", 2, "'hopper'"),
        ("[[skip]]\nmax = 1", 3, "unknown key 'max' in [[skip]]"),
        ("axes.n = []", 2, "at least one value"),
        ("name = “a”", 2, "curly quotes"),
        ("timeout = 'soon'", 2, "not a duration"),
        ("timeout = '10m if gpu.sm >= 90 else 30m'", 2, "\"'10m' if"),
        ("timeout = \"'10m' if gpu.sm >= 90 else 'long'\"", 2, "'long' is not a duration"),
        ("timeout = \"{'sm_90': 0}[architecture]\"", 2, "0 is not a duration"),
        ("jobs = 'many'", 2, '"auto" or a number'),
        ("jobs = 'gpu.cont'", 2, "'count'"),
        ("jobs = '1000 if gpu.sm >= 90 else 2'", 2, "512"),
        ("jobs = 'auto if gpu.sm >= 90 else 2'", 2, "\"'auto' if"),
        ("jobs = '8 // gpus'", 2, "only gpu, architecture"),
        ("jobs = \"int(env('JOBS'))\"", 2, "only gpu, architecture"),
        ("\n\njobs = = 2", 4, "not valid TOML"),
        pytest.param(
            "".join(f"axes.e{n} = {{ env = 'E{n}', values = {[*range(10)]} }}\n" for n in range(12)),
            13,
            "1,000,000,000,000 sets of processes",
            id="processes",
        ),
        pytest.param("".join(f"axes.p{n} = {[*range(10)]}\n" for n in range(7)), 8, "10,000,000 cells", id="cells"),
    ],
)
def test_a_mistake_names_its_line_and_its_fix(read, text, line, hint):
    with pytest.raises(InputError) as caught:
        read('tests = "t"\n' + text)
    assert hint in str(caught.value).partition(f"m.toml:{line}: ")[2]


def test_an_empty_matrix_is_told_to_name_tests(read):
    with pytest.raises(InputError, match=r"m\.toml:1: no tests are named"):
        read("")


CLEAN = 'tests = ["test_it.py"]\n\n[axes]\narchitecture = ["sm_90"]\nn = [1, 2]\n'
SPELLINGS = {
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")},
    "gzip": gzip.compress(CLEAN.encode()),
    "backslash": CLEAN.replace('"test_it.py"', r"'.\test_it.py'").encode(),
    **{a: CLEAN.replace('"sm_90"', a).encode() for a in ('"SM90"', '"sm_90a"', '" H100 "', "90", "9.0", '"Hopper"')},
    "no-list": CLEAN.replace('["sm_90"]', '"sm_90"').encode(),
    "repeated": CLEAN.replace("[1, 2]", "[1, 2, 2]").encode(),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_ordinary_spellings_give_the_same_suite(tmp_path, spelling):
    (tmp_path / "m.toml").write_bytes(SPELLINGS[spelling])
    [suite] = load.load(tmp_path / "m.toml").suites
    assert suite.tests == ("test_it.py",) and [(axis.name, axis.values) for axis in suite.axes] == [("n", (1, 2))]
    assert [sm for sm in (0, 89, 90, 100) if suite.is_meant_for(Architecture.of(sm))] == [90]


def test_backslashes_that_toml_took_for_escapes(read):
    [suite] = read(r"""tests = ["a\test_b.py", 'a\c.py::test[\d]']""").suites
    assert suite.tests == ("a/test_b.py", r"a/c.py::test[\d]")


@pytest.mark.parametrize("text", [90, 90.0, "90", "90s", "90 S", "1.5m", "1m30s", "1 min 30 sec", "0:01:30"])
def test_durations(text):
    assert values.seconds(text) == 90


@pytest.mark.parametrize("text", [0, -1, True, "inf", "1:30", "5 parsecs", "1,5m"])
def test_what_is_no_duration(text):
    with pytest.raises(ValueError, match="duration"):
        values.seconds(text)


@pytest.mark.parametrize("text, size", [("10GB", 10), ("10 g", 10), ("500MB", 0.5), ("1GiB", 1.073741824)])
def test_sizes(text, size):
    assert values.gigabytes(text) == pytest.approx(size)


@pytest.mark.parametrize(
    "data, hint",
    [
        (gzip.compress(b"#" * 2**23), "limit"),
        (b"#" * 2**23, "limit"),
        ("#\n# é".encode("latin-1"), ":2: this is not UTF"),
    ],
    ids=["inflates", "large", "latin-1"],
)
def test_files_that_cannot_be_read(tmp_path, data, hint):
    (tmp_path / "m.toml").write_bytes(data)
    with pytest.raises(InputError, match=hint):
        load.load(tmp_path / "m.toml")


def test_comments_and_layout_do_not_change_a_matrixs_version(read):
    digests = [read(text).suites[0].digest for text in ('tests = "a"', "# hello\ntests='a'", 'tests = "b"')]
    assert digests[0] == digests[1] != digests[2]
