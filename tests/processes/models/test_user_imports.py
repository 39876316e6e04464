"""Files in packages, the record of what was imported, and workers under a long TMPDIR."""

import os
import py_compile

from project import Project
from warm_processes import WarmProcesses

from benchcell_child.contract.paths import bytes_digest

MODEL = """
import torch
from ..layers import scale

def net():
    return (lambda x: x * scale()), torch.randn(4)

def fuser(model, inputs):
    from pkg.layers import scale as by_absolute_name
    assert by_absolute_name is scale
    return model
"""


def test_a_model_and_a_fuser_may_use_relative_imports(project):
    project.write("pkg/__init__.py", "")
    project.write("pkg/layers.py", "def scale(): return 2")
    project.write("pkg/nets/model.py", MODEL)
    # A plain folder that is named like a library must not hide the library.
    project.write("wave/size.py", "SIZE = 4")
    project.write(
        "wave/model.py",
        "import torch\nfrom wave import open\nfrom .size import SIZE\n"
        "def other(): return torch.sin, torch.ones(SIZE)",
    )
    benchmarks = [
        {"model": "pkg/nets/model.py:net", "fusers": "pkg/nets/model.py:fuser"},
        {"model": "wave/model.py:other", "fusers": "eager"},
    ]
    run = project.run({"benchmarks": benchmarks})
    assert [record["status"] for record in run.records] == ["ok", "ok"]
    sources = run.records[0]["processes"][0]["sources"]
    assert sorted(map(os.path.basename, sources)) == ["__init__.py", "layers.py", "model.py"]


def test_each_side_of_a_comparison_gets_its_own_package_even_if_it_lacks_the_model(repo):
    repo.write("pkg/__init__.py", "")
    repo.commit("def scale(): raise KeyError('on the base side')", library="pkg/layers.py")
    repo.write("pkg/layers.py", "def scale(): return 2")
    repo.write("pkg/nets/model.py", MODEL)
    repo.write(
        "bench.json", {"fusers": "eager", "benchmarks": [{"model": "pkg/nets/model.py:net"}]}
    )
    (line,) = repo.benchcell("compare", "--base", "HEAD", "--budget", "1s").comparisons.values()
    assert line["verdict"] == "fixed"
    assert "on the base side" in line["base"]["reason"]


def test_a_file_is_recorded_as_it_was_read_and_a_stale_pyc_is_not_used(project):
    neighbour = project.write("neighbour.py", "VERSION = 1")
    py_compile.compile(neighbour)
    before = neighbour.stat()
    neighbour.write_text("VERSION = 2")
    os.utime(neighbour, ns=(before.st_atime_ns, before.st_mtime_ns))
    project.write(
        "edits.py",
        """
        import neighbour, torch
        from benchcell_child.user_code import loading

        def net():
            with open(neighbour.__file__, "a") as file:
                file.write(" # edited after the import")
            raise KeyError(f"{neighbour.VERSION} {loading.user_files()[neighbour.__file__]}")
        """,
    )
    run = project.run({"fusers": "eager", "benchmarks": [{"model": "edits.py:net"}]})
    assert f"2 {bytes_digest(b'VERSION = 2')}" in run.records[0]["reason"]


def test_a_data_loader_worker_runs_under_a_long_tmpdir(tmp_path_factory, monkeypatch):
    long_folder = tmp_path_factory.mktemp("temp") / ("t" * 100)
    long_folder.mkdir()
    processes = WarmProcesses(tmp_path_factory.mktemp("templates"))
    project = Project(tmp_path_factory.mktemp("project"), processes)
    monkeypatch.setattr("tempfile.tempdir", str(long_folder))
    try:
        benchmark = {"model": "evidence.py:loads_in_a_worker"}
        run = project.run({"fusers": "eager", "benchmarks": [benchmark]})
        assert list(long_folder.iterdir())
    finally:
        processes.close()
    assert run.records[0]["status"] == "ok"
    assert list(long_folder.iterdir()) == []
