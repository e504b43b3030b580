"""Launches as the CUDA driver reports them, over a stand-in CUPTI."""

import pytest

SOURCE = """
    namespace ops {
    template <typename T, int N>
    __global__ void __launch_bounds__(128) softmax(T* x) {}
    }
    __global__ void softmax_long(float* x) {}
"""
SOFTMAX = "b'_ZN3ops7softmaxIfLi128EEEvPT_'"
WAYS = [f"launch{way}{thread}" for way in ("", "_cooperative", "_ex") for thread in ("", "_per_thread")]


@pytest.fixture(autouse=True)
def library(project, cupti):
    project.write("csrc/softmax.cu", SOURCE)


def suite(project, text):
    project.write("test_it.py", text)
    project.write(
        "test_it.py", f"import pytest\nfrom gpu import cupti\nSOFTMAX = {SOFTMAX}\n{project.read('test_it.py')}"
    )


def test_each_case_has_its_own_launches_and_those_of_its_fixtures(project):
    suite(
        project,
        """
        import threading
        @pytest.fixture(scope="module")
        def weights(): cupti.launch(b"fill")
        def test_first(weights): cupti.launch(SOFTMAX)
        def test_second(weights):
            (thread := threading.Thread(target=cupti.launch, args=[b"backward"])).start()
            thread.join()
        def test_host(): pass
        """,
    )
    result = project.run("audit test_it.py").expect(0, ran=3)
    assert [case["kernels"] for case in result.cases()] == [
        ["fill", "ops::softmax<float, 128>"],
        ["backward", "fill"],
        [],
    ]
    assert {kernel["name"]: kernel["cases"] for kernel in result.report["kernels"]} == {"softmax": 1, "softmax_long": 0}
    [finding] = result.findings("unlaunched_kernel")
    assert (finding["file"], finding["line"]) == ("csrc/softmax.cu", project.line_of("csrc/softmax.cu", "softmax_long"))
    assert "Cases launched 1 of the project's 2 kernels" in result.output
    assert [case["kernels"] for case in project.run().cases()] == [None] * 3


@pytest.mark.parametrize("way", WAYS)
def test_a_kernel_is_dropped_however_it_is_launched(project, way):
    suite(
        project,
        f"""
        def test_loose(): cupti.{way}(b"softmax_long")
        def test_honest(): assert cupti.{way}(SOFTMAX)
        """,
    )
    result = project.run("matrix.toml --challenge-kernels").expect(0, ran=2)
    [finding] = result.findings("unchecked_kernel")
    assert "softmax_long" in finding["message"] and "test_loose" in finding["message"]
    attempts = [(attempt.get("change"), attempt["outcome"]) for attempt in result.case("test_honest")["attempts"]]
    assert attempts == [(None, "passed"), ("without softmax", "failed"), ("unchanged, in the same process", "passed")]


def test_a_case_that_fails_in_a_process_of_its_own_has_noticed_nothing(project):
    suite(
        project,
        """
        import time
        ready = []
        def test_prepares(): ready.append(1)
        def test_needs_it():
            cupti.launch(SOFTMAX), cupti.launch(b"softmax_long")
            assert ready
        def test_loose(): time.sleep(0.05), cupti.launch(SOFTMAX)
        """,
    )
    result = project.run("matrix.toml --challenge-kernels").expect(0, ran=3)
    [finding] = result.findings("unchecked_kernel")
    assert "With softmax replaced" in finding["message"] and "1 of test_loose. 1 more could not" in finding["message"]
    assert "Trials say nothing of 1 case" in result.output


def test_a_rule_sees_names_with_and_without_their_arguments(project):
    suite(
        project,
        """
        @pytest.mark.parametrize("name", [SOFTMAX, b"fallback"], ids=["fast", "slow"])
        def test_it(name): cupti.launch(name)
        """,
    )
    project.matrix('launches = [{ when = "gpu.sm == 90", required = "softmax", forbidden = "fall*" }]')
    [finding] = project.run().expect(4, ran=1, wrong_path=1).findings("wrong_path")
    assert (
        "never launched softmax (it launched fallback) and launched fallback, which is forbidden" in finding["message"]
    )
    project.run(gpus="a100").expect(0, ran=2)


