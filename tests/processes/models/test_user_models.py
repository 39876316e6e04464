"""What a factory may take, return and raise."""

import pytest
from project import suggested_command


@pytest.fixture(scope="module")
def run(shared_project):
    shared_project.write("package/__init__.py", "")
    shared_project.write("package/nets.py", "from zoo import small as net")
    shared_project.write("broken.py", "def net(:\n")
    names = ["declines", "raises", "on_another_device", "declares_work", "in_a_plain_object"]
    benchmarks = [
        *({"model": f"zoo.py:{name}"} for name in names),
        {"model": "zoo.py:takes_dtype", "dtypes": ["native", "bfloat16"]},
        {"model": "zoo.py:ignores_dtype", "dtypes": "bfloat16"},
        {"model": "py:package.nets:net"},
        {"model": "broken.py:net", "name": "broken"},
    ]
    return shared_project.run({"fusers": "eager", "benchmarks": benchmarks})


@pytest.mark.parametrize(
    ("cell", "status", "cause"),
    [
        ("declines/-/eager", "skipped", "needs a data set"),
        ("raises/-/eager", "error", "ValueError: no such layer (zoo.py:"),
        ("broken/-/eager", "error", "SyntaxError"),
        ("on_another_device/-/eager", "error", "set `devices"),
        ("ignores_dtype/-/eager/dtype=bfloat16", "error", "no weight or input is torch.bfloat16"),
    ],
)
def test_a_model_that_cannot_be_built_says_why(run, cell, status, cause):
    record = run[cell]
    assert (record["status"], record["phase"], record["time_s"]) == (status, "build", None)
    assert cause in record["reason"]
    assert record["skipped_by"] == ("model" if status == "skipped" else None)


def test_a_factory_gets_the_dtype_only_when_the_cell_names_one(run):
    assert run["takes_dtype/-/eager"]["accuracy"]["tolerance"] == 1e-7
    assert run["takes_dtype/-/eager/dtype=bfloat16"]["accuracy"]["tolerance"] == 1e-2


def test_a_module_inside_a_plain_object_is_put_in_the_cells_mode(run):
    assert run["in_a_plain_object/-/eager"]["status"] == "ok"


def test_declared_work_becomes_throughput(run):
    record = run["declares_work/-/eager"]
    assert record["bytes_per_s"] == pytest.approx(8000 / record["time_s"])
    assert record["flops_per_s"] == pytest.approx(1000 / record["time_s"])


def test_a_module_beside_the_manifest_is_importable(run):
    assert (run["net/-/eager"]["status"], run["net/-/eager"]["bytes_per_s"]) == ("ok", None)


def test_a_failure_prints_its_log_and_a_command_that_reruns_it(run, shared_project):
    assert run["raises/-/eager"]["log"] in run.stdout
    assert "Traceback" in run.log("raises/-/eager")
    command = suggested_command(run.stdout, "--cell raises/-/eager")
    again = shared_project.call(*command, "--out", "out")
    assert (again.code, [record["id"] for record in again.records]) == (1, ["raises/-/eager"])
