"""Selection by change, on a real library. Run it in a spare clone, which it edits and checks out.

What follows `--` is gpurun's matrix and options, as in `changes.py commits 'src/*.py' -- matrix.toml -j auto`.
"""

import argparse
import ast
import json
import random
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from gpurun.changes import maps
from measure import GPURUN, Command, compare

SWAPS = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Add, ast.Lt: ast.GtE, ast.Gt: ast.LtE, ast.Eq: ast.NotEq}


def gpurun(*words: str) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        saved = ["--json", f"{folder}/report.json", *["--state-dir", f"{folder}/state"] * (words[0] == "run")]
        done = subprocess.run([*GPURUN, *words, *saved], capture_output=True, text=True)
        if done.returncode in (2, 3):
            sys.exit(done.stdout + done.stderr)
        return json.loads(Path(folder, "report.json").read_text())


def git(*words: str) -> list[str]:
    return subprocess.run(["git", *words], capture_output=True, text=True, check=True).stdout.splitlines()


def reasons(report: dict) -> str:
    counts = Counter(case.get("selected_by") for case in report["cases"])
    return "; ".join(f"{count} as {reason}" for reason, count in counts.most_common(2))


def recorded_seconds(saved: str) -> float:
    recordings = maps.load(Path(saved)).recordings if Path(saved).exists() else []
    return sum(seconds for one in recordings for variant in one.variants for _, seconds in variant.cases.values())


def commits(options: argparse.Namespace, given: list[str], saved: str) -> None:
    """Each commit is run against its parent's map, and saves the next. The share is of the parent's times."""
    history = git("log", "--first-parent", "--format=%h", f"-{options.count + 1}", options.until, "--", *options.files)
    command = given if given[0] == "where" else ["run", *given]
    shares = []
    for commit in reversed(history):
        git("checkout", "--quiet", "--force", commit)
        before = recorded_seconds(saved)
        report = gpurun(*command, "--changed-since", saved, "--save-map", saved)
        if commit != history[-1]:
            shares.append(max(0, 1 - report["runs"][0].get("unaffected_seconds", 0) / before))
            print(f"{commit} {shares[-1]:6.1%} {len(report['cases']):6,} cases  {reasons(report)}", flush=True)
    print(f"median {statistics.median(shares):.1%}, mean {statistics.mean(shares):.1%}")


def mutations(tree: ast.AST, *, stores: bool) -> Iterator[tuple[ast.expr, str]]:
    for node in ast.walk(tree):
        if stores:
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "tl.store":
                yield node.args[1], f"({ast.unparse(node.args[1])}) * 1.5"
        elif isinstance(node, ast.BinOp) and type(node.op) in SWAPS:
            yield node, f"({ast.unparse(ast.BinOp(node.left, SWAPS[type(node.op)](), node.right))})"
        elif isinstance(node, ast.Compare) and len(node.ops) == 1 and type(node.ops[0]) in SWAPS:
            yield node, f"({ast.unparse(ast.Compare(node.left, [SWAPS[type(node.ops[0])]()], node.comparators))})"
        elif isinstance(node, ast.Constant) and type(node.value) in (int, bool):
            yield node, repr(not node.value if isinstance(node.value, bool) else node.value + 1)
        elif isinstance(node, ast.If):
            yield node.test, f"not ({ast.unparse(node.test)})"


def mutate(path: Path, chance: random.Random, *, stores: bool) -> str:
    lines = path.read_bytes().splitlines(keepends=True)
    node, text = chance.choice(list(mutations(ast.parse(b"".join(lines)), stores=stores)))
    before = b"".join([*lines[: node.lineno - 1], lines[node.lineno - 1][: node.col_offset]])
    after = b"".join([lines[node.end_lineno - 1][node.end_col_offset :], *lines[node.end_lineno :]])
    path.write_bytes(before + text.encode() + after)
    return f"{path.name}:{node.lineno}"


def edits(options: argparse.Namespace, given: list[str], saved: str) -> None:
    """Each edit, or each batch of them in different files, is held against a full run."""

    def outcomes(*more: str) -> dict[str, str]:
        return {case["id"]: case["outcome"] for case in gpurun("run", *given, *more)["cases"]}

    files = [
        path
        for name in options.files
        if any(mutations(ast.parse((path := Path(name)).read_bytes()), stores=options.stores))
    ]
    before, chance, totals = outcomes("--save-map", saved), random.Random(options.seed), Counter[str]()
    for _ in range(options.count // options.together):
        originals = {path: path.read_bytes() for path in chance.sample(files, options.together)}
        try:
            places = [mutate(path, chance, stores=options.stores) for path in originals]
            plan, after = gpurun("plan", *given, "--changed-since", saved), outcomes()
        finally:
            for path, text in originals.items():
                path.write_bytes(text)
        changed = {id for id, outcome in after.items() if before.get(id) != outcome}
        missed = changed - {case["id"] for case in plan["cases"]}
        counts = {"changed": len(changed), "selected": len(plan["cases"]), "missed": len(missed), "of": len(after)}
        totals.update(counts, noticed=bool(changed))
        print(*places, counts, *sorted(missed)[:3], flush=True)
    print(dict(totals))


def recording(options: argparse.Namespace, given: list[str], saved: str) -> None:
    cache = {"TRITON_CACHE_DIR": options.cache} if options.cache else {}
    plain = Command([*GPURUN, *given], cache, exits=(0, 1, 4))
    commands = {"gpurun --save-map": Command([*plain.words, "--save-map", saved], cache, plain.exits), "plain": plain}
    compare(commands, Path.cwd(), options.count)


if __name__ == "__main__":
    work = {function.__name__: function for function in (commits, edits, recording)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=work)
    parser.add_argument(
        "files", nargs="*", help="the files to edit, or git's patterns for those that a commit must change"
    )
    parser.add_argument("--count", type=int, default=30, help="of commits, edits or rounds")
    parser.add_argument("--until", default="HEAD", help="the last commit")
    parser.add_argument("--map", help="the map to keep. If it exists, the first commit need not run in full")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--stores", action="store_true", help="edit only what Triton kernels store")
    parser.add_argument("--together", type=int, default=1, help="edits for each full run")
    parser.add_argument("--cache", help="Triton's, for `recording`. Without it, every run compiles afresh")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    chosen = parser.parse_args(sys.argv[1:split])
    with tempfile.TemporaryDirectory() as scratch:
        work[chosen.work](chosen, sys.argv[split + 1 :], chosen.map or f"{scratch}/saved.map")
