"""The HTML report, in a real browser."""

import json
import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from gpurun.audit.conclude import conclude
from gpurun.audit.merge import merge
from gpurun.audit.report import Failure, Kernel, Skip, load
from gpurun.plan.invocation import MODES
from gpurun.plan.model import Waive
from gpurun.reports import html
from support import builders
from support.needs import need_programs
from support.project import SAMPLES
from support.suites import HOSTILE, REORDER, REORDER_MATRIX

pytestmark = pytest.mark.xdist_group("browser")


@pytest.fixture(scope="module")
def browser():
    [chromium] = need_programs("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


VARIED = """
    import os, time, pytest, warnings

    @pytest.mark.parametrize("dtype", ["fp16", "bf16"], ids=["first", "second"])
    def test_slow(dtype):
        time.sleep(0.3 if dtype == "bf16" else 0)
        warnings.warn("old")
    def test_fails(): assert os.sep == "?"
    def test_flaky():
        if not os.path.exists("tried"):
            open("tried", "w").close()
            raise OSError("not yet")
    def test_waived(): pass
    def test_helped():
        import helper
        helper.check()
"""


@pytest.fixture
def tab(browser):
    context = browser.new_context(offline=True, permissions=["clipboard-read"])
    page, trouble = context.new_page(), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: request.url.startswith("file:") or trouble.append(request.url))
    yield page
    context.close()
    assert trouble == []


@pytest.fixture
def show(tab, project):
    def show(tests, matrix=None, view="findings", command="matrix.toml"):
        project.write("test_it.py", tests)
        project.write("matrix.toml", matrix or project.read("matrix.toml"))
        result = project.run(f"{command} --html r.html")
        assert result.report, result.output
        tab.goto(f"{(project.root / 'r.html').as_uri()}#view={view}")
        return tab

    return show


@pytest.fixture
def varied(show, project):
    project.write("helper.py", "import pytest\ndef check(): pytest.skip('absent')")
    project.matrix("retries = 1\nwaive = [{ when = \"test.name == 'test_waived'\", reason = 'hangs' }]")
    return show(VARIED)


@pytest.fixture
def show_built(tab, tmp_path):
    def show_built(built, view):
        (tmp_path / "built.html").write_bytes(html.render(conclude(built)))
        tab.goto(f"{(tmp_path / 'built.html').as_uri()}#{view}")
        return tab

    return show_built


def with_parameters(pairs):
    cases = [builders.case(number) for number in range(len(pairs))]
    for case, (a, b) in zip(cases, pairs, strict=True):
        case.params = {"a": a, "b": b}
    return builders.report(*cases)


def named(number, name, skip=None, **fields):
    """The case `name[number]`, which ran unless it has a message to skip with."""
    case = builders.case(number, "skipped_correctly" if skip else "ran", **fields)
    case.nodeid, case.params, case.duration = f"test_it.py::{name}[{number}]", {"n": number}, 0.1
    case.skip = skip and Skip(skip, "test_it.py", 3, None, None)
    return case


def merged(**cases_by_gpu):
    return merge([(gpu, builders.report(*cases, on=gpu)) for gpu, cases in cases_by_gpu.items()])


def three_gpus():
    """test_swap has the same counts on every GPU, but not for the same cases."""

    def cases(is_old):
        gemm = [named(n, "test_gemm", "needs `fp8`" if is_old and n else None) for n in range(4)]
        swap = [named(n, "test_swap", "not this one" if (n == 4) == is_old else None) for n in (4, 5)]
        return [*gemm, *swap, named(6, "test_gemm_same")]

    return merged(A100=cases(True), H100=cases(False), B200=cases(False))


def with_kernels(report):
    report.kernels = [Kernel(name, name, "ops.cu", 1, "cuda", "suite") for name in ("gemm", "gemm_tma")]
    for case in (case for case in report.cases if not case.skip):
        case.own_kernels = ("gemm_tma",) if case.machine and case.name == "test_gemm" else ("gemm",)
    return report


SOURCE = "    6  def gemm(a, RELU):\n    7      x = load(a)\n    8  \n    9      if RELU:\n   10          x = relu(x)"
HELPER = "    2      return x\n   40      return '</pre><img src=x>\u202e' + " + "x + " * 40


