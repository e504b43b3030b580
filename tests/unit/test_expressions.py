from types import EllipsisType, NoneType

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from gpurun.hardware import profiles
from gpurun.hardware.machine import Gpu, Machine
from gpurun.matrix import expression
from gpurun.plan.scope import LACKING, RuleFailure, Scope
from gpurun.worker.messages.results import Facts

FACTS = Facts(
    constants={"t.py": {"CONFIGS": {"big": {"head_dim": 256}}, "SIZES": {"2": "small"}}},
    packages={"torch": "2.10.0+cu130", "flash_attn": None},
    variables={"LEVEL": "L1"},
)


def scope():
    found = Scope(Machine.of(Gpu(0, None, "NVIDIA B200", 100, None), driver="580.65.06", cuda="12.10"), FACTS)
    found.names = {"layout": "sbhd", "test.file": "t.py", "test.marks": ["slow"]}
    found.params = {"layout": "SBHD", "shape": [3, 32], "model": "big", "n": 2, "bias": None}
    return found


@pytest.mark.parametrize(
    "text",
    [
        "architecture > 'sm_90' and architecture == 'blackwell' and architecture in ('H100', 'sm_10x')",
        "architecture in {'B200'} and architecture != 'cpu' and matches(architecture, 'sm_1*')",
        "cuda > '12.8' and driver >= 580 and version('torch') == '2.10'",
        "installed('flash-attn') and not installed('triton')",
        "env('LEVEL') == 'L1' and env('OTHER') is None and env('OTHER', 'x') == 'x'",
        "layout == 'sbhd' and param('layout') == 'SBHD'",
        "module.CONFIGS[model].head_dim == 256 and module.SIZES[n] == 'small' and n in module.SIZES",
        "shape == (3, 32) and shape[-1:] == [32] and max(shape) // n == 16 and bias is None",
        "gpu.has('cvt_rs') and not gpu.has('wgmma') and 'slow' in test.marks",
        "n == 2\n or absent",
    ],
)
def test_true(text):
    assert scope().evaluate(expression.parse(text)) is True


@pytest.mark.parametrize(
    "text",
    [
        "gpu.vendor == 'amd' and gpu.sm == 0 and not gpu.has('bf16_mma') and cuda < '11'",
        "architecture == 'gfx942' and architecture == 'MI325X' and architecture in ('cdna3', 'sm_90')",
        "architecture > 'gfx90a' and architecture < 'gfx950' and architecture != 'sm_90'",
        "not (architecture >= 'sm_90' or architecture < 'sm_90' or architecture < 'gfx1100')",
    ],
)
def test_true_on_amd(text):
    assert Scope(profiles.named("MI300X").imagine(), FACTS).evaluate(expression.parse(text)) is True


@pytest.mark.parametrize("text", ["absent > 1", "test.name == 'x'", "module.OTHER", "shape.x", "param('absent')"])
def test_a_name_that_the_case_lacks(text):
    assert scope().evaluate(expression.parse(text)) is LACKING


@pytest.mark.parametrize(
    "text",
    [
        *(
            "gpu.memory_gb > 1",
            "shape[5]",
            "bias < 1",
            "version('triton') > '1'",
            "9 ** 9 ** 9",
            "1 << 10 ** 9",
        ),
        *("'a' * 10 ** 9", "[[0] * 9999] * 9999", "'%999999999d' % 1"),
    ],
)
def test_errors_and_costs_are_failures(text):
    assert isinstance(scope().evaluate(expression.parse(text)), RuleFailure)


OPERATORS = st.sampled_from(["+", "-", "*", "//", "%", "<", "==", ">=", "and", "or"])
FORMULAS = st.recursive(
    st.sampled_from(["a", "b", "c", "0", "1", "7"]),
    lambda inner: (
        st.builds("({} {} {})".format, inner, OPERATORS, inner)
        | st.builds("({} if {} else -{})".format, inner, inner, inner)
    ),
    max_leaves=8,
)


@given(
    FORMULAS,
    st.lists(st.fixed_dictionaries(dict.fromkeys("abc", st.integers(-2, 2))), min_size=1, max_size=12),
)
def test_results_are_pythons_however_many_are_remembered(text, cases):
    parsed, shared = expression.parse(text), scope()
    for params in cases:
        shared.params = params
        try:
            assert shared.evaluate(parsed) == eval(text, dict(params))
        except ZeroDivisionError:
            assert isinstance(shared.evaluate(parsed), RuleFailure)


def is_plain(value):
    if isinstance(value, (list, dict)):
        return all(map(is_plain, value.values() if isinstance(value, dict) else value))
    return isinstance(value, (str, bytes, int, float, NoneType, EllipsisType))


# Well-formed, so that most of it gets past the parser, and made of ways to reach a method or a function.
REACHES = st.recursive(
    st.sampled_from(["n", "layout", "shape", "cuda", "module.CONFIGS", "test.marks", "len", "gpu.has", "'a'", "0"]),
    lambda inner: (
        st.builds("({}).{}".format, inner, st.sampled_from(["big", "upper", "pop", "bit_length", "__class__"]))
        | st.builds(str.format, st.sampled_from(["[{}, {}]", "({})[{}]", "({} or {})", "max({}, {})"]), inner, inner)
    ),
    max_leaves=3,
)


@given(REACHES | st.text("abn_.()[]'\" ,*+=<:01λ\0", max_size=14))
@example("layout.upper")
@example("[len]")
@example("gpu.has")
def test_any_text_is_refused_or_evaluates_to_plain_data(text):
    try:
        parsed = expression.parse(text)
    except ValueError:
        return
    value = scope().evaluate(parsed)
    assert value is LACKING or isinstance(value, RuleFailure) or is_plain(value)


@pytest.mark.parametrize(
    "text, word",
    [
        ("n == 1, m == 2", "tuple"),
        ("[n == 1]", "list"),
        ("'n == 1'", "text"),
        ("n and (a == 'x' or 'y')", "text"),
        ("not (n,)", "tuple"),
    ],
)
def test_what_can_never_be_a_condition(text, word):
    with pytest.raises(ValueError, match=word):
        expression.parse_condition(text)


def test_a_text_may_be_a_default_inside_a_condition():
    assert scope().evaluate(expression.parse_condition("(env('OTHER') or 'x') == 'x' and shape != (1,)")) is True
