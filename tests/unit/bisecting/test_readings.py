"""How `bisect-step` judges one cell from its comparison."""

import pytest

from benchcell.results.comparisons import Comparison, Verdict
from benchcell.results.metric_changes import MetricChange, MetricVerdict
from benchcell.search.bisecting.readings import outcome_of_cell


@pytest.mark.parametrize(
    ("verdict", "for_slower", "for_broken"),
    [
        ("broken", "untestable", "bad"),
        ("removed", "untestable", "untestable"),
        *((verdict, None, None) for verdict in ("added", "fixed", "failing", "skipped")),
    ],
)
def test_a_cell_that_did_not_run_on_both_sides(verdict, for_slower, for_broken):
    comparison = Comparison(id="", verdict=Verdict(verdict))
    outcomes = [outcome_of_cell(comparison, change, 0.05) for change in ("slower", "broken")]
    assert outcomes == [for_slower, for_broken]


@pytest.mark.parametrize(
    ("verdict", "ratio", "interval", "outcome"),
    [
        ("worse", 3.0, (2.8, 3.2), "bad"),
        ("inconclusive", 2.0, (0.9, 4.0), "inconclusive"),
        ("inconclusive", 1.01, (0.7, 1.4), "good"),
    ],
)
def test_the_mean_counts_for_slower_unless_it_is_only_a_little_uncertain(
    verdict, ratio, interval, outcome
):
    mean = MetricChange(
        verdict=MetricVerdict(verdict), gated=True, ratio=ratio, interval=interval, threshold=0.25
    )
    comparison = Comparison(
        id="",
        verdict=Verdict.SLOWER if verdict == "worse" else Verdict.SAME,
        time_ratio=1.0,
        time_ratio_interval=(0.99, 1.01),
        metrics={"mean": mean},
    )
    assert outcome_of_cell(comparison, "slower", 0.05) == outcome


def test_a_change_that_may_be_drift_is_not_bad():
    comparison = Comparison(
        id="", verdict=Verdict.INCONCLUSIVE, time_ratio=1.2, time_ratio_interval=(1.1, 1.3)
    )
    assert outcome_of_cell(comparison, "slower", 0.05) == "inconclusive"
