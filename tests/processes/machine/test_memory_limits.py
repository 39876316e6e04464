"""Memory limits, and groups that do not fit together."""

import sys

import pytest
from project import ROOT

from benchcell.cells import Cell, Group, Member, Side, Stopping
from benchcell.machine import memory
from benchcell.measure.group import measure_group
from benchcell.processes.launcher import Launcher
from benchcell_child.contract.workload import Fuser, Workload


def test_only_the_cell_over_the_limit_is_oom(project, launch):
    benchmarks = [
        {"model": "zoo.py:holds", "shapes": {"mb": [10, 4000, 11]}},
        {"model": "faults.py:at_build", "shapes": {"fault": "hungry_grandchild"}},
    ]
    manifest = {"fusers": "eager", "memory_limit": "400MB", "benchmarks": benchmarks}
    result = project.run(manifest, "--launch", launch)
    assert [record["status"] for record in result.records] == ["ok", "oom", "ok", "oom"]
    assert "memory_limit (400 MB)" in result.records[1]["reason"]
    project.assert_nothing_left()


@pytest.fixture(scope="module")
def launcher():
    with Launcher("fork", print) as launcher:
        yield launcher


@pytest.fixture
def measure(launcher, monkeypatch):
    """Measures children of these sizes, on a machine with this much free."""

    def measure(free_mb, *sizes_mb):
        monkeypatch.setattr(memory, "available", lambda: free_mb * 10**6)
        model = f"{ROOT}/tests/models/zoo.py:holds"
        cells = [
            Cell(str(i), "", "", Workload(model, {"mb": mb}), Fuser(str(i), "eager"))
            for i, mb in enumerate(sizes_mb)
        ]
        group = Group(tuple(Member(cell, Side(sys.executable)) for cell in cells), Stopping(True))
        return [result.record for result in measure_group(group, launcher)]

    return measure


def summary(records):
    apart = [any(w.code == "not-interleaved" for w in record.warnings) for record in records]
    return [(r.status.value, len(r.processes), bool(r.speedup), a) for r, a in zip(records, apart)]


def test_a_group_too_large_together_runs_as_baseline_plus_one(measure):
    paired = ("ok", 1, True, False)
    assert summary(measure(300, 100, 100, 100)) == [("ok", 2, False, False), paired, paired]


def test_a_pair_too_large_together_runs_one_at_a_time_with_a_warning(measure):
    apart = ("ok", 1, True, True)
    assert summary(measure(200, 100, 100, 100))[1:] == [apart, apart]


def test_a_cell_too_large_alone_is_oom_and_the_rest_still_take_turns(measure):
    found = summary(measure(300, 20, 600, 20))
    assert found == [("ok", 1, False, False), ("oom", 0, False, False), ("ok", 1, True, False)]