def compiled(gpu, *needs, missed=(10,), missed_in_helper=(40,)):
    """A dry run, with a case for each dictionary of the bytes that its kernels need."""
    cases = [named(n, "test_it", own_kernels=tuple(one), shared_memory=one) for n, one in enumerate(needs)]
    report = builders.report(*cases, on=gpu, simulated=True, mode=MODES["where"])
    names = dict.fromkeys(["copy", "gemm", "spare", *(name for one in needs for name in one)])
    report.kernels = [Kernel(name, name, "ops.py", 6, "triton", "suite", statements={"ops.py": [7]}) for name in names]
    _, gemm, spare, *_ = report.kernels
    spare.missed = spare.statements
    gemm.statements, gemm.source = {"ops.py": [7, 9, 10], "util.py": [2, 40]}, {"util.py": HELPER, "ops.py": SOURCE}
    gemm.missed = {"ops.py": list(missed), "util.py": list(missed_in_helper)}
    return report


def fleet(*reports):
    return merge([(str(n), report) for n, report in enumerate(reports)])


def small_and_large():
    small = compiled("L4", {"gemm": 1024}, {"gemm": 99 * 1024 + 1, "copy": 0})
    return fleet(small, compiled("H100", {"gemm": 1024}, {"gemm": 227 * 1024}))


def open_up(page):
    for summary in page.locator("details:not([open]) > summary:visible").element_handles():
        summary.click()


def assert_accessible_and_whole(page, view):
    assert [(one["id"], one["nodes"][0]["html"]) for one in Axe().run(page).response["violations"]] == [], view
    edges = page.locator(":is(td, th):visible").evaluate_all("all => all.map(one => one.getBoundingClientRect().right)")
    assert max([page.evaluate("document.documentElement.scrollWidth"), *edges]) <= page.viewport_size["width"], view


def go_to(page, view):
    page.click(f"[data-tab={view}]")
    expect(page.locator(f"#{view}")).to_be_visible()


def test_from_a_finding_and_a_cell_to_their_cases(show):
    page = show(REORDER, REORDER_MATRIX)
    card = page.locator(".card").first
    expect(card).to_be_in_viewport()
    for words in ("seq_len = shape[axis]", "if seq_len < cp_size * stripe_size:", "seq_len=3"):
        expect(card).to_contain_text(words)
    page.get_by_role("link", name="Show 14 cases", exact=True).click()
    expect(page.locator("#list tbody tr")).to_have_count(14)
    go_to(page, "where")
    page.select_option("#rows", label="layout")
    page.select_option("#columns", label="level")
    page.get_by_label("layout=sbhd, level=L1: 5 skipped wrongly, 1 ran").click()
    expect(page.locator("#count")).to_have_text("6 of 54 cases")
    page.click("#clear")
    expect(page.locator("#count")).to_have_text("54 of 54 cases")


def test_a_reload_and_back_give_the_same_view(show):
    page = show(REORDER, REORDER_MATRIX, "cases")
    page.select_option("#status", "skipped_wrongly")
    page.locator("#search").press_sequentially("level=l1")
    page.locator("#list summary").nth(1).click()
    expect(page).to_have_url(re.compile("case="))
    page.reload()
    expect(page.locator("#count")).to_have_text("5 of 54 cases")
    expect(page.locator("#search")).to_have_value("level=l1")
    expect(page.locator("#list details").nth(1)).to_have_attribute("open", "")
    for status, count in (("skipped_wrongly", 14), ("", 54)):
        page.go_back()
        expect(page.locator("#count")).to_have_text(f"{count} of 54 cases")
        expect(page.locator("#status")).to_have_value(status)
        expect(page.locator("#search")).to_have_value("")


def test_the_search_finds_what_a_user_would_type(varied, project):
    go_to(varied, "cases")
    id = json.loads(project.read("report.json"))["cases"][2]["id"]
    searches = {"bf16": "test_slow[second]", id: "test_fails", "skipped_wrongly": "test_helped"}
    searches |= {"Skipped Correctly": "test_waived", "helper.py:2": "test_helped", "[flaky]": "test_flaky"}
    for words, name in searches.items():
        varied.fill("#search", words)
        expect(varied.locator("#list summary")).to_have_text([f"test_it.py::{name}"])
    go_to(varied, "findings")
    expect(varied.locator(".card:visible")).to_have_count(1)


