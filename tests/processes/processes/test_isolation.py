"""Nothing that one cell does to its process can affect another cell, or the driver."""

import pytest
from project import variant


def test_a_model_that_changes_global_state_reaches_no_other_cell(project, launch):
    order = ["wants_defaults", "pollutes", "wants_defaults"]
    benchmarks = [{"model": f"zoo.py:{m}", "name": f"{m}{i}"} for i, m in enumerate(order)]
    result = project.run({"fusers": "eager", "benchmarks": benchmarks}, "--launch", launch)
    assert [(r["status"], r["launch"]) for r in result.records] == [("ok", launch)] * 3


def test_more_shapes_than_dynamos_recompile_limit_get_a_process_and_a_graph_each(project):
    shapes = {"n": {"from": 1, "to": 9, "step": 1}}
    benchmark = {"model": "zoo.py:chain", "shapes": shapes, "check": False}
    records = project.run({"fusers": "aot_eager", "benchmarks": benchmark}).records
    assert len({record["processes"][0]["pid"] for record in records}) == 9
    counts = [(r["status"], r["evidence"]["graphs"], r["evidence"]["recompiles"]) for r in records]
    assert counts == [("ok", 1, 0)] * 9


def test_a_variants_env_holds_at_import_and_reaches_no_other_cell(project):
    own = variant("own", "own_fusers.py:wants_env", value="1")
    own["env"] = {"TORCHINDUCTOR_FREEZING": 1, "PYTORCH_JIT": 0}
    plain = [variant(name, "own_fusers.py:wants_env", value=None) for name in ("before", "after")]
    result = project.run({"fusers": [plain[0], own, plain[1]], "benchmarks": {"model": "mlp"}})
    assert [(r["status"], r["reason"]) for r in result.records] == [("ok", None)] * 3


@pytest.mark.parametrize(
    "command", [["list"], ["run", "pointwise", "--fusers", "eager", "--quick"]]
)
def test_the_driver_never_imports_torch(project, command):
    result = project.standalone.call(*command, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert result.code == 0
    assert "benchcell" in imported
    assert not {"torch", "scipy"} & imported


def test_a_template_with_a_thread_is_not_forked(project):
    project.write("busy.py", "import threading, time\nthreading.Timer(3600, print).start()\n")
    manifest = {"pythonpath": ".", "preload": "busy", "fusers": "eager", "check": False}
    result = project.run({**manifest, "benchmarks": {"model": "mlp"}})
    assert (result.records[0]["status"], result.records[0]["launch"]) == ("ok", "spawn")
    assert "2 threads" in result.stderr


def test_each_cell_has_its_own_compile_cache_whatever_the_caller_has_set(project):
    project.write(
        "cache.py",
        """
        import os, pathlib, torch

        def net(n):
            for name in ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"):
                folder = pathlib.Path(os.environ[name])
                folder.mkdir(parents=True, exist_ok=True)
                assert not list(folder.iterdir()), "the cache is not empty"
                (folder / "kernel").touch()
            return torch.sin, torch.ones(n)
        """,
    )
    kept = project.write("callers-cache/precious", "kept")
    env = {"TORCHINDUCTOR_CACHE_DIR": str(kept.parent), "TRITON_CACHE_DIR": str(kept.parent)}
    benchmark = {"model": "cache.py:net", "shapes": {"n": [1, 2]}, "check": False}
    result = project.standalone.run({"fusers": "eager", "benchmarks": benchmark}, env=env)
    assert [(r["status"], r["reason"]) for r in result.records] == [("ok", None)] * 2
    assert list(kept.parent.iterdir()) == [kept]
    project.assert_nothing_left()
