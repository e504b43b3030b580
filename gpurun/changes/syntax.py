"""Names in source as chains, and checksums of syntax.

A chain such as `ops.norm` starts in its module's namespace. One such as `/pkg.ops:norm` starts in the module before the
colon, which may be relative. `*` stands for any name of the module, and `()` at the end for a call.
"""

import ast
import hashlib
from collections.abc import Iterable, Iterator

Function = ast.FunctionDef | ast.AsyncFunctionDef
_DEFINITIONS = {ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef}
COMPREHENSIONS = {ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp}
_WITHOUT_OWN_PARTS = {*_DEFINITIONS, *COMPREHENSIONS, ast.Lambda, ast.Name, ast.Constant}


def parts_of(node: ast.AST) -> list[ast.AST]:
    """Several times as quick as `ast.iter_child_nodes`, and a large library has millions of nodes."""
    parts: list[ast.AST] = []
    for field in node._fields:
        if type(value := getattr(node, field, None)) is list:
            parts += [one for one in value if isinstance(one, ast.AST)]
        elif isinstance(value, ast.AST) and value._fields:
            parts.append(value)
    return parts


def own_nodes(nodes: Iterable[ast.AST]) -> list[ast.AST]:
    """Without the insides of nested scopes."""
    found = list(nodes)
    for node in found:
        if type(node) not in _WITHOUT_OWN_PARTS:
            found += parts_of(node)
    return found


def names_bound(nodes: Iterable[ast.AST]) -> list[str]:
    """By these nodes themselves."""
    names = []
    for node in nodes:
        if type(node) is ast.Name:
            names += [] if type(node.ctx) is ast.Load else [node.id]
        elif isinstance(node, (ast.Import, ast.ImportFrom)):
            names += [name for name, _ in imported(node)]
        elif type(node) in _DEFINITIONS:
            names.append(vars(node)["name"])
    return names


def imported(node: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, str]]:
    """Each name, with the chain that it stands for."""
    for alias in node.names:
        if isinstance(node, ast.ImportFrom):
            yield alias.asname or alias.name, f"/{'.' * node.level}{node.module or ''}:{alias.name}"
        else:
            top = alias.name.partition(".")[0]
            yield alias.asname or top, f"/{alias.name if alias.asname else top}:"


def extended(chain: str, *parts: str) -> str:
    return (chain + ".".join(parts) if chain.endswith(":") else ".".join([chain, *parts])) if parts else chain


def spelled(node: ast.AST) -> str | None:
    """`a.b.c`, also where `getattr` spells it."""
    match node:
        case ast.Name():
            return node.id
        case ast.Attribute(owner, name) | ast.Call(
            ast.Name("getattr" | "hasattr"), [owner, ast.Constant(str(name)), *_]
        ):
            return (start := spelled(owner)) and f"{start}.{name}"
    return None


def digest(*parts: object) -> str:
    """Comments, formatting and position leave it as it is."""
    said, waiting = list[object](), list(parts)
    for part in waiting:
        if isinstance(part, ast.AST):
            said.append(type(part).__name__)
            waiting += [getattr(part, field, None) for field in part._fields]
        elif type(part) is list:
            said.append([len(part)])
            waiting += part
        else:
            said.append(part)
    return hashlib.blake2b(ascii(said).encode(), digest_size=8).hexdigest()
