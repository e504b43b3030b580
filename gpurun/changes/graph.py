"""What depends on what: the source's references, joined with what a run was seen to do."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Literal

from gpurun.changes.effects import PROCESS, Effects, is_a_test
from gpurun.changes.namespaces import Name, Namespaces, Resolution
from gpurun.changes.outline import FOR_THE_MODULE, MAIN
from gpurun.changes.uses import Uses

NodeKind = Literal[
    # Of a symbol, each with more in it than the one before:
    "binding",  # its own statements at the level of the module
    "making",  # and all that they have used
    "value",  # and all that others have put into it. Whoever names it depends on this
    "body",  # and its body. Whoever enters it depends on this
    "stores",  # and all that it calls before it writes to something that outlasts the call
    "calls",  # and all that it may call, for a function whose result is kept
    "all",  # and all that it names, for a function that is compiled
    # Of a Python file:
    "module",  # that it is there, and what its import does to itself
    "names",  # the values of all its names
    "new names",
    "script",
    "docstrings",
    # Others:
    "import",  # a module, by its name
    "child",  # a process
    "file",
    "probe",
    "variable",
    "topic",
    "unseen",  # something that could not be followed, so that any change may matter
]
Node = tuple[NodeKind, str, str]  # with a file and a name
EVERY_CASE: Node = ("topic", "", "every case")
_SETS_UP_A_MODULE = ("pytestmark", "pytest_generate_tests")


class Graph:
    def __init__(
        self,
        spaces: Namespaces,
        beneath: Mapping[Node, Iterable[Node]],
        compiled: Iterable[Name],
        has_run: Collection[Name],
        collected: Collection[str],
    ) -> None:
        """`beneath` is what each thing was seen to lead to. The `collected` files have just been imported."""
        self._spaces, self._beneath, self._has_run, self._collected = spaces, beneath, has_run, collected
        self.effects = Effects(spaces, self._run_by)
        for function in compiled:
            self.effects.hide(function, "compiler")
        self._writers = {one for functions in self.effects.in_calls.values() for one in functions}
        self._keeping = {(f, name) for f, name, one in spaces.everything() if any(b.keeps_results for b in one.bodies)}
        self._of_symbols = {"making": self._of_making, "value": self._of_value, "body": self._of_body}
        self._of_symbols |= {"stores": self._of_stores, "calls": self._of_calls, "all": self._of_all}

    def has_use_for(self, cause: Node) -> bool:
        """What ran beneath most functions matters only to the cases that ran it, and is in their sets."""
        kind, file, name = cause
        if kind == "stores":
            return (file, name) in self._writers or (file, name) in self._keeping
        if kind == "calls":
            return (file, name) in self.effects.hidden or name == "__getattr__" or _is_a_hook(name)
        return not file or bool(self._spaces.symbols(file, name))

    def needs(self, node: Node) -> Iterator[Node]:
        kind, file, name = node
        if of_a_symbol := self._of_symbols.get(kind):
            yield from of_a_symbol(file, name)
        elif kind == "module":
            yield from self._of_module(file)
        elif kind == "names":
            yield from self._of_names(file)
        elif kind == "script":
            yield from (("names", file, ""), ("new names", file, ""), ("body", file, MAIN))
            yield from (("value", file, name) for name in self._names(file))
        elif kind == "import":
            yield from (("names", one, "") for one in self._spaces.files_of.get(name, ()))
        elif kind == "topic":
            yield from self._of_topic(name)
        if kind in ("binding", "making", "topic", "file", "probe", "child"):
            yield from self._beneath.get(node, ())

    def _run_by(self, statement: Name) -> Iterator[Name]:
        return ((file, name) for kind, file, name in self._beneath.get(("making", *statement), ()) if kind == "body")

    def _names(self, file: str) -> set[str]:
        return {name for outline in self._spaces.outlines.get(file, ()) for name in outline.symbols}

    def _of_making(self, file: str, name: str) -> Iterator[Node]:
        yield from (("binding", file, name), ("module", file, ""))
        for symbol in self._spaces.symbols(file, name):
            yield from (node for value in symbol.values for node in self._of_uses(file, value))
            for found in (self._spaces.resolve(file, alias) for alias in symbol.aliases):
                yield from self._on_the_way(found)
                yield from (("module", module, "") for module in found.modules)

    def _of_value(self, file: str, name: str) -> Iterator[Node]:
        yield "making", file, name
        for symbol in self._spaces.symbols(file, name):
            methods = ((file, f"{name}.{method}") for method in symbol.methods)
            yield from (("value", *method) for method in methods if not is_a_test(method))
        if hiding := self.effects.hidden.get((file, name)):
            yield "calls" if hiding == "cache" else "all", file, name
        if name.endswith(".__del__"):  # which may run in a later case, or as Python exits
            yield "calls", file, name
        for target in ((file, name), (file, "*")):
            yield from (("value", *one) for one in self.effects.at_import.get(target, ()))
            writers = (one for one in self.effects.in_calls.get(target, ()) if one in self._has_run)
            yield from (("stores", *one) for one in writers if not is_a_test(one))

    def _of_body(self, file: str, name: str) -> Iterator[Node]:
        yield from (("value", file, name), ("value", file, name.partition(".")[0]))
        for symbol in self._spaces.symbols(file, name):
            yield from (node for body in symbol.bodies for node in self._of_uses(file, body))
        if (file, name) in self.effects.kernels:
            yield "all", file, name
        elif (file, name) in self._keeping:
            yield "stores", file, name

    def _of_stores(self, file: str, name: str) -> Iterator[Node]:
        yield "body", file, name
        for body in (body for symbol in self._spaces.symbols(file, name) for body in symbol.bodies):
            yield from (("calls", *callee) for callee in self.effects.callees(file, body.calls_before_writing))
        yield from self._ran_beneath(("stores", file, name))

    def _of_calls(self, file: str, name: str) -> Iterator[Node]:
        yield "body", file, name
        for body in (body for symbol in self._spaces.symbols(file, name) for body in symbol.bodies):
            yield from (("calls", *callee) for callee in self.effects.callees(file, body.calls))
        yield from self._ran_beneath(("calls", file, name))

    def _ran_beneath(self, cause: Node) -> Iterator[Node]:
        """Each function was noted only at its first call in a case, so what it calls may have been noted elsewhere."""
        return (one if is_a_test(one[1:]) else widened(one, "calls") for one in self._beneath.get(cause, ()))

    def _of_all(self, file: str, name: str) -> Iterator[Node]:
        yield "calls", file, name
        for symbol in self._spaces.symbols(file, name):
            yield from (("all", file, f"{name}.{method}") for method in symbol.methods)
            chains = {chain for uses in (*symbol.values, *symbol.bodies) for chain in uses.reads | uses.calls}
            for found in (self._spaces.resolve(file, chain) for chain in chains):
                yield from (("all", *end) for end, _ in found.ends)
                yield from (("all", module, one) for module in found.modules for one in self._names(module))

    def _of_uses(self, file: str, uses: Uses) -> Iterator[Node]:
        for found in (self._spaces.resolve(file, chain) for chain in uses.reads):
            yield from self._on_the_way(found)
            for module in found.modules:
                yield "names", module, ""
                if uses.lists_names:
                    yield "new names", module, ""
        for found in (self._spaces.resolve(file, chain) for chain in (*uses.writes, *uses.acts)):
            symbols = (one for end, rest in found.ends if not rest for one in self._spaces.symbols(*end))
            is_a_function = any(one.bodies for one in symbols)  # whose cache may keep it from being entered
            yield from (("value" if is_a_function else "binding", *name) for name in found.passed)
        yield from (("making", *name) for chain in uses.types for name in self._spaces.resolve(file, chain).passed)
        yield from (("topic", "", topic) for topic in uses.topics)

    def _on_the_way(self, found: Resolution) -> Iterator[Node]:
        yield from (("value", *name) for name in found.passed)
        yield from (("calls", file, "__getattr__") for file in found.lazy)

    def _of_module(self, file: str) -> Iterator[Node]:
        """A file that collection does not import has yet to show that its import still works."""
        outlines = self._spaces.outlines.get(file, ())
        for name, symbol in (pair for outline in outlines for pair in outline.symbols.items()):
            if name.startswith(FOR_THE_MODULE) or (symbol.may_raise and file not in self._collected):
                yield "value", file, name
            elif name in _SETS_UP_A_MODULE:
                yield "calls", file, name
        if outlines and outlines[0].is_unread:
            yield "unseen", "", f"{file} could not be read"

    def _of_names(self, file: str) -> Iterator[Node]:
        """Those that the older version has."""
        yield "module", file, ""
        for outline in self._spaces.outlines.get(file, ())[:1]:
            names = [name for name in outline.symbols if name.isidentifier() and name != "__all__"]
            for found in (self._spaces.resolve(file, name) for name in (*names, *outline.stars)):
                yield from self._on_the_way(found)
                yield from (("names", module, "") for module in found.modules)
            if "__getattr__" in outline.symbols:
                yield "calls", file, "__getattr__"
        older = (one for one in self._spaces.submodules(file) if self._spaces.outlines[one][0].symbols)
        yield from (("names", one, "") for one in older)

    def _of_topic(self, topic: str) -> Iterator[Node]:
        files = self._spaces.outlines
        kinds: dict[str, NodeKind] = {"docstrings": "docstrings", "new names": "new names", "any module": "names"}
        if topic in kinds:
            yield from ((kinds[topic], file, "") for file in files if topic == "docstrings" or not is_of_tests(file))
        elif topic == "subclasses":
            yield from (("value", file, name) for file, name, symbol in self._spaces.everything() if symbol.bases)
        elif topic == EVERY_CASE[2]:
            yield from (("making", *one) for one in self.effects.at_import.get(PROCESS, ()))
            yield from (("module", file, "") for file in files if file.endswith("conftest.py"))
            hooks = ((file, name) for file, name, _ in self._spaces.everything() if _is_a_hook(name))
            yield from (("calls", file, name) for file, name in hooks if not is_of_tests(file) or "." in name)


def widened(node: Node, kind: NodeKind) -> Node:
    """For a function that may have done more than was seen."""
    return (kind, node[1], node[2]) if node[0] == "body" else node


def _is_a_hook(name: str) -> bool:
    return name.rpartition(".")[2].startswith("pytest_")


def is_of_tests(file: str) -> bool:
    return file.rpartition("/")[2].startswith("test_") or file.endswith("_test.py")
