"""The two stopping rules, and the error rates that they give."""

import math
import random

import pytest

from benchcell.analysis import stopping, verdicts
from benchcell.analysis.stopping import TEMPLATE_SPREAD, TREE_SPREAD, UntilDecided, UntilPrecise
from benchcell.cells import Comparing, Cutoff, Side, Stopping
from benchcell_child.contract.workload import Tree


def sample(rule, draw, most=40):
    log_ratios = []
    while not rule.is_enough(log_ratios) and len(log_ratios) < most:
        log_ratios.append(draw())
    return rule.ratio(log_ratios)


@pytest.mark.parametrize("rule", [UntilPrecise(0.02, 0), UntilDecided(0.05, 1, 0)])
def test_no_rule_stops_before_five_replicates(rule):
    assert [rule.is_enough([0.0] * count) for count in (0, 4, 5)] == [False, False, True]


def test_the_layout_spread_widens_the_interval_but_does_not_delay_the_stop():
    rule = UntilPrecise(0.01, TEMPLATE_SPREAD)
    assert rule.is_enough([0.0] * 5)
    assert rule.ratio([0.0] * 5).half_width == pytest.approx(math.expm1(1.96 * TEMPLATE_SPREAD))


@pytest.mark.parametrize(("ratio", "enough"), [(1, True), (1.05, False), (1.3, True), (0.7, True)])
def test_a_comparison_stops_when_the_interval_is_clear_of_the_threshold(ratio, enough):
    log_ratios = [math.log(ratio) + noise for noise in (-0.01, 0.01, 0, -0.01, 0.01)]
    assert UntilDecided(0.05, 1, TREE_SPREAD).is_enough(log_ratios) == enough


def test_a_comparison_on_the_threshold_stops_when_the_interval_cannot_get_narrower():
    assert UntilDecided(0.05, 1, TREE_SPREAD).is_enough([math.log(1.05)] * 5)


def test_the_rule_follows_the_kind_of_group_and_the_spread_follows_the_sides():
    plain, other = Side("python"), Side("python", env=(("A", "1"),))
    trees = [Side("python", tree=Tree(root, "/repo", ())) for root in ("/a", "/b")]
    assert stopping.rule_for(Stopping(precision=0.03), plain, plain) == UntilPrecise(0.03, 0)
    assert stopping.rule_for(Stopping(), other, plain).spread == TEMPLATE_SPREAD
    comparing = Comparing(threshold=0.1, cells=7)
    assert stopping.rule_for(comparing, *trees) == UntilDecided(0.1, 7, TREE_SPREAD)


@pytest.mark.parametrize("noise", [0.003, 0.012, 0.02, 0.04])
@pytest.mark.parametrize("spread", [0, TEMPLATE_SPREAD])
def test_intervals_hold_the_truth_in_93_percent_of_trials(noise, spread):
    chance, held, trials = random.Random(1), 0, 600
    for _ in range(trials):
        offset = chance.gauss(0, spread)
        ratio = sample(UntilPrecise(0.02, spread), lambda mean=offset: chance.gauss(mean, noise))
        held += ratio.interval[0] <= 1 <= ratio.interval[1]
    assert held / trials >= 0.93


def test_many_looks_at_many_noisy_cells_rarely_give_a_false_alarm():
    chance, rule = random.Random(3), UntilDecided(0.05, 10, TREE_SPREAD)

    def verdict(truth, noise):
        ratio = sample(rule, lambda: chance.gauss(math.log(truth), noise))
        return verdicts.by_ratio(ratio.value, ratio.interval, 0.05)

    jobs = [[verdict(1, 0.15) for _ in range(10)] for _ in range(40)]
    assert sum("slower" in job for job in jobs) <= 2
    assert all(verdict(1.1, 0.02) == "slower" for _ in range(100))


def test_a_step_of_a_bisect_stops_once_its_interval_is_within_the_margin_of_the_cutoff():
    speedups = [-0.1, 0.0, 0.1, 0.05, -0.05]
    wide, narrow = Cutoff(1.05, 1.03, 1.4), Cutoff(1.05, 1.03, 1.07)
    enough = [UntilDecided(0.05, 1, 0.005, cutoff=c).is_enough(speedups) for c in (wide, narrow)]
    assert enough == [True, False]
    twice_as_slow = [speedup - 0.7 for speedup in speedups]
    assert UntilDecided(0.05, 1, 0.005, cutoff=narrow).is_enough(twice_as_slow)