def test_columns_sort(varied):
    for view, first in (("cases", "test_slow[second]"), ("time", "test_slow")):
        go_to(varied, view)
        varied.get_by_role("button", name="Seconds").click()
        expect(varied.locator(f"#{view} tbody tr").first).to_contain_text(first)
        varied.get_by_role("button", name="Seconds").click()
        expect(varied.locator(f"#{view} tbody tr").last).to_contain_text(first)


def test_a_case_has_its_attempts_and_a_command_that_the_keyboard_copies(varied):
    go_to(varied, "cases")
    varied.locator("#list summary", has_text="test_flaky").press("Enter")
    expect(varied.locator("#list details[open]")).to_contain_text("Run 1: failed, OSError: not yet")
    varied.keyboard.press("Tab")
    varied.keyboard.press("Enter")
    assert varied.evaluate("navigator.clipboard.readText()") == "pytest test_it.py::test_flaky"


def test_the_arrows_reach_every_cell_of_a_sparse_map(show_built):
    page = show_built(with_parameters([(n, n) for n in range(7)]), "view=where&rows=a&columns=b")
    page.focus("#columns")
    page.keyboard.press("Tab")
    for key, order in (("ArrowRight", range(1, 7)), ("ArrowUp", range(5, -1, -1))):
        for n in order:
            page.keyboard.press(key)
            expect(page.get_by_label(f"a={n}, b={n}: 1 ran")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#clear")).to_have_text("Clear: a=0, b=0")
    page.keyboard.press("/")
    expect(page.locator("#search")).to_be_focused()


def test_the_headings_of_a_large_map_stay_in_view(show_built):
    page = show_built(with_parameters([(a, b) for a in range(60) for b in range(40)]), "view=where&rows=a&columns=b")
    page.get_by_label("a=59, b=39:").scroll_into_view_if_needed()
    page.locator("#map").scroll_into_view_if_needed()
    expect(page.get_by_label("a=0, b=0:")).not_to_be_in_viewport()
    expect(page.get_by_role("columnheader", name="39", exact=True)).to_be_in_viewport()
    expect(page.get_by_role("rowheader", name="59", exact=True)).to_be_in_viewport()


def test_an_interrupted_run_opens_on_what_did_not_run(show_built):
    left = builders.case(2, "not_run")
    left.duration = None
    page = show_built(builders.report(builders.case(1, "skipped_wrongly"), left, interrupted=True), "")
    expect(page.locator("h1")).to_have_text("✗ Interrupted")
    expect(page.locator(".card").first).to_contain_text(re.compile(r"1 case did not run\s+The run was interrupted"))


def test_the_headline_of_a_mostly_undetermined_run_says_so(show_built):
    page = show_built(builders.report(builders.case(0), *(builders.case(n, "undetermined") for n in (1, 2))), "")
    expect(page.locator("h1")).to_have_text("? Mostly undecided")


def test_a_report_with_no_case_and_an_address_that_makes_no_sense(show_built):
    for view in (
        "view=where&rows=nothing",
        "view=cases&group=length&sort=constructor&status=x&case=y&to=-1",
        "q=%22(%22",
        "view=z",
    ):
        expect(show_built(builders.report(), view).locator("[data-view]:visible")).to_have_count(1)


@pytest.mark.parametrize("scheme, width", [("light", 1280), ("dark", 390)])
def test_every_view_is_accessible_and_fits(varied, scheme, width):
    varied.emulate_media(color_scheme=scheme)
    varied.set_viewport_size({"width": width, "height": 800})
    for view in ("findings", "where", "waives", "time", "warnings", "cases"):
        go_to(varied, view)
        open_up(varied)
        assert_accessible_and_whole(varied, view)
    assert varied.locator("#list summary").first.bounding_box()["width"] > 340


def test_text_from_tests_stays_text(show):
    page = show(HOSTILE, view="where")
    page.select_option("#rows", label="v")
    go_to(page, "cases")
    page.locator("#list summary").first.click()
    expect(page.locator("#list pre").last).to_contain_text("<img src=x onerror")
    assert page.locator("img").count() == 0 and page.evaluate("window.hacked") is None


def test_the_table_of_kernels_puts_the_unlaunched_first(show, project, cupti):
    project.write("ops.cu", "__global__ void used() {}\n__global__ void spare() {}")
    project.matrix("kernels = true")
    page = show("from gpu import cupti\ndef test_it(): cupti.launch(b'used')", view="kernels")
    rows = page.locator("#kernels tbody tr")
    expect(rows).to_have_text([re.compile(r"spare\s+none\s+ops.cu:2"), re.compile(r"used\s+1\s+ops.cu:1")])
    rows.get_by_role("link").click()
    expect(page.locator("#count")).to_have_text("1 of 1 cases")


def test_where_things_run_names_the_tests_that_differ(show_built):
    page = show_built(three_gpus(), "view=where")
    expect(page.locator("#tests thead th")).to_have_text(["Test", "sm_80", "sm_90, sm_100"])
    expect(page.locator("#tests tbody th a")).to_have_text(["test_gemm", "test_swap"])
    old, new = page.locator("#tests tbody tr").first.locator("td").all()
    expect(old).to_have_text(re.compile(r"✓ 1\s*s 3\s+needs fp8"))
    whole, part = (cell.locator(".ran").bounding_box()["width"] for cell in (new, old))
    assert old.bounding_box()["width"] == pytest.approx(new.bounding_box()["width"], abs=1)
    assert part / whole == pytest.approx(1 / 4, abs=0.03)
    old.get_by_role("link", name="1 ran, 3 skipped correctly").click()
    expect(page.locator("#count")).to_have_text("4 of 21 cases")
    expect(page.locator("#clear")).to_have_text("Clear: test_it.py::test_gemm, on sm_80")


def test_a_file_that_skips_as_a_whole_stands_for_its_tests(show_built):
    whole = named(9, "", "needs Hopper", extent="path")
    whole.nodeid = "test_it.py"
    page = show_built(merged(A100=[whole], H100=[named(0, "test_a"), named(1, "test_b")]), "view=where")
    expect(page.locator("#tests tbody tr")).to_have_text(
        [re.compile(f"test_{n}.*needs Hopper.*✓ 1", re.DOTALL) for n in "ab"]
    )


def test_machines_that_do_not_differ_are_one_column(show_built):
    page = show_built(merged(A100=[named(0, "test_a")], H100=[named(0, "test_a")]), "view=where")
    expect(page.locator("#where h2").first).to_have_text("No test differs between machines")
    expect(page.locator("#files thead th")).to_have_text(["File", "sm_80, sm_90"])


def test_a_simulation_says_that_nothing_ran(show):
    tests = """
        import pytest
        from device import capability

        @pytest.mark.parametrize("dtype", ["bf16", "fp8"])
        def test_gemm(dtype):
            if dtype == "fp8" and capability() < (8, 9):
                pytest.skip("too old")
            assert dtype
    """
    tab = show(tests, view="where", command="where test_it.py --as A100 --as H100 --as B200")
    expect(tab.locator(".banner")).to_contain_text(re.compile("This is a simulation.*A100, H100, B200: 100%"))
    expect(tab.locator("#tests thead th")).to_have_text(["Test", "A100", "H100, B200"])
    expect(tab.locator("#tests tbody th")).to_contain_text("dtype=fp8")
    expect(tab.locator("#tests").get_by_label("1 would run, 1 skipped")).to_be_visible()
    expect(tab.locator("[data-tab=time]")).to_have_count(0)


def test_each_count_of_a_kernel_leads_to_its_cases_on_that_gpu(show_built):
    page = show_built(with_kernels(three_gpus()), "view=kernels")
    row = page.locator("#kernels tbody tr", has_text="gemm_tma")
    expect(row.locator("td.number")).to_have_text(["none", "4", "4"])
    page.locator("#kernels tbody tr", has_not_text="gemm_tma").get_by_role("link").last.click()
    expect(page.locator("#list summary")).to_have_text(["test_it.py::test_swap[4]", "test_it.py::test_gemm_same[6]"])
    expect(page.locator("#clear")).to_have_text("Clear: launched gemm, on sm_100")


@pytest.mark.parametrize("scheme, width", [("light", 1280), ("light", 720), ("dark", 390)])
def test_the_tables_of_several_gpus_are_accessible_and_fit(show_built, scheme, width):
    page = show_built(with_kernels(three_gpus()), "")
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})
    for view in ("where", "kernels"):
        go_to(page, view)
        assert_accessible_and_whole(page, view)


