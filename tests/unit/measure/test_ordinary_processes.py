"""What page faults, and choices made while building, do to times, speed-ups and verdicts."""

import random

import pytest
from fake_runner import Script

from benchcell.measure.outcome import scaled
from benchcell_child.contract.messages import Build


@pytest.fixture(autouse=True)
def ordinary_allocator(host):
    host.build = Build("auto", "3.11.0", "2.13.0")


def faulting(call_s, extra_s, children=lambda child: True):
    return Script(call_s, faulting_s=lambda child: extra_s * children(child))


def remark(record):
    return next(warning.message for warning in record.warnings if warning.code == "page-faults")


def test_the_time_is_the_ordinary_one_and_the_row_says_how_to_get_the_other(measure):
    records = measure({"eager": faulting(0.002, 0.026), "jit": Script(0.004)})
    eager, jit = records.values()
    assert (eager.time_s, eager.steady_time_s) == pytest.approx((0.028, 0.002))
    assert "MALLOC_TRIM_THRESHOLD_=" in remark(eager) and "2.00 ms" in remark(eager)
    assert (jit.speedup, jit.steady_time_s, jit.warnings) == (pytest.approx(7), None, ())


def test_a_fast_and_a_slow_group_are_both_given_and_the_interval_holds_both(measure):
    scattered = faulting(0.003, 0.027, lambda child: child % 3 == 1)
    eager, jit = measure({"eager": scattered, "jit": Script(0.009)}).values()
    assert eager.time_s == pytest.approx(0.003)
    assert eager.group_times_s == pytest.approx((0.003, 0.03))
    assert "3.00 ms" in remark(eager) and "30.0 ms" in remark(eager)
    low, high = jit.speedup_interval
    assert low <= jit.speedup == pytest.approx(1 / 3) and high >= 3.33


def test_a_scaled_record_has_its_scaled_times_in_every_field_and_warning(measure):
    scattered = faulting(0.003, 0.027, lambda child: child % 3 == 1)
    scripts = {"eager": scattered, "jit": faulting(0.002, 0.026), "te": Script(mean_over_median=2)}
    records = measure(scripts)
    eager, jit, te = (scaled(record, 2) for record in records.values())
    assert eager.group_times_s == pytest.approx((0.006, 0.06))
    slow = sum(process.page_faults_per_call > 0 for process in eager.processes)
    count = len(eager.processes)
    assert f"6.00 ms in {count - slow} of {count} processes and 60.0 ms" in remark(eager)
    assert (jit.time_s, jit.steady_time_s) == pytest.approx((0.056, 0.004))
    assert "it takes 4.00 ms" in remark(jit)
    assert "the mean is 4.00 ms, which is 2.0 times" in te.warnings[0].message


def test_a_cell_that_is_far_more_often_slow_does_not_scatter_alike(measure):
    seldom = faulting(0.003, 0.027, lambda child: child % 5 == 0)
    often = faulting(0.003, 0.027, lambda child: child % 5 != 0 or child == 5)
    head = measure({"base": seldom, "head": often}, threshold=0.05)["head"]
    assert (head.speedup_allocator, head.speedup) == (None, pytest.approx(0.1))


@pytest.mark.parametrize("lag", [0, 1], ids=["in the same replicates", "in others"])
def test_twins_that_scatter_alike_get_a_precise_ratio(measure, lag):
    eager, twin = (faulting(0.003, 0.027, lambda child, n=n: (child + n) % 2) for n in (0, lag))
    twin = measure({"eager": eager, "twin": twin})["twin"]
    assert (twin.speedup_allocator, twin.speedup_interval) == ("steady", pytest.approx((1, 1)))


@pytest.mark.parametrize(
    ("head", "ratio"),
    [(faulting(0.002, 0.046), 2), (faulting(0.003, 0.021), 1.5)],
    ids=["more page faults", "a slow-down that page faults hide"],
)
def test_a_comparison_sees_a_slow_down_under_either_allocator(measure, head, ratio):
    records = measure({"base": faulting(0.002, 0.022), "head": head}, threshold=0.05)
    assert 1 / records["head"].speedup == pytest.approx(ratio)


@pytest.mark.parametrize(("prepare_s", "processes"), [(0.1, 5), (4, 3)])
def test_every_replicate_is_built_by_itself(measure, host, prepare_s, processes):
    script = Script(prepare_s=prepare_s)
    record = measure({"eager": script, "jit": script})["jit"]
    assert len(record.processes) == host.preparations["jit"] == processes


def test_a_head_that_is_slow_in_half_of_its_builds_is_seldom_the_same(measure, host):
    chance, same = random.Random(0), 0
    for _ in range(20):
        host.children_of.clear()
        is_slow = [chance.random() < 0.5 for _ in range(1000)]
        head = Script(lambda child, turn, is_slow=is_slow: 0.002 if is_slow[child] else 0.001)
        records = measure({"base": Script(), "head": head}, threshold=0.05, budget_s=2)
        same += records["head"].speedup_interval[0] > 1 / 1.05
    assert same <= 2


@pytest.mark.parametrize(("waiting_s", "is_shown"), [(0.0, False), (0.01, True)])
def test_wall_clock_percentiles_are_shown_if_waiting_for_a_cpu_changes_them(
    scripted, waiting_s, is_shown
):
    scripted.write_manifest("a", latency=200)
    scripted.behaviour = {"a/-/eager": Script(wall_s=lambda seconds: seconds + waiting_s)}
    assert ("11.0 ms" in scripted.call("run", "bench.json").stdout) == is_shown
