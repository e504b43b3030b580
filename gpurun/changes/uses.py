"""What a piece of source refers to and what it changes, as chains of names. Nothing is imported or run."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

import msgspec

from gpurun.changes import syntax, words
from gpurun.changes.syntax import Function, extended, imported, names_bound, own_nodes, spelled

Topic = Literal["docstrings", "subclasses", "new names", "any module", "libraries", "headers", "any variable"]
_DOTTED = re.compile(r"[A-Za-z_]\w*([.:][A-Za-z_]\w*)+")
_HOLDS_RESULTS = re.compile(r"self|cls|\w*(cache|memo|store|state)\w*", re.IGNORECASE)
_LONGEST_PATH = 200


class Uses(msgspec.Struct, omit_defaults=True, gc=False):
    digest: str = ""  # which comments, formatting and position leave as it is
    reads: set[str] = set()
    types: set[str] = set()  # in a signature, where a class's methods do not matter
    calls: set[str] = set()
    writes: set[str] = set()  # it assigns to these, or to a part of them
    acts: set[str] = set()  # calls that change what they belong to
    lends: set[str] = set()  # arguments and the owners of other calls: changed, if they are the project's
    wraps: set[tuple[str, str]] = set()  # a decorator or a function, and what it is handed
    topics: set[Topic] = set()
    lists_names: bool = False
    keeps_results: bool = False  # it stores something that it looks for first
    calls_before_writing: set[str] = set()  # whose results it may store
    applies_a_cache: bool = False


@dataclass
class _LocalScope:
    names: set[str]
    fresh: set[str]  # of those, the ones that cannot hold anything from an earlier call
    stands_for: dict[str, list[ast.expr]] = field(default_factory=dict)
    imports: dict[str, list[str]] = field(default_factory=dict)
    looked_at: set[str] = field(default_factory=set)
    calls: set[str] = field(default_factory=set)
    has_written: bool = False  # in its current statement, to something that outlasts the call


class UseFinder:
    """`owner` is the class that `cls` stands for, with the containers that its body makes."""

    def __init__(self, owner: str = "", attributes: Iterable[str] = ()) -> None:
        self.uses = Uses()
        self.texts: set[str] = set()  # that may name a file
        self.lines_before_writing: set[int] = set()
        self.yields = False
        self._owner, self._attributes = owner, set(attributes)
        self._scopes: list[_LocalScope] = []
        self._words: set[str] = set()
        self._declared: set[str] = set()  # global or nonlocal
        self._checked_for_duplicates: set[str] = set()
        self._of_the_module: dict[str, list[ast.expr]] = {}

    def result(self) -> Uses:
        said, uses = self._words, self.uses
        uses.reads |= self._checked_for_duplicates - uses.writes  # or each entry of a registry would depend on all
        uses.lists_names |= not said.isdisjoint(words.LISTS_NAMES | words.LACKS_A_NAME)
        uses.applies_a_cache = not said.isdisjoint(("lru_cache", "cache", "cached_property"))
        topics: dict[Topic, object] = {
            "docstrings": said & words.READS_DOCSTRINGS,
            "subclasses": "__subclasses__" in said,
            "new names": said & words.LACKS_A_NAME and said & {"raises", "assertRaises", "assertRaisesRegex"},
            "libraries": any(chain.startswith(("torch.ops", "/torch:ops")) for chain in uses.reads),
            "headers": any("#include" in text for text in self.texts),
        }
        uses.topics.update(topic for topic, holds in topics.items() if holds)
        self.texts = {text for text in self.texts if len(text) < _LONGEST_PATH}
        return uses

    def chains(self, node: ast.AST) -> list[str]:
        """What it may stand for. A local variable stands for nothing, unless an import has set it."""
        return self._chains_of(spelled(node) or "")

    def _chains_of(self, said: str) -> list[str]:
        root, *rest = said.split(".")
        if scope := self._scope_of(root):
            return [extended(chain, *rest) for chain in scope.imports.get(root, ())]
        return [said] if root else []

    def visit_all(self, nodes: Iterable[ast.AST | None]) -> None:
        for node in nodes:
            if node:
                self.visit(node)

    def visit(self, node: ast.AST) -> None:
        match node:
            case ast.Name() | ast.Attribute() | ast.Subscript() if not isinstance(node.ctx, ast.Load):
                self._visit_target(node)
            case ast.Name() | ast.Attribute() if said := spelled(node):
                self._read(said)
            case ast.Constant(value):
                if isinstance(value, str):
                    self._visit_text(value)
            case ast.Call():
                self._visit_call(node, is_alone=False)
            case ast.Expr(ast.Call() as call):
                self._visit_call(call, is_alone=True)
            case ast.AnnAssign() if self._scopes:  # whose annotation is never evaluated
                self._visit_parts(ast.Assign([node.target], node.value or ast.Constant(None)))
            case ast.Attribute():
                self._words.add(node.attr)
                self.visit(node.value)
            case ast.Subscript() if _is_globals(node.value):
                self.uses.reads.add("*")
                self.visit(node.slice)
            case ast.Subscript() if spelled(node.value) == "sys.modules":
                self._visit_module_name(node.slice)
            case ast.If(ast.Compare(key, [ast.In()], [table]), [ast.Raise()], []) | ast.Assert(
                ast.Compare(key, [ast.NotIn()], [table])
            ) if self.chains(table):
                self._checked_for_duplicates.update(self.chains(table))
                self.visit_all([key, *syntax.parts_of(node)[1:]])
            case ast.Import() | ast.ImportFrom():
                modules = [f"/{alias.name}:" for alias in node.names] if isinstance(node, ast.Import) else []
                self.uses.reads.update(extended(one, "__name__") for one in modules or dict(imported(node)).values())
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self.visit_head(node)
                self.visit_body(node, node.body)
            case ast.Lambda():
                self.visit(node.args)
                self.visit_body(node, [node.body])
            case _ if type(node) in syntax.COMPREHENSIONS:
                loops = vars(node)["generators"]
                self.visit(loops[0].iter)
                names = set(names_bound(own_nodes(one.target for one in loops)))
                self._scopes.append(_LocalScope(names, names, calls=self._scopes[-1].calls if self._scopes else set()))
                self.visit_all(syntax.parts_of(node))
                self._scopes.pop()
            case _:
                self._visit_parts(node)

    def _visit_parts(self, node: ast.AST) -> None:
        if isinstance(node, (ast.For, ast.comprehension)):
            if (spelled(getattr(node.iter, "func", node.iter)) or "").startswith("os.environ"):
                self.uses.topics.add("any variable")
            self._note_stand_in(node.target, node.iter)
        elif isinstance(node, ast.Assign) and not isinstance(node.value, ast.List):  # which is a new one
            self._note_stand_in(node.targets[0], node.value)
        reads_docstrings = "__doc__" in self._words
        self.visit_all(syntax.parts_of(node))
        if isinstance(node, ast.Assign) and "doc" in getattr(node.targets[0], "attr", "") and not reads_docstrings:
            self._words.discard("__doc__")  # a decorator only passes it on
        elif isinstance(node, ast.AugAssign):
            self.uses.reads.update(self._changed_through(node.target))

    def visit_head(self, node: Function) -> None:
        for decorator in node.decorator_list:
            self.visit_decorator(decorator, "" if self._scopes else ".".join(filter(None, [self._owner, node.name])))
        self.visit_all([*node.args.defaults, *node.args.kw_defaults])
        types = [node.returns, *(one.annotation for one in syntax.parts_of(node.args) if isinstance(one, ast.arg))]
        is_examined = any(
            spelled(one) not in ("property", "classmethod", "staticmethod") for one in node.decorator_list
        )
        reads = self.uses.reads
        self.uses.reads = reads if is_examined else self.uses.types
        self.visit_all(types)
        self.uses.reads = reads

    def visit_decorator(self, decorator: ast.expr, decorated: str) -> None:
        if getattr(decorator, "attr", "") in ("setter", "deleter"):  # of a property, which is one symbol with it
            return
        function = decorator.func if isinstance(decorator, ast.Call) else decorator
        chains, name = self.chains(function), (spelled(function) or "").rpartition(".")[2]
        self.uses.calls.update(chains)
        self.uses.wraps.update((chain, decorated) for chain in chains if decorated)
        (self.uses.acts if words.REGISTERS.fullmatch(name) else self.uses.lends).update(f"{one}()" for one in chains)
        if not (chains and words.REGISTERS.fullmatch(name)):
            self.visit(decorator)
        elif isinstance(decorator, ast.Call):
            self.visit_all([*decorator.args, *decorator.keywords])

    def visit_body(self, node: Function | ast.Lambda, body: Sequence[ast.AST]) -> None:
        own = own_nodes(body)
        given = {one.arg for one in syntax.parts_of(node.args) if isinstance(one, ast.arg)}
        kinds = set(map(type, own))
        outer = {name for one in own if type(one) in (ast.Global, ast.Nonlocal) for name in vars(one)["names"]}
        names = set(names_bound(own)) - outer
        self._declared |= outer
        scope = _LocalScope(names | given, names | {name for name in given if not _HOLDS_RESULTS.fullmatch(name)})
        for one in own if ast.Import in kinds or ast.ImportFrom in kinds else ():
            for name, chain in imported(one) if isinstance(one, (ast.Import, ast.ImportFrom)) else ():
                scope.imports.setdefault(name, []).append(chain)
        self._scopes.append(scope)
        for count, statement in enumerate(body, 1):
            self.visit(statement)
            if scope.has_written:
                scope.has_written = False
                self.uses.calls_before_writing |= scope.calls
                parts = (one for one in own_nodes(body[:count]) if isinstance(one, (ast.expr, ast.For, ast.With)))
                self.lines_before_writing.update(n for one in parts for n in (one.lineno, one.end_lineno or 0))
        self._scopes.pop()
        self.yields = ast.Yield in kinds or ast.YieldFrom in kinds

    def _scope_of(self, name: str) -> _LocalScope | None:
        for scope in reversed(self._scopes):
            if name in scope.names:
                return scope
        return None

    def _read(self, said: str) -> None:
        self._words.update(said.split("."))
        self.uses.reads.update(self._chains_of(said))
        if self._scopes:
            self._scopes[-1].looked_at.add(said.removesuffix(".get"))

    def _visit_text(self, text: str) -> None:
        self.texts.add(text)
        if _DOTTED.fullmatch(text):  # as `mock.patch` takes it
            top, *rest = re.split("[.:]", text)
            self.uses.reads.add(extended(f"/{top}:", *rest, "__name__"))

    def _visit_module_name(self, name: ast.expr) -> None:
        if isinstance(name, ast.Constant):
            self.uses.reads.add(f"/{name.value!s}:")
        elif spelled(name) == "__name__":
            self.uses.reads.add("*")
        else:
            self.uses.topics.add("any module")
            self.visit(name)

    def _visit_call(self, node: ast.Call, *, is_alone: bool) -> None:
        said, arguments = spelled(node.func) or "", [*node.args, *(one.value for one in node.keywords)]
        name = said.rpartition(".")[2] or getattr(node.func, "attr", "")
        self._words.add(name)
        if (said in ("eval", "exec") and not arguments[1:]) or (said in ("globals", "vars", "dir") and not arguments):
            self.uses.reads.add("*")
            self.uses.lists_names = True
            self.uses.writes.update(["*"] if said == "exec" else [])
        elif name in ("__import__", "importorskip") and node.args:
            self._visit_module_name(node.args[0])
        elif said in ("setattr", "delattr") and node.args:
            self._write(
                node.args[0], getattr(node.args[-1 if said == "delattr" else 1 % len(node.args)], "value", None)
            )
        match node.args:  # as in `getattr` and `monkeypatch.setattr`
            case [owner, ast.Constant(str(attribute)), *_] if re.search("attr$|^object$", name) and spelled(owner):
                self._read(f"{spelled(owner)}.{attribute}")
                arguments.remove(owner)
        callees = self.chains(node.func) or self._of_the_class(said)
        self.uses.calls.update(callees)
        if self._scopes:
            self._scopes[-1].calls.update(callees)
        else:
            handed = [chain for one in own_nodes(arguments) for chain in self.chains(one)]
            wrappers = callees or self.chains(getattr(node.func, "func", node.func))
            self.uses.wraps.update((wrapper, chain) for wrapper in wrappers for chain in handed if not is_alone)
            self.uses.lends.update(chain for one in arguments for chain in self.chains(one) if is_alone)
            self.uses.lends.update(f"{one}()" for one in callees if "." in one and not words.ONLY_READS.fullmatch(name))
        has_effect = words.CHANGES.fullmatch(name) if self._scopes else not words.WITHOUT_EFFECT.fullmatch(name)
        if acts := bool(words.REGISTERS.fullmatch(name) or (is_alone and has_effect and said != "setattr")):
            # A method that a base outside the project has, as with `self.register_buffer()`, changes only the instance.
            (self.uses.lends if said.startswith("self.") else self.uses.acts).update(f"{one}()" for one in callees)
            self._note_writing(callees)
            if isinstance(node.func, ast.Attribute):
                self._write(node.func.value, is_a_call=bool(callees), is_a_lookup=name == "setdefault")
        if not (acts and is_alone and (callees or _is_globals(getattr(node.func, "value", node)))):
            self.visit(node.func)
        self.visit_all(arguments)

    def _of_the_class(self, said: str) -> list[str]:
        root, _, name = said.partition(".")
        return [f"{self._owner}.{name}"] if self._owner and root in ("self", "cls") and name.isidentifier() else []

    def _visit_target(self, node: ast.Name | ast.Attribute | ast.Subscript) -> None:
        if isinstance(node, ast.Subscript):
            self._write(node.value)
            self.visit(node.slice)
        elif self._scopes or not isinstance(node, ast.Name):
            self._write(node)
        if not isinstance(node, ast.Name) and not spelled(node.value) and not _is_globals(node.value):
            self.visit(node.value)

    def _write(
        self, node: ast.expr, attribute: object = None, *, is_a_call: bool = False, is_a_lookup: bool = False
    ) -> None:
        node = ast.Attribute(node, attribute, ast.Store()) if isinstance(attribute, str) else node
        said, scope = spelled(node) or "", self._scopes[-1] if self._scopes else None
        is_a_variable = isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)
        if not is_a_call and not (is_a_variable and said not in self._declared):
            is_a_rebinding = isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Load)
            changed = [] if is_a_rebinding and said.rpartition(".")[0] == "self" else list(self._changed_through(node))
            self.uses.writes.update(changed)
            self._note_writing(changed)
        if scope and (is_a_lookup or said in scope.looked_at):
            root = said.partition(".")[0]
            roots = [root, *((spelled(one) or root).partition(".")[0] for one in scope.stands_for.get(root, ()))]
            if ("._" in said or not scope.fresh.issuperset(roots)) and not (is_a_variable and root in scope.names):
                self.uses.keeps_results = scope.has_written = True

    def _note_writing(self, chains: list[str]) -> None:
        if chains and self._scopes:
            self._scopes[-1].has_written = True

    def _note_stand_in(self, target: ast.expr, value: ast.expr) -> None:
        """A write to `entry` after `entry = TABLE[key]`, or in `for entry in (A, B)`, is a write to those."""
        for name in names_bound(own_nodes([target])):
            self._stand_ins(name).setdefault(name, []).append(value)

    def _stand_ins(self, name: str) -> dict[str, list[ast.expr]]:
        return scope.stands_for if (scope := self._scope_of(name)) else self._of_the_module

    def _changed_through(self, node: ast.expr, depth: int = 0) -> Iterator[str]:
        match node:
            case _ if _is_globals(node):
                yield "*"
            case ast.Tuple(elts=parts) | ast.List(elts=parts):
                yield from (chain for one in parts for chain in self._changed_through(one, depth))
            case ast.Call(func=ast.Attribute(value=inner, attr="get" | "setdefault" | "values" | "items")):
                yield from self._changed_through(inner, depth)
            case _ if said := spelled(node):
                root, _, rest = said.partition(".")
                yield from self.chains(node)
                is_the_classes = root == "cls" or (root == "self" and rest.partition(".")[0] in self._attributes)
                yield from [self._owner] if self._owner and is_the_classes else []
                for value in self._stand_ins(root).get(root, ()) if depth < 2 else ():
                    yield from self._changed_through(value, depth + 1)
            case ast.Attribute(value=inner) | ast.Subscript(value=inner):
                yield from self._changed_through(inner, depth)


def _is_globals(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and spelled(node.func) == "globals"