def test_shared_memory_is_held_against_the_limit_of_each_gpu(show_built):
    page = show_built(small_and_large(), "view=kernels")
    expect(page.locator("#memory h2")).to_have_text("Shared memory: 1 kernel over a GPU's limit")
    expect(page.locator("#memory thead th")).to_have_text(["Kernel", "L4 (99 KiB)", "H100 (227 KiB)"])
    expect(page.locator("#memory td")).to_have_text(["99.1 KiB ✗ over", "227 KiB", "0 KiB", "not compiled"])
    page.get_by_role("button", name="H100 (227").click(click_count=2)
    expect(page.locator("#memory tbody th code")).to_have_text(["copy", "gemm"])
    page.get_by_role("link", name="over").click()
    expect(page.locator("#list summary")).to_have_text(["test_it.py::test_it[1]"])
    expect(page.locator("#clear")).to_have_text("Clear: gemm needs 99.1 KiB, on L4")


def test_no_kernel_is_over_a_limit_that_is_only_guessed(show_built):
    page = show_built(compiled("sm_61", {"gemm": 200 * 1024}), "view=kernels")
    expect(page.locator("#memory h2")).to_have_text("Shared memory")
    expect(page.locator("#memory thead th").last).to_have_text("sm_61 (limit not known)")
    expect(page.locator("#memory td")).to_have_text(["200 KiB"])


