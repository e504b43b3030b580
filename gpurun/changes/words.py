"""What the names of other people's functions say about them, since their source is not read."""

import re
import sys

_TRANSPARENT = re.compile(
    r"(typing_extensions|pytest|mock|parameterized|absl|hypothesis)\..*"
    r"|torch\.(no_grad|enable_grad|inference_mode|.*autocast|.*custom_[fb]wd|.*once_differentiable|library\..*"
    r"|compiler\.disable|_dynamo\.disable)"
)
CACHE = re.compile(r"(.*\.)?((lru_)?cache|cached.*|memoi[sz]e.*)")
KERNEL = re.compile(r"triton\.(.*\.)?(jit|autotune|heuristics)")
# At the level of a module, any other call whose result is thrown away is there for its effect.
WITHOUT_EFFECT = re.compile(
    r"print|warn(ing)?|info|debug|error|importorskip|skip|import_module|(manual_)?seed(_all)?|instantiate_\w+"
)
# In a function, only these are. The second counts even where its result is used.
CHANGES = re.compile(
    r"_?(add|append|appendleft|extend|insert|update|pop|popitem|remove|discard|clear|put|store|sort|reverse|move_to_end"
    r"|(set|use|enable|disable|patch|init|load|define)(_\w+)?|\w*seed\w*|\w*[cC]onfig\w*|filterwarnings|simplefilter)"
)
# At the level of a module, any other method of an object of the project's may change it.
ONLY_READS = re.compile(
    r"get|items|keys|values|copy|index|count|format|join|r?split|replace|(starts|ends)with|is_\w+|to\w*"
)
REGISTERS = re.compile(r"_?(\w*register\w*|impl|setdefault|load_library)")
# With these, code may notice a name that a module has gained.
LISTS_NAMES = frozenset({"dir", "vars", "getmembers", "hasattr", "__dict__", "__all__"})
LACKS_A_NAME = frozenset({"AttributeError", "KeyError", "NameError", "ImportError"})
READS_DOCSTRINGS = frozenset({"__doc__", "getdoc", "doctest", "pydoc", "docscrape", "numpydoc"})
CONSTRUCTORS = ("__new__", "__init__", "__post_init__", "__call__", "__set_name__")

NATIVE_SOURCE = re.compile(
    r".*(\.(c|cc|cpp|cxx|cu|hip|ptx|s|h|hh|hpp|hxx|cuh|inc|inl|jinja|j2|cmake|pyx|pxd)|/(CMakeLists\.txt|Makefile))"
)
HEADER = re.compile(r".*\.(h|hh|hpp|hxx|cuh|inc|inl)")
# Native code reads these, out of Python's sight.
NATIVE_DATA = re.compile(r".*\.(h5|hdf5|safetensors|gguf|onnx|engine|plan|arrow|parquet|tfrecord|cubin|fatbin|bin)")


def is_transparent(dotted: str) -> bool:
    """Whether a function that is handed to this one still runs as Python at each call."""
    is_standard = dotted.partition(".")[0] in sys.stdlib_module_names
    return bool(_TRANSPARENT.fullmatch(dotted) or (is_standard and not CACHE.fullmatch(dotted)))
