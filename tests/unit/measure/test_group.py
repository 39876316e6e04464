"""Replicates, budgets, memory and faults, exactly: the real measuring code on scripted children."""

import math
import statistics
from dataclasses import replace

import pytest
from fake_runner import Script, crash, group_of

from benchcell.errors import MachineError
from benchcell.measure.group import measure_group
from benchcell.processes.faults import KeeperLost
from benchcell_child.contract.checks import CheckResult
from benchcell_child.contract.messages import Finished, ModelFacts, Quantity
from benchcell_child.contract.outcomes import Phase, Status

MB = 10**6


def codes(record):
    return {warning.code for warning in record.warnings}


def noisy(spread, **more):
    """Its children are alternately slower and faster than 1 ms, by this log ratio."""
    return Script(lambda child, turn: 0.001 * math.exp(spread * (-1) ** child), **more)


def test_the_speedup_is_the_baselines_time_over_the_cells(measure):
    records = measure({"eager": Script(0.003), "jit": Script(0.002)})
    assert (records["eager"].time_s, records["jit"].time_s) == (0.003, 0.002)
    assert (records["jit"].baseline, records["eager"].speedup) == ("eager", None)
    assert records["jit"].speedup_interval == pytest.approx((1.5 / 1.0199, 1.5 * 1.0199))


@pytest.mark.parametrize(("quick", "children"), [(False, 5), (True, 1)])
def test_a_steady_cell_gets_five_replicates_or_one_if_quick(measure, quick, children):
    record = measure({"eager": Script(), "jit": Script()}, quick=quick)["jit"]
    assert len(record.processes) == children
    assert (record.speedup_interval is None, codes(record)) == (quick, set())


def test_only_the_noisy_cell_gets_more_replicates_and_only_until_it_is_precise(measure):
    records = measure({"eager": Script(), "steady": Script(), "noisy": noisy(0.03)})
    # With n children, the half-width is t(97.5%, n - 1) * 0.03 / sqrt(n - 1), or a little less
    # for an odd n: 2.03% for 15, and 1.95% for 16.
    assert [len(record.processes) for record in records.values()] == [16, 5, 16]
    assert codes(records["noisy"]) == set()


@pytest.mark.parametrize(("budget_s", "children"), [(0, 5), (1.9, 5), (2.1, 6), (10.5, 10)])
def test_the_budget_pays_for_whole_replicates_and_then_the_cell_is_imprecise(
    measure, host, budget_s, children
):
    # Each child takes about 1 s: 0.988 s to prepare, and 12 turns of about 1 ms.
    host.launch = "spawn"
    scripts = {"eager": Script(prepare_s=0.988), "noisy": noisy(0.3, prepare_s=0.988)}
    record = measure(scripts, budget_s=budget_s)["noisy"]
    assert (len(record.processes), codes(record)) == (children, {"imprecise"})


def test_cells_that_need_the_same_replicate_share_its_cost(measure, host):
    host.launch = "spawn"
    scripts = {name: noisy(0.3, prepare_s=0.988) for name in "ab"}
    records = measure({"eager": Script(prepare_s=0.988), **scripts}, budget_s=6.1)
    assert [len(records[name].processes) for name in "ab"] == [9, 9]  # 1.5 s each, four times


def test_times_agree_with_speedups_although_the_machine_slows_down(measure, host):
    def slowing(seconds, spread=0.0, **more):
        def call_s(child, turn):
            return seconds * (1 + child) * math.exp(spread * (-1) ** child)

        return Script(call_s, **more)

    eager, steady, noisy, fallback = measure(
        {
            "eager": slowing(0.002),
            "steady": slowing(0.001),
            "noisy": slowing(0.001, spread=0.03),
            "te": slowing(0.002, report=Finished(fallback="no fusion")),
        }
    ).values()
    assert len(noisy.processes) > len(steady.processes) > len(fallback.processes)
    assert eager.time_s / steady.time_s == pytest.approx(steady.speedup) == 2
    assert eager.time_s / noisy.time_s == pytest.approx(noisy.speedup)
    assert fallback.time_s == pytest.approx(eager.time_s)