def test_shared_memory_is_shown_beside_a_real_run_that_recorded_no_launch(show_built):
    page = show_built(fleet(builders.report(named(0, "test_it")), compiled("L4", {"gemm": 2048})), "view=kernels")
    expect(page.locator("#kernels h2")).to_have_text(["Shared memory"])
    expect(page.locator("#memory td")).to_have_text(["2 KiB"])


def test_a_dry_run_says_would_launch_and_counts_each_kernel_once(show_built):
    page = show_built(small_and_large(), "view=kernels")
    expect(page.locator("#launches")).to_contain_text("the cases that would launch the kernel")
    expect(page.locator("#launches td:nth-last-child(2)")).to_have_text(["1 of 1", "not known", "2 of 5"])
    expect(page.locator("[data-tab=kernels]")).to_have_text("Kernels 3")
    page.fill("#search", "relu(x)")
    expect(page.locator("#kernels h2:visible")).to_have_text(["Missed lines in 1 kernel that cases would launch"])
    page.fill("#search", "gemm")
    expect(page.locator("[data-tab=kernels]")).to_have_text("Kernels 1")
    page.locator("#launches tbody tr:visible a").first.click()
    expect(page.locator("#clear")).to_have_text("Clear: would launch gemm, on L4")


def test_the_source_of_a_kernel_marks_its_missed_lines_and_stays_text(show_built):
    page = show_built(small_and_large(), "view=kernels")
    own, helper = page.locator(".listing").all()
    assert own.text_content() == "def gemm(a, RELU):\n    x = load(a)\n\n    if RELU:\n        x = relu(x)\n"
    gutter = "all => all.map(one => getComputedStyle(one, '::before').content.slice(1, -1))"
    assert page.locator(".listing > *").evaluate_all(gutter) == ["6", "7", "8", "9", "✗ 10", "2", "⋮", "✗ 40"]
    expect(page.locator("#sources details")).to_contain_text("It calls into util.py")
    expect(helper.locator("mark")).to_contain_text("</pre><img src=x>\\u202e")
    assert page.locator("img").count() == 0


def test_a_line_that_another_gpu_reaches_is_not_missed(show_built):
    old, new = compiled("L4", {"gemm": 0}, missed=(9, 10)), compiled("H100", {"gemm": 0}, missed_in_helper=())
    page = show_built(fleet(old, new), "view=kernels")
    expect(page.locator(".listing")).to_have_count(1)
    expect(page.locator(".listing mark")).to_have_text(["x = relu(x)"])


