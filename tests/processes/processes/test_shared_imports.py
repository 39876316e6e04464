"""Later children get a cell's libraries from a template, unless that changes what they run."""

import pytest

LIBRARY = """
import os, time, torch

time.sleep(0.25)
with open("imports.txt", "a") as file:
    file.write("imported\\n")
BALLAST = [bytes(1000) + bytes([n % 256]) for n in range(40_000)]
SIZE = int(os.environ.get("HEAVY_SIZE", "4"))
activation = torch.nn.functional.relu
{more}
"""
LAYERS = """
import time
from heavy import SIZE, activation

time.sleep(0.25)
"""
MODEL = """
import os, sys, torch
{before}
import heavy
{between}
from heavy import layers

def net():
    x = torch.randn(layers.SIZE)
    with open("built.txt", "a") as file:
        print(layers.activation.__name__, x.tolist(), x.dtype, file=file)
    return layers.activation, x
"""


def run(project, before="", between="", more="", **settings):
    """Returns the record, how often the library was imported, and what each build gave."""
    project.write("site-packages/heavy/__init__.py", LIBRARY.format(more=more))
    project.write("site-packages/heavy/layers.py", LAYERS)
    project.write("net.py", MODEL.format(before=before, between=between))
    manifest = {"fusers": "eager", "pythonpath": "site-packages", "budget": "0s"}
    manifest["benchmarks"] = {"model": "net.py:net"}
    (record,) = project.run({**manifest, **settings}, quick=False).records
    assert (record["status"], len(record["processes"])) == ("ok", 5)
    imports, builds = (project.path / name for name in ("imports.txt", "built.txt"))
    return record, len(imports.read_text().split()), builds.read_text().splitlines()


def test_a_library_is_imported_by_the_first_child_and_by_one_template(project):
    record, imports, builds = run(project)
    assert imports == 2
    assert len(builds) >= 6 and len(set(builds)) == 1  # each process ran the factory
    assert 38e6 < record["peak_memory_bytes"] < 55e6  # the median process still counts the library


@pytest.mark.parametrize(
    "code",
    [
        {"before": "os.environ['HEAVY_SIZE'] = '7'"},
        {"before": "torch.nn.functional.relu = torch.tanh"},
        {"before": "torch.set_default_dtype(torch.float64)", "more": "TABLE = [torch.ones(1)]"},
        {
            "before": "torch.set_default_dtype(torch.float32)",
            "more": "torch.set_default_dtype(torch.float64)",
        },
        {"before": "sys.modules['settings'] = sys", "more": "import settings"},
        {"more": "import threading; threading.Timer(600, print).start()"},
        {"more": "kept = open(__file__)"},
    ],
    ids=["variable", "patch", "dtype", "setting", "order", "thread", "file"],
)
def test_each_child_imports_a_library_itself_if_that_matters(project, code):
    _, imports, builds = run(project, **code)
    assert imports >= 6
    # At most the child on trial builds something else, and it is neither timed nor the reference.
    assert len(builds) - builds.count(builds[0]) <= 1 and builds.count(builds[0]) >= 6


@pytest.mark.parametrize(
    ("between", "seen"),
    [("heavy.activation = torch.tanh", "tanh ["), ("heavy.SIZE = 0", "relu []")],
)
def test_only_the_imports_before_the_users_first_statement_are_shared(project, between, seen):
    _, imports, builds = run(project, between=between)
    assert imports == 2 and all(build.startswith(seen) for build in builds)


def test_a_library_reads_the_cells_thread_count(project):
    _, imports, builds = run(project, more="SIZE = int(os.environ['OMP_NUM_THREADS'])", threads=2)
    assert (imports, len(set(builds)), builds[0].count(",")) == (2, 1, 1)
