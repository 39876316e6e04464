"""The entries of a comparison's page for its gates."""

import pytest
from saved_nights import compared, night

from benchcell.reports.page_facts import comparison
from benchcell.results.metric_changes import MetricChange, MetricVerdict


@pytest.mark.parametrize(
    ("base", "head", "verdict", "short"),
    [(1e6, 2.8e6, "same", "same"), (1e8, 1.02e8, "same", "+2%"), (1e7, 2.8e7, "worse", "+180%")],
)
def test_a_large_ratio_of_negligible_amounts_is_not_shown_alone(base, head, verdict, short):
    memory = MetricChange(
        verdict=MetricVerdict(verdict), gated=True, base=base, head=head, ratio=head / base
    )
    (line,) = comparison.facts(night(0, [compared("a", 1, metrics={"memory": memory})]))["lines"]
    assert line["metrics"]["memory"]["short"] == short