@pytest.mark.parametrize("quick", [False, True])
def test_a_mean_well_above_the_median_is_recorded_and_is_a_warning(measure, quick):
    scripts = {"eager": Script(mean_over_median=1.1), "jit": Script(mean_over_median=2)}
    eager, jit = measure(scripts, quick=quick).values()
    assert (eager.mean_s, jit.mean_s) == pytest.approx((0.0011, 0.002))
    assert (codes(eager), codes(jit), jit.speedup) == (set(), {"uneven"}, 1)


def test_the_mean_is_right_when_the_median_could_fall_on_either_side(measure):
    def half_slow(slow_children):
        # Every second call takes 3 ms, and chance decides whether most timed calls are such.
        return Script(
            lambda child, turn: 0.003 if (turn % 3 > 0) == (child in slow_children) else 0.001
        )

    scripts = {"eager": half_slow({0, 1}), "jit": half_slow({1, 2, 3})}
    for record in measure(scripts, budget_s=0).values():
        means = [statistics.fmean(process.samples_s) for process in record.processes]
        assert record.mean_s == pytest.approx(statistics.fmean(means))


def test_drift_that_both_children_feel_cancels(measure, host):
    def drifting(seconds):
        return Script(lambda child, turn: seconds * (1 + child) * (1 + turn % 2 / 20))

    record = measure({"eager": drifting(0.002), "twin": drifting(0.001)})["twin"]
    assert record.speedup_interval == pytest.approx((2, 2))


def test_a_precision_that_drift_does_not_allow_between_different_code_is_explained(measure):
    scripts = {"eager": Script(), "twin": Script(), "jit": Script()}
    assert not any(record.warnings for record in measure(scripts).values())
    _, twin, jit = measure(scripts, precision=0.01).values()
    assert not twin.warnings and "drift allows only 2%" in jit.warnings[0].message


def test_each_metric_is_sampled_as_the_table_says(measure, host):
    host.launch = "spawn"

    def report(child):
        readings = {Quantity.COMPILE_TIME: [9, 1, 2, 3, 4][child], Quantity.BYTES: 8000}
        return Finished({**readings, Quantity.PEAK_MEMORY: (child + 1) * MB})

    record = measure({"jit": Script(0.002, report=report)})["jit"]
    assert (record.compile_s, record.warm_compile_s, record.peak_memory_bytes) == (9, 2.5, 3 * MB)
    assert (record.bytes_per_s, record.flops_per_s) == (4e6, None)


@pytest.mark.parametrize("phase", [phase for phase in Phase if phase is not Phase.CHECK])
def test_a_fault_ends_only_its_own_cell(measure, phase):
    records = measure({"eager": Script(), "bad": Script(fault=crash(phase)), "jit": Script()})
    bad = records["bad"]
    assert (bad.status, bad.phase, bad.time_s, bad.speedup) == ("crashed", phase, None, None)
    assert (records["jit"].speedup, len(records["jit"].processes)) == (1, 5)


def test_a_baseline_that_fails_late_takes_the_speedups_with_it(measure):
    records = measure(
        {"eager": Script(fault=crash(Phase.MEASURE), faulty_child=3), "jit": Script()}
    )
    assert (records["eager"].status, records["eager"].time_s) == ("crashed", None)
    assert (records["jit"].status, records["jit"].speedup) == ("ok", None)


@pytest.mark.parametrize(
    "script", [Script(report=Finished(fallback="no fusion")), Script(compiles_in_turns=True)]
)
def test_a_fallback_has_a_time_from_one_process_and_no_speedup(measure, script):
    record = measure({"eager": Script(), "te": script})["te"]
    assert (record.status, record.time_s, record.speedup) == ("fallback", 0.001, None)
    assert len(record.processes) == 1


