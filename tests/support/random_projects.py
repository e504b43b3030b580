"""Made-up libraries in which each definition adds a number to earlier ones, and edits to them."""

import random
from dataclasses import dataclass, replace

MODULES = 4
PRELUDE = """
import functools, importlib, os, pathlib, threading
from lib.tools import TABLE, register, logged, remembered, in_a_thread
"""
TOOLS = """
import functools, threading
TABLE = {}
def register(name): return lambda function: TABLE.setdefault(name, function)
def logged(function): return functools.wraps(function)(lambda *given: function(*given))
def remembered(function):
    results = {}
    def wrapper(flag):
        if flag not in results: results[flag] = function(flag)
        return results[flag]
    return wrapper
def in_a_thread(work):
    results = []
    (thread := threading.Thread(target=lambda: results.append(work()))).start()
    thread.join()
    return results[0]
"""
# How each kind is defined, and how its value is got from the definition `{it}`.
KINDS = [
    ("def {name}(flag): return {sum}", "{it}(flag)"),
    ("def {name}(flag): return {sum} if flag else 0", "{it}(flag)"),
    ("def {name}(flag, n=(lambda flag: {sum})(True)): return n", "{it}(flag)"),
    ("{name} = (lambda flag: {sum})(True)", "{it}"),
    ("{name} = [{sum} for flag in (False, True)]", "{it}[flag]"),
    ("@functools.cache\ndef {name}(flag): return {sum}", "{it}(flag)"),
    ("def _{name}(flag): return {sum}\n{name} = functools.lru_cache(4)(_{name})", "{it}(flag)"),
    ("@remembered\ndef {name}(flag): return {sum}", "{it}(flag)"),
    ("@logged\ndef {name}(flag): return {sum}", "{it}(flag)"),
    ("@register('{name}')\ndef {name}(flag): return {sum}", "({it} and TABLE['{name}'](flag))"),
    ("def {name}(flag): return in_a_thread(lambda: {sum})", "{it}(flag)"),
    ("class _{name}:\n    def get(self, flag): return {sum}\nclass {name}(_{name}): pass", "{it}().get(flag)"),
    ("class {name}:\n    value = (lambda flag: {sum})(True)", "{it}.value"),
    (
        "class _{name}:\n    @functools.cached_property\n    def value(self, flag=True): return {sum}\n{name} = _{name}()",
        "{it}.value",
    ),
    (
        "_{name} = None\ndef {name}(flag):\n    global _{name}\n    if _{name} is None: _{name} = (lambda flag: {sum})(True)\n    return _{name}",
        "{it}(flag)",
    ),
    ("{name} = {{}}\nfor flag in (False, True): {name}[flag] = {sum}", "{it}[flag]"),
    ("{name} = []\ndef fill_{name}(flag): {name}.append({sum})\nfill_{name}(True)", "{it}[0]"),
    ("def _{name}(flag): return {sum}\n{name} = functools.partial(_{name}, True)", "{it}()"),
]
# How a definition of another module is named, and the import that this needs.
WAYS = [
    ("lib.m{module}.{name}", "import lib.m{module}"),
    ("{name}", "from lib.m{module} import {name}"),
    ("{name}", "from .m{module} import *"),
    ("as_{name}", "from lib.m{module} import {name} as as_{name}"),
    ("getattr(importlib.import_module('lib.m' + '{module}'), 'd' + '{number}')", ""),
    ("lazy.{name}", "from lib import lazy"),
]


@dataclass(frozen=True)
class Definition:
    kind: int
    number: int
    uses: tuple[tuple[int, int], ...]  # earlier definitions, each with the way to name it
    from_a_file: bool


@dataclass(frozen=True)
class RandomProject:
    definitions: tuple[Definition, ...]

    @classmethod
    def of(cls, chance: random.Random, size=28):
        return cls(tuple(_definition(chance, position) for position in range(size)))

    def edited(self, chance: random.Random):
        position = chance.randrange(len(self.definitions))
        old, new = self.definitions[position], _definition(chance, position)
        changed = chance.choice([replace(old, number=old.number + 1)] * 3 + [replace(old, uses=new.uses)])
        return RandomProject((*self.definitions[:position], changed, *self.definitions[position + 1 :]))

    def files(self):
        """With a test that prints each value for each flag."""
        imports, bodies, files = [{} for _ in range(MODULES + 1)], [[] for _ in range(MODULES + 1)], {}
        for position, one in enumerate(self.definitions):
            module, name = self._module(position), f"d{position}"
            files[f"data/{name}.txt"] = str(one.number) if one.from_a_file else ""
            own = f"int(pathlib.Path('data/{name}.txt').read_text())" if one.from_a_file else str(one.number)
            terms = [own, *(self._value(*use, module, imports[module]) for use in one.uses)]
            bodies[module].append(KINDS[one.kind][0].format(name=name, sum=f"({' + '.join(terms)})"))
            value = self._value(position, (0, 1, 3)[position % 3], MODULES, imports[MODULES])
            marks = "@pytest.mark.parametrize('flag', [False, True])"
            bodies[MODULES].append(f"{marks}\ndef test_{name}(flag): print('test_{name}[%s]' % flag, {value})")
        for module in range(MODULES + 1):
            text = "\n".join([PRELUDE, *imports[module], *bodies[module]])
            files |= {f"lib/m{module}.py": text} if module < MODULES else {"test_it.py": f"import pytest\n{text}"}
        homes = {f"d{position}": f"lib.m{self._module(position)}" for position in range(len(self.definitions))}
        lazy = f"def __getattr__(name):\n    return getattr(importlib.import_module({homes}.get(name, 'lib')), name)"
        return files | {"lib/__init__.py": "", "lib/tools.py": TOOLS, "lib/lazy.py": f"import importlib\n{lazy}"}

    def _module(self, position):
        return position * MODULES // len(self.definitions)

    def _value(self, position, way, user, imports):
        said = {"module": self._module(position), "name": f"d{position}", "number": position}
        it, needed = ("{name}", "") if said["module"] == user else WAYS[way]
        imports[needed.format(**said)] = None
        return KINDS[self.definitions[position].kind][1].format(it=it.format(**said), **said)


def _definition(chance, position):
    earlier = chance.sample(range(position), min(position, chance.choice([0, 1, 1, 2])))
    uses = tuple((one, chance.choices(range(len(WAYS)), [5, 5, 5, 5, 1, 1])[0]) for one in earlier)
    return Definition(chance.randrange(len(KINDS)), chance.randrange(100), uses, chance.random() < 0.2)
