"""From a guard's source to the same condition in a matrix's words."""

import textwrap

import pytest

from gpurun.init import readings, terms

LIBRARY = """
    import torch
    from .limits import OLDEST
    def is_hopper():
        "Or newer."
        if not torch.cuda.is_available():
            return False
        major, minor = torch.cuda.get_device_capability()
        return major >= 9
    def get_sm():
        properties = torch.cuda.get_device_properties(0)
        return 10 * properties.major + properties.minor
    def at_least(major, minor=0):
        return torch.cuda.get_device_capability() >= (major, minor)
    def has_fp8():
        major, minor = torch.cuda.get_device_capability()
        return major > 8 or (major == 8 and minor >= 9)
    def circular(): return circular()
    IS_BLACKWELL = False
    if torch.cuda.is_available():
        IS_BLACKWELL = torch.cuda.get_device_capability()[0] == 10
"""
HEADER = """
    import importlib.util, sys, pytest, torch
    import lib.gpu as device
    from lib.gpu import IS_BLACKWELL, OLDEST, at_least, circular, get_sm, has_fp8, is_hopper
    try:
        import apex.optimizers
        HAS_APEX = True
    except ImportError:
        HAS_APEX = False
    try:
        from flash_attn import attend
    except ImportError:
        attend = None
    WIDEST = 128
    TORCH = Version(torch.__version__)
    cuda_major, cuda_minor = torch.version.cuda.split(".")
"""


@pytest.fixture
def read(tmp_path):
    (tmp_path / "src/lib").mkdir(parents=True)
    (tmp_path / "src/lib/gpu.py").write_text(textwrap.dedent(LIBRARY))
    (tmp_path / "src/lib/limits.py").write_text("OLDEST = (8, 6)")

    def read(condition, body="if {}: pytest.skip()", **values):
        source = f"{textwrap.dedent(HEADER)}def test_it(dim, least):\n    {body.format(condition)}"
        (tmp_path / "test_it.py").write_text(source)
        guard = terms.of_guard(tmp_path / "test_it.py", len(source.splitlines()), condition)
        return readings.read(guard, {"dim"}, values)

    return read


@pytest.mark.parametrize(
    "condition, when",
    [
        ("not is_hopper()", "gpu.sm < 90"),
        ("not device.is_hopper()", "gpu.sm < 90"),
        ("not IS_BLACKWELL", "gpu.sm // 10 != 10"),
        ("torch.cuda.get_device_capability()[0] <= 8", "gpu.sm < 90"),
        ("torch.cuda.get_device_properties(0).major not in (9, 10)", "gpu.sm // 10 not in [9, 10]"),
        ("torch.cuda.get_device_capability() in [(8, 6), (8, 9)]", "gpu.sm in [86, 89]"),
        ("OLDEST > torch.cuda.get_device_capability()", "gpu.sm < 86"),
        ("not 90 <= get_sm() < 120", "gpu.sm < 90 or gpu.sm >= 120"),
        ("not at_least(8, minor=9) or at_least(12)", "gpu.sm < 89 or gpu.sm >= 120"),
        ("not has_fp8()", "gpu.sm < 90 and (gpu.sm // 10 != 8 or gpu.sm % 10 < 9)"),
        ("INSTALLED_CAPABILITY < 9", "gpu.sm < 90"),
        ("torch.cuda.device_count() < 4", "gpu.count < 4"),
        ("not torch.cuda.is_available()", "gpu.count == 0"),
        ("torch.cuda.get_device_properties(0).total_memory / 2**30 < 40", "gpu.memory_gb < 42.95"),
        ("dim > WIDEST and not is_hopper()", "dim > 128 and gpu.sm < 90"),
        ("not is_hopper() or not HAS_APEX", "gpu.sm < 90"),
    ],
)
def test_a_guard_keeps_its_own_threshold(read, condition, when):
    assert read(condition).when == when


def test_each_if_around_a_guard_counts(read):
    assert read("dim > 64", "if is_hopper(): pass\n    elif {}: pytest.skip()").when == "gpu.sm < 90 and dim > 64"


def test_a_bound_that_a_helper_was_given_is_taken_from_what_was_seen(read):
    assert read("get_sm() < least", least=89).when == "gpu.sm < 89"


@pytest.mark.parametrize(
    "condition",
    [
        "sys.version_info.major < 4",
        "cuda_major < 12",
        "TORCH.major < 3",
        "cudnn_major() < 9",
        "shared_memory(get_sm()) < 100",
        "circular()",
        "get_sm() < least",
    ],
)
def test_what_is_not_known_to_be_the_gpus_is_not_read(read, condition):
    assert read(condition) == readings.Reading(None, None, None)


def test_what_is_read_in_part_still_has_its_threshold(read):
    assert read("dim > 64 and not is_hopper() and odd()") == readings.Reading(None, "gpu.sm < 90", None)


@pytest.mark.parametrize(
    "condition, package",
    [
        ("not HAS_APEX", "apex"),
        ("attend is None", "flash_attn"),
        ("importlib.util.find_spec('vllm') is None", "vllm"),
        ("pytest.importorskip('cupy')", "cupy"),
        ("not is_hopper() and not HAS_APEX", "apex"),
    ],
)
def test_a_guard_that_only_a_missing_package_sets_off(read, condition, package):
    assert read(condition) == readings.Reading(None, None, package)


def test_a_skip_where_an_import_has_failed(read):
    assert read("except ImportError", "try: import deep_gemm\n    {}: pytest.skip()").lacks == "deep_gemm"


def test_a_skip_where_a_package_is_present_does_not_lack_it(read):
    assert read("HAS_APEX").lacks is None
