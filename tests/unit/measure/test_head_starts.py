"""Several groups compile together, but each gets the row that it would get alone."""

import pytest
from fake_runner import Script, crash

from benchcell_child.contract.outcomes import Phase, Status

SIZES = range(1, 7)


def cell(size, fuser="inductor"):
    return f"a/n={size}/{fuser}"


def run(scripted, cores=2, fusers=("eager", "inductor"), model="pointwise", **settings):
    """The fake host fails if a child is timed while another is not frozen."""
    benchmarks = [{"name": "a", "model": model, "shapes": {"n": list(SIZES)}}]
    scripted.write("bench.json", {"fusers": list(fusers), "benchmarks": benchmarks, **settings})
    scripted.cores = cores
    return scripted.call("run", "bench.json")


def sizes_beside(scripted, size):
    """Returns the other sizes that had a child when any of this one's children started."""
    seen = (x for f in ("eager", "inductor") for x in scripted.host.alive_at_start[cell(size, f)])
    return {int(other[4]) for others in seen for other in others} - {size}


def test_each_cell_keeps_its_own_time_and_is_built_no_more_often(scripted):
    scripted.behaviour = {cell(size): size for size in SIZES}
    result = run(scripted)
    assert [1000 * result[cell(size)]["time_s"] for size in SIZES] == pytest.approx(list(SIZES))
    assert set(scripted.host.preparations.values()) == {5}
    assert (sizes_beside(scripted, 1), sizes_beside(scripted, 5)) == ({2, 3, 4}, {6})


@pytest.mark.parametrize(
    "how",
    [
        {"cores": 1},
        {"threads": 2},
        {"fusers": ["eager"]},
        {
            "fusers": [
                "eager",
                "inductor",
                {"name": "b", "use": "inductor", "options": {"freezing": True}},
            ]
        },
        {"fusers": ["eager", {"name": "b", "use": "inductor", "compile_mode": "max-autotune"}]},
    ],
    ids=str,
)
def test_groups_that_gain_nothing_or_time_kernels_are_built_one_by_one(scripted, how):
    assert run(scripted, **how).code == 0
    assert [sizes_beside(scripted, size) for size in SIZES] == [set()] * len(SIZES)


@pytest.mark.parametrize(
    "how",
    [
        {"model": "nets.py:a"},
        {"model": "py:nets:a"},
        {"fusers": ["eager", {"name": "mine", "use": "inductor", "function": "nets.py:b"}]},
        {"preload": ["nets"]},
    ],
    ids=str,
)
def test_the_users_code_never_runs_before_an_earlier_group_is_done(scripted, how):
    assert run(scripted, **how).code == 0
    assert [sizes_beside(scripted, size) for size in SIZES] == [set()] * len(SIZES)


def test_a_group_that_needs_much_memory_starts_again_alone(scripted):
    scripted.behaviour = {cell(3): Script(memory_bytes=8 * 10**9)}
    assert {record["status"] for record in run(scripted).records} == {"ok"}
    assert [scripted.host.preparations[cell(size)] for size in SIZES] == [5, 5, 6, 6, 5, 5]
    assert sizes_beside(scripted, 5) == set()


@pytest.mark.parametrize("phase", [Phase.BUILD, Phase.COMPILE])
@pytest.mark.parametrize("status", [Status.SKIPPED, Status.TIMEOUT, Status.ERROR])
def test_a_cell_that_fails_is_not_tried_again_and_leaves_the_others(scripted, status, phase):
    scripted.behaviour = {cell(2): Script(fault=crash(phase, status))}
    result = run(scripted)
    assert {one["id"]: one["status"] for one in result.records if one["status"] != "ok"} == {
        cell(2): status
    }
    assert scripted.host.preparations[cell(2)] == 1 and sizes_beside(scripted, 5) == {6}


def test_a_child_that_is_killed_while_it_waits_is_replaced(scripted):
    def kill_those_of_the_next_group(child, turn):
        for runner in scripted.host.alive:
            runner.is_alive &= runner._member.cell.id != cell(2)
        return 0.001

    scripted.behaviour = {cell(1): Script(call_s=kill_those_of_the_next_group)}
    assert {record["status"] for record in run(scripted).records} == {"ok"}
    assert [scripted.host.preparations[cell(size)] for size in (1, 2, 3)] == [5, 6, 5]