def test_a_count_of_missed_lines_leads_to_the_source_and_back(show_built):
    page = show_built(small_and_large(), "view=kernels")
    page.set_viewport_size({"width": 390, "height": 500})
    link, summary = page.get_by_role("link", name="2 of 5"), page.locator("#sources summary")
    summary.click()
    expect(page.locator(".listing").first).to_be_hidden()
    for _ in range(2):  # the second time, the address does not change
        link.press("Enter")
        expect(summary).to_be_focused()
        expect(page.locator(".listing mark").first).to_be_in_viewport()
    page.reload()
    expect(page.locator(".listing mark").first).to_be_in_viewport()
    page.go_back()
    expect(link).to_be_focused()


def test_each_table_of_many_kernels_unfolds_by_itself(show_built):
    report = compiled("L4", {f"kernel_{n}": n for n in range(30)})
    report.kernels += [Kernel(f"idle_{n}", f"idle_{n}", "ops.py", 1, "triton", "suite") for n in range(30)]
    page = show_built(report, "view=kernels")
    page.get_by_role("button", name="Show all 63 kernels").click()
    expect(page.locator("#launches tbody tr").nth(25)).to_be_focused()
    expect(page.locator("#launches tbody tr:visible")).to_have_count(63)
    expect(page.locator("#memory tbody tr:visible")).to_have_count(25)


@pytest.mark.parametrize("scheme, width", [("light", 1280), ("light", 720), ("dark", 390)])
def test_the_kernels_of_a_whole_fleet_are_accessible_and_fit(show_built, scheme, width):
    gpus = ("T4", "A100", "A10", "L4", "L40S", "H100", "H200", "B200", "RTX 5090", "sm_61")
    needs = {"gemm": 130_000, "_fused_linear_cross_entropy_backward_kernel_with_a_long_name": 40_000}
    page = show_built(fleet(*(compiled(gpu, needs) for gpu in gpus)), "view=kernels")
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})
    assert_accessible_and_whole(page, "kernels")


def test_a_case_that_was_followed_in_part_says_why(show_built):
    report = compiled("L4", {"gemm": 0}, {"gemm": 0})
    case = report.cases[1]
    case.unseen, case.cut_short, case.output = "in_part", "`nonzero` needs data", "Traceback: nonzero"
    page = show_built(report, "view=kernels")
    expect(page.locator("#sources")).to_contain_text("not all launches were seen in 1 case")
    go_to(page, "findings")
    expect(page.locator("#undecided a")).to_have_text(["Show 1 partly followed case"])
    page.click("#undecided a")
    page.click("#case-1 summary")
    expect(page.locator("#list pre")).to_have_text(["Followed in part: nonzero needs data", "Traceback: nonzero"])


def test_a_search_for_a_test_keeps_the_rows_that_hold_it(varied):
    kept = {"test_waived": ("waives", "hangs"), "test_helped": ("where", "absent"), "bf16": ("time", "test_slow")}
    kept["test_slow[first]"] = kept["bf16"]
    for words, (view, said) in kept.items():
        go_to(varied, view)
        varied.fill("#search", words)
        expect(varied.locator("[data-item]:visible")).to_have_text([re.compile(said)])


def test_a_row_counts_the_cases_that_match_and_leads_to_them(show_built):
    page = show_built(three_gpus(), "view=where&q=test_gemm[2]")
    expect(page.locator("tbody th a:visible")).to_have_text(["test_gemm", "test_it.py"])
    page.locator("#guards").get_by_role("link", name="1 of 3").click()
    expect(page.locator("#list summary")).to_have_text(["test_it.py::test_gemm[2]"])
    expect(page.locator("#clear")).to_have_text("Clear: skipped at test_it.py:3: needs fp8")


def test_the_kind_of_a_finding_finds_no_other_finding_on_its_cases(show_built):
    case = builders.case(0, "ran_wrongly", "failed", failure=Failure("no"))
    page = show_built(builders.report(case), "q=test_it[0]")
    expect(page.locator(".card:visible")).to_have_count(2)
    page.fill("#search", "[ran_wrongly]")
    expect(page.locator(".card:visible")).to_have_count(1)