def test_a_wrong_cell_has_no_number_and_gets_no_more_replicates(measure):
    record = measure({"eager": Script(), "jit": Script(check=CheckResult(problem="differs"))})[
        "jit"
    ]
    assert (record.status, record.reason, record.time_s) == ("wrong", "differs", None)
    assert len(record.processes) == 1


def test_a_clock_that_reads_zero_is_an_error(measure):
    assert measure({"eager": Script(0.0)})["eager"].status == "error"


@pytest.mark.parametrize(
    ("script", "code"),
    [
        (Script(report=Finished(mutated_inputs=("input[0]",))), "mutates-inputs"),
        (Script(facts=ModelFacts(has_denormals=True)), "denormals"),
        (Script(report=Finished(not_eager="it compiles itself")), "not-eager"),
        (Script(report=Finished(threads=2)), "oversubscribed"),
        (Script(lambda child, turn: 0.001 * 1.05**turn), "unstable"),
        (Script(lambda child, turn: 0.001 * (1 + 2 * (turn % 2))), "unstable"),
    ],
)
def test_a_number_that_needs_care_comes_with_its_warning(measure, script, code):
    record = measure({"eager": script})["eager"]
    assert (record.status, codes(record)) == ("ok", {code})


def test_only_a_compiler_can_remove_the_work_of_a_call_without_output(measure):
    records = measure(dict.fromkeys(["eager", "jit"], Script(facts=ModelFacts(has_output=False))))
    assert (codes(records["eager"]), codes(records["jit"])) == (set(), {"no-output"})


def test_cpus_that_another_run_holds_are_a_warning(measure, host):
    host.cpus_are_shared = True
    assert codes(measure({"eager": Script()})["eager"]) == {"oversubscribed"}


@pytest.mark.parametrize(
    ("free_mb", "children", "warnings"),
    [(400, 1, set()), (300, 2, set()), (200, 1, {"not-interleaved"})],
)
def test_a_group_that_does_not_fit_runs_in_pairs_or_one_at_a_time(
    measure, host, free_mb, children, warnings
):
    host.free_bytes = free_mb * MB
    scripts = {
        name: Script(call_s, memory_bytes=100 * MB)
        for name, call_s in (("eager", 0.004), ("a", 0.002), ("b", 0.001))
    }
    eager, a, b = measure(scripts, quick=True).values()
    assert (len(eager.processes), codes(a), codes(b)) == (children, warnings, warnings)
    assert (a.speedup, b.speedup) == pytest.approx((2, 4))


def test_a_cell_too_large_alone_is_oom_and_the_rest_still_take_turns(measure, host):
    host.free_bytes = 300 * MB
    records = measure({"eager": Script(), "huge": Script(memory_bytes=600 * MB), "jit": Script()})
    assert [record.status for record in records.values()] == ["ok", "oom", "ok"]
    assert (records["jit"].speedup, codes(records["jit"])) == (1, set())


def test_a_cell_over_its_own_limit_is_not_tried_alone(host):
    group = group_of("eager", "jit", quick=True)
    eager, jit = group.members
    jit = replace(jit, cell=replace(jit.cell, memory_limit_bytes=MB // 2))
    results = measure_group(replace(group, members=(eager, jit)), host)
    assert [result.record.status for result in results] == [Status.OK, Status.OOM]
    assert host.children_of["jit", jit.side] == 1


def test_a_device_for_one_process_runs_one_child_at_a_time(measure):
    scripts = {"eager": Script(0.002, shareable=False), "jit": Script(shareable=False)}
    record = measure(scripts)["jit"]
    assert (record.speedup, codes(record)) == (pytest.approx(2), {"not-interleaved"})


def test_a_keeper_that_keeps_dying_ends_the_run(measure, host):
    def lose_the_keeper(sides):
        raise KeeperLost

    host.make_room_for = lose_the_keeper
    with pytest.raises(MachineError, match="keeper"):
        measure({"eager": Script()})
