"""Ratios and their intervals, checked against SciPy."""

import math
import statistics

import pytest
from scipy import stats

from benchcell.analysis import ratios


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


def test_pairing_cancels_a_drift_that_both_children_feel():
    drift = [1, 3, 2, 9, 1.5]
    found = statistics.median(ratios.log_ratios([2 * load for load in drift], drift))
    assert math.exp(found) == pytest.approx(2)