def test_quotes_ask_for_an_exact_match(show_built):
    cases = [named(1, "test_it"), named(16, "test_it_too", "this one, not"), named(2, "test_b", "not this one")]
    page = show_built(builders.report(*cases), "view=cases")
    counts = {"test_it": 3, '"test_it"': 1, "n=1": 2, '"n=1"': 1, "not this": 2, '"not this"': 1, '"not th': 1}
    for words, count in (counts | {'"test_it.py::test_it[1]"': 1, '"n=1" test_b': 0}).items():
        page.fill("#search", words)
        expect(page.locator("#count")).to_have_text(f"{count} of 3 cases")


def test_the_counts_of_statuses_follow_the_other_filters(show_built):
    page = show_built(three_gpus(), "view=where")
    page.locator("#tests").get_by_role("link", name="test_gemm").click()
    page.fill("#search", "machine=sm_80")
    page.select_option("#status", "ran")
    expect(page.locator("#status option")).to_have_text(["any (4)", "ran (1)", "skipped correctly (3)"])


def many_cases(count):
    return builders.report(*(named(number, "test_it") for number in range(count)))


def test_a_link_to_a_case_far_down_scrolls_to_it_and_keeps_the_order(show_built):
    report = many_cases(700)
    for number, case in enumerate(report.cases):
        case.duration = number + 1
    page = show_built(report, "view=cases&sort=-seconds&case=349")
    expect(page.locator("#list details[open] summary")).to_be_focused()
    expect(page.locator("#list details[open]")).to_be_in_viewport(ratio=1)
    seconds = page.locator("#list td.number")
    assert seconds.all_inner_texts() == [f"{n}.00" for n in range(500, 300, -1)]
    page.get_by_role("button", name="Show 200 earlier").click()
    assert seconds.all_inner_texts() == [f"{n}.00" for n in range(700, 300, -1)]
    expect(page.locator("#case-500 summary")).to_be_focused()


def test_show_more_goes_on_at_the_first_new_row_and_survives_a_reload(show_built):
    page = show_built(many_cases(450), "view=cases")
    for number in (1, 2):
        page.click(f"#case-{number} summary")
    for first_new, name in ((200, "Show 200 more"), (400, "Show 50 more")):
        page.get_by_role("button", name=name).press("Enter")
        expect(page.locator(f"#case-{first_new} summary")).to_be_focused()
    page.reload()
    expect(page.locator("#list tbody tr")).to_have_count(450)
    expect(page.locator("#list details[open]")).to_have_count(2)
    expect(page.locator("#case-400")).to_be_in_viewport()
    expect(page.locator("#more")).to_be_hidden()


def test_back_and_forward_return_to_the_place(show_built):
    report = with_parameters([(a, b) for a in range(60) for b in range(40)])
    page = show_built(report, "view=where&rows=a&columns=b")
    cell = page.get_by_label("a=59, b=39:")
    cell.focus()
    place = cell.bounding_box()
    cell.press("Enter")
    page.locator("#list summary").click()
    expect(page.locator("#list details[open] .command")).to_be_visible()
    page.go_back()
    expect(cell).to_be_focused()
    assert cell.bounding_box() == place and page.evaluate("scrollY") > 0
    page.go_forward()
    expect(page.locator("#list details[open] summary")).to_be_focused()


def test_long_tables_say_what_they_leave_out(show_built, monkeypatch):
    monkeypatch.setattr(html, "_MOST_ROWS", 30)
    old, new = ([named(n, f"test_{n}", skip) for n in range(40)] for skip in ("too old", None))
    page = show_built(merged(A100=old, H100=new), "view=where")
    rows = page.locator("#tests tbody tr:visible")
    expect(rows).to_have_count(25)
    expect(page.locator("#tests")).to_contain_text("the first 30 of 40 rows")
    page.fill("#search", "test_29")
    expect(rows).to_have_count(1)
    page.fill("#search", "")
    page.get_by_role("button", name="Show all 30 tests").click()
    expect(rows).to_have_count(30)
    expect(page.get_by_role("link", name="test_25")).to_be_focused()


def test_findings_and_the_heat_map_say_what_they_leave_out(show_built):
    cases = [builders.case(n, "ran", "failed", failure=Failure("no", "test_it.py", n + 1)) for n in range(305)]
    for number, case in enumerate(cases):
        case.nodeid = f"test_{number}.py::test_it"
    page = show_built(builders.report(*cases), "")
    expect(page.locator(".card")).to_have_count(200)
    expect(page.locator("#findings")).to_contain_text("105 more of this kind")
    go_to(page, "where")
    page.select_option("#rows", "file")
    expect(page.locator("#heat caption")).to_contain_text("The first 300 rows")


