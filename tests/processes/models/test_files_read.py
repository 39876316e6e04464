"""Which files real children report as read, and what `compare` and `--resume` make of them."""

import os

import pytest
from repository import MANIFEST

READERS = """
import bz2, ctypes, importlib.util, inspect, linecache, mmap, os, pathlib, pickle, pkgutil, runpy
import tarfile, numpy, torch

def net():
    global held
    open("open.txt").close()
    open(file=b"keyword.txt", mode="rb").close()
    open("updatable.txt", "r+").close()
    pathlib.Path("path.txt").read_text()
    os.close(os.open("descriptor.txt", os.O_RDONLY))
    runpy.run_path("script.py")
    pkgutil.get_data("package", "resource.txt")
    bz2.open("packed.bz2").close()
    tarfile.open("archive.tar", "r:").close()
    numpy.load("array.npy")
    numpy.loadtxt("table.txt")
    numpy.fromfile("raw.bin", "u1")
    torch.load("weights.pt", mmap=True)
    torch.jit.load("scripted.pt")
    held = torch.from_file("mapped.bin", size=1, dtype=torch.uint8)
    ctypes.CDLL(None).open(b"native.bin", os.O_RDONLY)
    if importlib.util.find_spec("safetensors"):
        from safetensors import safe_open
        with safe_open("weights.safetensors", framework="numpy") as file:
            assert isinstance(file, safe_open)
    else:
        open("weights.safetensors").close()
    try:
        open("absent.json")
    except FileNotFoundError:
        pass

    # None of these counts.
    linecache.getlines("inspected.py")
    open(inspect.getfile(numpy)).close()
    open("/proc/self/status").close()
    with open("log.txt", "a") as log:
        log.write("built")
    counter = pathlib.Path("counter.txt")
    counter.write_text(counter.read_text() + "1")
    torch.save(torch.tensor(os.getpid()), "cache.pt")
    torch.load("cache.pt")

    class Holder:
        opener = open
    Holder().opener("open.txt").close()
    assert pickle.loads(pickle.dumps(open)) is open and os.open in os.supports_dir_fd
    return torch.sin, torch.ones(1)
"""
PLAIN_FILES = [
    "open.txt",
    "keyword.txt",
    "updatable.txt",
    "path.txt",
    "descriptor.txt",
    "script.py",
    "package/__init__.py",
    "package/resource.txt",
    "packed.bz2",
    "table.txt",
    "raw.bin",
    "mapped.bin",
    "native.bin",
]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_every_kind_of_reader_is_seen_and_what_the_model_writes_is_not(project):
    import numpy
    import torch

    for name in (*PLAIN_FILES, "inspected.py", "counter.txt"):
        project.write(name, "1")
    (project.path / "archive.tar").write_bytes(bytes(1024))
    (project.path / "weights.safetensors").write_bytes((2).to_bytes(8, "little") + b"{}")
    numpy.save(project.path / "array.npy", numpy.ones(1))
    torch.save(torch.ones(1), project.path / "weights.pt")
    torch.jit.trace(torch.nn.ReLU(), torch.ones(1)).save(str(project.path / "scripted.pt"))
    project.write("readers.py", READERS)
    run = project.run({"fusers": "eager", "benchmarks": {"model": "readers.py:net"}})
    (record,) = run.records
    assert record["status"] == "ok", record["reason"]
    read = {os.path.relpath(path, project.path) for path in record["processes"][0]["sources"]}
    others = "archive.tar array.npy weights.pt scripted.pt weights.safetensors absent.json"
    assert read == {*PLAIN_FILES, *others.split(), "readers.py"}

    def resume():
        return project.call("run", "--resume", "--out", run.out).stderr

    assert "keeping 1 cell" in resume()
    project.write("table.txt", "2")
    assert "running 1 cell because the model's source or data changed" in resume()


def test_a_compiled_model_that_opens_a_file_breaks_its_graph_only_there(project):
    project.write("config.txt", "2")
    project.write(
        "opens.py",
        """
        import torch

        def forward(x):
            x = x.sin()
            file = open("config.txt")
            return x.cos()

        def net():
            return forward, torch.ones(2)
        """,
    )
    run = project.run({"fusers": "dynamo:eager", "benchmarks": {"model": "opens.py:net"}})
    record = run["net/-/dynamo:eager"]
    (reason,) = record["evidence"]["graph_break_reasons"]
    assert (record["status"], record["evidence"]["graphs"]) == ("ok", 2)
    assert reason.startswith("opens.py:6:")


MODEL = """
import os, subprocess, torch

def net():
    assert subprocess.check_output(["printenv", "PWD"], text=True).strip() == os.getcwd()
    if open(os.path.join({folder}, "config.txt")).read() == "head":
        {on_the_head}
    return torch.sin, torch.ones(1)
"""


def compare(repo, folder, on_the_head, *flags):
    repo.write("nets.py", MODEL.format(folder=folder, on_the_head=on_the_head))
    repo.write("bench.json", {**MANIFEST, "benchmarks": {"model": "nets.py:net"}})
    repo.commit(**{"config.txt": "base"})
    repo.commit(**{"config.txt": "head"})
    return repo.benchcell("compare", "--base", "HEAD~1", "--budget", "0", *flags)


def test_pwd_names_each_sides_own_tree(repo, launch):
    result = compare(repo, "os.environ['PWD']", "raise KeyError", "--launch", launch)
    assert result.comparisons["net/-/eager"]["verdict"] == "broken"


@pytest.mark.parametrize("flags", [[], pytest.param(["--head", "HEAD"], marks=pytest.mark.slow)])
def test_a_side_that_reads_the_working_trees_file_gets_no_verdict(repo, flags):
    result = compare(repo, repr(str(repo.path)), "pass", *flags)
    assert (result.code, result.comparisons) == (2, {})
    assert f"the base read {repo.path}/config.txt" in result.stderr
