"""Memory limits, and groups whose children do not fit in memory together."""

import pytest
from project import codes, variant

from benchcell.processes.machine import memory


def test_only_the_cell_over_the_limit_is_oom(project, launch):
    benchmarks = [
        {"model": "zoo.py:holds", "shapes": {"mb": [10, 300, 11]}},
        {"model": "faults.py:at_build", "shapes": {"fault": "hungry_grandchild"}},
    ]
    manifest = {"fusers": "eager", "memory_limit": "150MB", "benchmarks": benchmarks}
    result = project.standalone.run(manifest, "--launch", launch)
    assert [record["status"] for record in result.records] == ["ok", "oom", "ok", "oom"]
    assert "memory_limit" in result.records[1]["reason"]
    assert "150 MB" in result.records[1]["reason"]
    project.assert_nothing_left()


@pytest.fixture
def measure(project, monkeypatch):
    """Measures one group with children of these sizes, on a machine with this much free."""

    def measure(free_mb, sizes_mb):
        monkeypatch.setattr(memory, "available", lambda: free_mb * 10**6)
        fusers = [variant(f"f{i}", "own_fusers.py:holds", mb=mb) for i, mb in enumerate(sizes_mb)]
        benchmark = {"model": "zoo.py:chain", "fusers": fusers, "check": False}
        return project.run({"benchmarks": benchmark}).records

    return measure


def test_a_group_too_large_together_runs_as_the_baseline_plus_one_cell(measure):
    baseline, *others = measure(300, [100, 100, 100])
    assert (baseline["status"], len(baseline["processes"])) == ("ok", 2)
    for record in others:
        assert (record["status"], len(record["processes"]), codes(record)) == ("ok", 1, set())
        assert record["speedup"]


def test_a_pair_too_large_together_runs_one_at_a_time_with_a_warning(measure):
    for record in measure(200, [100, 100, 100])[1:]:
        assert (record["status"], codes(record)) == ("ok", {"not-interleaved"})
        assert record["speedup"]


def test_a_cell_too_large_alone_is_oom_and_the_rest_still_take_turns(measure):
    baseline, large, small = measure(200, [20, 300, 20])
    assert (baseline["status"], len(baseline["processes"]), large["status"]) == ("ok", 1, "oom")
    assert (small["status"], codes(small)) == ("ok", set())
    assert small["speedup"]