def test_a_failed_case_has_its_traceback_and_output(show):
    page = show("def test_it():\n    print('`so` far')\n    assert len('ab') == 3, '`ab` is short'")
    card = page.locator(".card")
    expect(card.locator("summary")).to_have_text("1 case failed test_it.py:3")
    expect(card.locator(".message")).to_contain_text("`ab` is short")
    expect(card.locator("pre").last).to_contain_text(re.compile(r">\s+assert len\('ab'\) == 3"))
    card.get_by_role("link", name="Show 1 case").click()
    open_up(page)
    for words in ("`ab` is short", "assert 2 == 3", "`so` far"):
        expect(page.locator("#list pre").last).to_contain_text(words)


def test_the_waives_that_can_go_come_first_with_their_tests(show, project):
    tests = {"broken": "False", "fixed": "True", "half": "n", "xfixed": "True", "xbroken": "False"}
    source = "import pytest\npytestmark = pytest.mark.parametrize('n', [0, 1])\n"
    source += "".join(f"def test_{name}(n): assert {ok}\n" for name, ok in tests.items())
    lines = (f"test_it.py::test_{name} {'XFAIL' if name[0] == 'x' else 'SKIP'}\n" for name in (*tests, "gone"))
    project.write("waives.txt", "".join(lines))
    project.matrix('waives = "waives.txt"\nallow = [{ when = "n == 7" }]')
    tab = show(source, view="waives", command="matrix.toml --challenge")
    expect(tab.locator("#waives h2")).to_have_text("6 waives, of which 3 can go")
    rows = ["test_fixed.*Yes", "test_xfixed.*Yes", "Yes. No case is test_it.py::test_gone"]
    rows += ["test_half.*In part. 1 of 2", "test_broken.*No", "test_xbroken.*No"]
    expect(tab.locator("#waives tbody tr")).to_have_text([re.compile(row, re.DOTALL) for row in rows])
    assert "`" not in tab.locator("main").text_content()


@pytest.mark.parametrize(
    "challenges, selection, said",
    [
        ((None, None), "", "Unknown. A run with --challenge"),
        (("skipped",), "", "Unknown. Its cases did not run"),
        (("passed", None), "", "Perhaps"),
        (("passed",), "-k fp8", "Perhaps"),
        (("passed",), "", "Yes. 1 of 1 case passed on sm_90"),
    ],
)
def test_a_waive_is_not_said_to_be_needless_on_too_little(show_built, challenges, selection, said):
    cases = [named(n, "test_it", "hangs", waive=Waive("SKIP", "waives.txt", 1)) for n in range(len(challenges))]
    for case, challenge in zip(cases, challenges, strict=True):
        case.challenge = challenge
    page = show_built(builders.report(*cases, selection=selection), "view=waives")
    expect(page.locator("#waives tbody tr")).to_contain_text(said)


def test_an_interrupt_during_the_challenges_is_explained(show_built):
    cases = [named(0, "test_it"), *(named(n, "test_it", "no") for n in (1, 2, 3))]
    cases[1].challenge = "failed"
    page = show_built(builders.report(*cases, interrupted=True, mode=MODES["audit"]), "")
    expect(page.locator("h1")).to_have_text("✗ Interrupted")
    expect(page.locator(".banner")).to_contain_text("2 of 3 skipped cases had yet to be tried without the guard")


def test_backticks_become_code_and_never_markup(show_built):
    report = builders.report(named(0, "test_it", "no `<img src=x>` here"), notes=["Pass `--all`, or a lone `."])
    page = show_built(report, "")
    expect(page.locator("#findings li")).to_have_text("Pass --all, or a lone `.")
    go_to(page, "where")
    page.locator("#guards a").click()
    open_up(page)
    expect(page.locator("#cases code.quoted")).to_have_text(["<img src=x>"] * 2)
    assert page.locator("img").count() == 0


def test_a_report_of_the_first_release_opens(show_built):
    report = load(SAMPLES / "report-1.json")
    expect(show_built(report, "view=cases").locator("#list tbody tr")).to_have_count(len(report.cases))