@pytest.mark.parametrize(
    "hidden, why",
    [
        ("import subprocess, sys; subprocess.run([sys.executable, '-c', ''])", "a child process"),
        ("import jax._src.profiler as p; assert p.start_trace() == 0", "a profiler"),
        ("import jax.experimental.mosaic.gpu.profiler as p; assert p.Cupti().measure() == 0", "a profiler"),
    ],
)
def test_nothing_is_concluded_from_launches_that_could_not_be_seen(project, hidden, why):
    project.write("jax/__init__.py", "")
    project.write(
        "jax/_src/profiler.py", "from gpu import cupti\ndef start_trace(): return cupti.cuptiSubscribe(0, 0, 0)"
    )
    project.write(
        "jax/experimental/mosaic/gpu/profiler.py",
        "from gpu import cupti\nclass Cupti:\n    def measure(self): return cupti.cuptiSubscribe(0, 0, 0)",
    )
    suite(project, f"def test_seen(): cupti.launch(SOFTMAX)\ndef test_hidden(): {hidden}")
    project.matrix('launches = [{ required = "softmax" }]')
    result = project.run().expect(0, ran=2)
    assert result.case("test_hidden")["kernels"] is None and why in " ".join(result.output.split())
    assert result.report["findings"] == []


def test_a_graph_counts_for_the_case_that_built_it(project):
    suite(
        project,
        """
        def test_captures(): cupti.launch(SOFTMAX), cupti.instantiate_graph(1), cupti.replay_graph(1)
        def test_replays(): cupti.instantiate_graph(2), cupti.replay_graph(2), cupti.replay_graph(1)
        def test_adds_nodes():
            cupti.add_kernel_node(SOFTMAX), cupti.add_node(b"fusion"), cupti.add_node(None)
            cupti.instantiate_graph(3), cupti.replay_graph(3)
        def test_adds_a_nameless_node(): cupti.add_kernel_node(b"")
        """,
    )
    result = project.run("matrix.toml --kernels").expect(0, ran=4)
    softmax = "ops::softmax<float, 128>"
    assert [case["kernels"] for case in result.cases()] == [[softmax], None, ["fusion", softmax], None]
    assert "cannot name it" in result.output


def test_a_profiler_that_finds_cupti_taken_gets_it_on_a_second_run(project):
    suite(
        project,
        """
        def test_profiles():
            if cupti.cuptiSubscribe(0, 0, 0):
                raise RuntimeError("CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED")
        def test_fails_anyway(): raise RuntimeError("no cupti here")
        """,
    )
    result = project.run("matrix.toml --kernels").expect(1, ran=2)
    assert result.outcomes() == {"test_profiles": "passed", "test_fails_anyway": "failed"}
    assert not result.report["findings"] and result.case("test_profiles")["unseen"] == "profiler"


def test_cupti_that_another_tool_holds(project):
    suite(project, "cupti.cuptiSubscribe(0, 1, 0)\ndef test_it(): pass")
    result = project.run("matrix.toml --kernels").expect(0, ran=1)
    assert (result.case("test_it")["kernels"], result.case("test_it")["unseen"]) == (None, "cupti_taken")


def test_cupti_is_found_among_the_tests_packages_or_else_missed(project):
    project.write("test_it.py", "import driver\ndef test_it(): driver.cuda.cuInit(0)")
    nowhere = {"CUDA_HOME": "/nowhere"}
    assert project.run("matrix.toml --kernels", env=nowhere).case("test_it")["unseen"] == "no_cupti"
    (folder := project.root / "nvidia/cu13/lib").mkdir(parents=True)
    (project.root / "libcupti.so.13").rename(folder / "libcupti.so.13")
    assert project.run("matrix.toml --kernels", env=nowhere).case("test_it")["kernels"] == []


def test_only_a_whole_run_or_a_merge_judges(project):
    suite(
        project,
        """
        import device
        @pytest.mark.parametrize("n", range(8))
        def test_it(n):
            cupti.launch(b"softmax_long" if n == 3 and device.capability() == (10, 0) else SOFTMAX)
        """,
    )
    for shard in (1, 2):
        part = project.run(f"matrix.toml --kernels --shard {shard}/2", report=f"h100-{shard}.json")
        assert part.report["findings"] == []
    assert project.run("report h100-1.json h100-2.json").findings("unlaunched_kernel")
    project.run("matrix.toml --kernels", gpus="b200", report="b200.json")
    fleet = project.run("report --fleet h100-1.json h100-2.json b200.json").expect(0, ran=16)
    assert fleet.report["findings"] == []
    assert {kernel["name"]: kernel["by_machine"] for kernel in fleet.report["kernels"]} == {
        "softmax": [8, 7],
        "softmax_long": [0, 1],
    }
    [finding] = project.run("matrix.toml --kernels -k 'not 3'", gpus="b200").findings("unlaunched_kernel")
    assert "-k 'not 3'" in finding["message"]
