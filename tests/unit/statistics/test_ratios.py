"""The statistics against SciPy and seeded simulation, and turn-taking without processes."""

import math
import random

import pytest
from scipy import stats

from benchcell.measure.member_state import Turn
from benchcell.measure.turns import rounds_for, take_rounds
from benchcell.statistics import ratios


@pytest.mark.parametrize("df", [1, 2, 3, 4, 5, 10, 31, 200])
@pytest.mark.parametrize("level", [0.5, 0.95, 0.975, 0.9999])
def test_t_quantiles_match_scipy(level, df):
    assert ratios.t_quantile(level, df) == pytest.approx(stats.t.ppf((1 + level) / 2, df))


def test_the_interval_is_scipys_t_interval_of_the_log_ratios():
    logs = [0.1, 0.13, 0.08, 0.11, 0.12, 0.09]
    low, high = stats.ttest_1samp(logs, 0).confidence_interval(ratios.NOMINAL_LEVEL)
    found = ratios.ratio(logs)
    assert found.interval == pytest.approx((math.exp(low), math.exp(high)))
    assert found.value == pytest.approx(stats.gmean([math.exp(x) for x in logs]))
    assert ratios.ratio([0.1]).interval is None


@pytest.mark.parametrize("spread", [0.003, 0.012, 0.02, 0.04])
@pytest.mark.parametrize("two_templates", [False, True])
def test_intervals_hold_the_truth_with_the_stopping_rule_included(spread, two_templates):
    chance, held, trials = random.Random(1), 0, 600
    for _ in range(trials):
        offset, logs = chance.gauss(0, ratios.TEMPLATE_SPREAD) * two_templates, []
        while not ratios.is_precise(logs, 0.02) and len(logs) < 40:
            logs.append(chance.gauss(offset, spread))
        low, high = ratios.ratio(logs, ratios.TEMPLATE_SPREAD * two_templates).interval
        held += low <= 1 <= high
    assert held / trials >= 0.93


def test_pairing_cancels_a_drift_that_both_children_feel():
    drift = [1, 3, 2, 9, 1.5]
    found = ratios.paired_log_ratio([2 * load for load in drift], drift)
    assert math.exp(found) == pytest.approx(2)


def rounds(times, count=12):
    order = []

    def grant(child):
        order.append(child)
        return times[child](order.count(child))

    return take_rounds(list(times), grant, count, random.Random(0)), order


def steady(_):
    return Turn(1.0)


def test_each_round_gives_each_child_one_turn_in_a_shuffled_order():
    _, order = rounds(dict.fromkeys("abc", steady))
    each = ["".join(order[i : i + 3]) for i in range(0, len(order), 3)]
    assert [sorted(one) for one in each] == [list("abc")] * 12
    assert len(set(each)) > 2


@pytest.mark.parametrize("slow", [4, 7, 11])
def test_rounds_are_taken_again_while_a_child_is_getting_faster(slow):
    taken, _ = rounds({"a": steady, "b": lambda n: Turn(5.0 if n <= slow else 1.0)})
    assert taken["b"] == ([Turn(1.0)] * 12, True)


@pytest.mark.parametrize("rate", [0.95, 1.05])
def test_a_child_that_keeps_drifting_is_given_up_on(rate):
    taken, order = rounds({"a": lambda n: Turn(rate**n)})
    assert (taken["a"][1], len(order)) == (False, 36)


def test_a_turn_that_compiled_is_never_kept_as_settled():
    taken, _ = rounds({"once": lambda n: Turn(1.0, compiled=n == 5)})
    assert not any(turn.compiled for turn in taken["once"][0])
    taken, _ = rounds({"always": lambda n: Turn(1.0, compiled=True)})
    assert not taken["always"][1]


def test_a_child_that_fails_leaves_the_others_their_rounds():
    taken, _ = rounds({"a": steady, "b": lambda n: Turn(1.0) if n < 3 else None})
    assert {child: len(turns) for child, (turns, _) in taken.items()} == {"a": 12}


def test_slow_calls_get_few_rounds_and_slow_builds_get_many():
    assert (rounds_for(1e-5, 0.05), rounds_for(10, 45), rounds_for(1e-3, 120)) == (12, 3, 48)
