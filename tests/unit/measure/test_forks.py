"""When replicates are forks and when they are fresh children, on scripted children."""

from dataclasses import replace

import pytest
from fake_runner import Script, crash, group_of

from benchcell.measure.group import measure_group
from benchcell_child.contract.messages import Finished, ModelFacts, Quantity
from benchcell_child.contract.outcomes import Phase, Status

MB = 10**6


def forked(record):
    return [process.forked for process in record.processes]


def test_a_cell_is_prepared_with_a_cold_and_a_warm_cache_and_then_forked(measure, host):
    records = measure({"eager": Script(), "jit": Script(prepare_s=30)})
    assert forked(records["eager"]) == forked(records["jit"]) == [False] * 2 + [True] * 3
    assert host.preparations == {"eager": 2, "jit": 2}


def test_compile_times_and_memory_come_from_the_fresh_children(measure):
    def report(child):
        readings = {Quantity.COMPILE_TIME: [9, 1, 5, 5, 5][child]}
        return Finished({**readings, Quantity.PEAK_MEMORY: (child + 1) * MB})

    record = measure({"jit": Script(report=report)})["jit"]
    assert (record.compile_s, record.warm_compile_s, record.peak_memory_bytes) == (9, 1, MB)


def test_launch_spawn_keeps_fresh_children(measure, host):
    host.launch = "spawn"
    assert forked(measure({"eager": Script(), "jit": Script()})["jit"]) == [False] * 5


def test_a_cell_on_an_accelerator_is_never_forked(host):
    (member,) = group_of("eager").members
    cell = replace(member.cell, workload=replace(member.cell.workload, device="cuda"))
    (result,) = measure_group(replace(group_of(), members=(replace(member, cell=cell),)), host)
    assert forked(result.record) == [False] * 5


def test_only_the_cell_that_is_unsafe_to_fork_gets_fresh_children(measure):
    records = measure({"eager": Script(), "jit": Script(fork_problem="it has threads")})
    assert (any(forked(records["eager"])), forked(records["jit"])) == (True, [False] * 5)


def test_a_cell_that_is_unsafe_to_fork_and_slow_to_prepare_gets_three_children(measure):
    eager, jit = measure({"eager": Script(), "jit": Script(fork_problem="x", prepare_s=6)}).values()
    assert (len(eager.processes), len(jit.processes), jit.warnings) == (3, 3, ())
    assert jit.speedup_interval == pytest.approx((1, 1))


def test_a_model_whose_weights_differ_between_processes_is_not_forked(measure):
    record = measure({"eager": Script(facts=ModelFacts(digest=7))})["eager"]
    assert not any(forked(record))


@pytest.mark.parametrize("phase", [Phase.START, Phase.WARMUP, Phase.MEASURE])
@pytest.mark.parametrize("status", [Status.CRASHED, Status.TIMEOUT, Status.ERROR])
def test_a_fork_that_fails_is_replaced_by_fresh_children(measure, phase, status):
    record = measure({"eager": Script(), "jit": Script(fault_in_forks=crash(phase, status))})["jit"]
    assert (record.status, record.speedup, forked(record)) == ("ok", 1, [False] * 5)


def test_a_waiting_parent_does_not_count_against_the_memory_limit(host):
    host.script = lambda member: Script(memory_bytes=100 * MB)
    (member,) = group_of("eager").members
    member = replace(member, cell=replace(member.cell, memory_limit_bytes=110 * MB))
    (result,) = measure_group(replace(group_of(), members=(member,)), host)
    assert (result.record.status, forked(result.record)[-1]) == ("ok", True)


@pytest.mark.parametrize("free_mb", [250, 300, 350, 400, 450])
def test_parents_give_way_so_that_the_group_can_still_take_turns(measure, host, free_mb):
    host.free_bytes = free_mb * MB
    record = measure(dict.fromkeys(["eager", "jit"], Script(memory_bytes=100 * MB)))["jit"]
    assert (record.status, record.warnings, len(record.processes)) == ("ok", (), 5)


def test_forks_are_dropped_if_the_preparation_decides_the_time(measure):
    # Fresh children are alternately 10% slower and faster. Forks would all say that it is faster.
    lucky = Script(preparation_factor=lambda child: 1.1 ** (-1) ** child)
    records = measure({"eager": Script(), "lucky": lucky, "plain": Script()}, budget_s=0)
    low, high = records["lucky"].speedup_interval
    assert (forked(records["lucky"]), low < 1 < high) == ([False] * 5, True)
    assert any(forked(records["plain"]))
