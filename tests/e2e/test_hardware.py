"""The GPU query and profiles, through pynvml."""

import json


def test_the_gpu_query(project):
    project.write("test_it.py", "def test_ok(): assert True")

    def machine(**options):
        return project.run(**options).expect(0, ran=1).report["machines"][0]

    assert machine(gpus=None)["architecture"] == "cpu"
    assert machine(gpus="spark")["gpus"][0]["memory_gb"] is None
    assert machine(env={"CUDA_VISIBLE_DEVICES": ""})["architecture"] == "cpu"
    narrowed = machine(gpus="t4 h100 h100", env={"CUDA_VISIBLE_DEVICES": "2,1,-1,0", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"})
    assert narrowed["architecture"] == "sm_90" and [g["index"] for g in narrowed["gpus"]] == [2, 1]
    project.run(env={"FAKE_INIT_RC": "18"}).refused(exit=3)
    project.run("matrix.toml --require sm_90", gpus=None).refused("sm_90", exit=3)
    project.run("matrix.toml --require 2xH100", gpus="h100 h100").expect(0, ran=1)


def test_a_mig_instance_is_the_one_device_and_is_named_by_uuid(project):
    project.write(
        "test_it.py",
        "import os\ndef test_it(): assert os.environ['CUDA_VISIBLE_DEVICES'][:12] == 'MIG-ab000001'",
    )
    project.matrix("gpus = 1")
    result = project.run(gpus="h100 h100", env={"FAKE_MIG": "2", "CUDA_VISIBLE_DEVICES": "MIG-ab000001"})
    [gpu] = result.expect(0, ran=1).report["machines"][0]["gpus"]
    assert (gpu["index"], gpu["memory_gb"]) == (0, 10.7)


def test_a_saved_profile_stands_for_its_machine(project):
    assert project.run("gpus", gpus="b200 b200", report="two_cards_é.json").exit == 0
    saved = json.loads(project.read("two_cards_é.json"))
    (project.root / "wide.json").write_bytes(json.dumps(saved).encode("utf-16"))
    project.write("test_it.py", "def test_it(): pass")
    project.matrix("skip = [{ when = \"gpu.count == 2 and cuda >= '12.10' and gpu.memory_gb > 190\" }]")
    assert project.run("plan matrix.toml --as wide.json", gpus=None).cases()[0]["expected"] == "skip"
    project.run("gpus --require wide.json", gpus="b200").refused("wide.json", exit=3)
    project.run("gpus --require H200").refused("H200", "H100", exit=3)
    project.run("plan matrix.toml --as blackwell").refused("blackwell", "sm_100")
