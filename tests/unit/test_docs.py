"""What the docs show must exist and work."""

import re
import runpy
import shlex

import click

from gpurun.audit.kinds import KINDS
from gpurun.base import limits
from gpurun.cli.commands import gpurun
from gpurun.hardware import products
from gpurun.matrix import keys, load
from gpurun.matrix.rules import Rule
from gpurun.matrix.suite import Cluster
from gpurun.reports import manual
from support.docs import PAGES, blocks, page
from support.project import REPOSITORY


def test_every_matrix_loads(tmp_path):
    assert len(blocks("toml")) >= 8
    (folder := tmp_path / "ci").mkdir()
    (folder / "waives.txt").write_text(re.search(r"```text\n(.*?)```", page("known-failures.md"), re.DOTALL)[1])
    for block in blocks("toml"):
        (folder / "matrix.toml").write_text(block)
        assert load.load(folder / "matrix.toml").suites


def test_every_command_line_parses():
    text = re.sub(r"\$\{\{.*?\}\}", "1", "\n".join(blocks("sh", "yaml", "groovy")).replace("\n          --", " --"))
    lines = re.findall(r"(?:^ *|run: |- |sh ')gpurun ([^'#>\n]+)", text, re.MULTILINE)
    assert len(lines) >= 20
    for words in map(shlex.split, lines):
        name = words.pop(0) if words[0] in gpurun.commands else "run"
        gpurun.commands[name].make_context(name, words, parent=click.Context(gpurun))


def test_every_key_finding_and_limit_is_documented():
    names = [*load.SUITE_KEYS, "cover", *keys.declared(Rule)]
    assert [key for key in names if not re.search(rf"[`\[]{key}[`\]]", page("matrix.md") + page("rules.md"))] == []
    assert [key for key in keys.declared(Cluster) if f"`{key}`" not in page("cluster.md")] == []
    assert sorted(manual.entries()) == sorted(KINDS)
    for name, entry in manual.entries().items():
        assert re.search(rf"^It is an? {KINDS[name].level}\b", entry, re.MULTILINE) and "**To fix it,**" in entry, name
        assert "](" not in entry, name
    numbers = [v // 2**20 if name.endswith("BYTES") else v for name, v in vars(limits).items() if name.isupper()]
    assert [number for number in numbers if f" {number:,} " not in page("limits.md")] == []


def test_every_link_leads_somewhere():
    for path, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
            linked = (path.parent / target).resolve() if target else path
            assert linked.exists(), f"{path.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", PAGES[linked], re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]


def test_every_product_is_in_the_manual():
    assert [
        name for name in products.NAMES if not re.search(rf"\b{name}\b", " ".join(page("machines.md").split()))
    ] == []


def test_the_reference_of_commands_is_up_to_date():
    assert runpy.run_path(str(REPOSITORY / "tools/command_reference.py"))["page"]() + "\n" == page("commands.md")


def test_every_file_that_the_docs_name_exists():
    text = page("architecture.md") + page("contributing.md")
    named = re.findall(r"`(?:gpurun/)?((?:\w+/)+(?:[a-z_]+\.py)?)`", text)
    assert len(named) > 20
    assert [
        name for name in named if not any((top / name).exists() for top in (REPOSITORY, REPOSITORY / "gpurun"))
    ] == []
