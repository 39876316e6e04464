"""The order of runs, and their percentiles."""

from pathlib import Path

import numpy
import pytest
from saved_runs import record

from benchcell.reports import history
from benchcell.results.run_info import RunInfo
from benchcell.results.saved import Saved


def run(name, started=None, times=()):
    records = [record("eager", name=f"net{i}", time_s=time_s) for i, time_s in enumerate(times)]
    return Saved(Path(name), RunInfo(started=started), records)


def test_runs_from_two_time_zones_are_put_in_order_of_time():
    late, early = run("late", "2026-01-01T09:00-08:00"), run("early", "2026-01-01T12:00+00:00")
    assert history.in_order([late, early]) == [early, late]


@pytest.mark.parametrize("started", [None, "yesterday"])
def test_runs_stay_as_given_if_one_has_no_date(started):
    runs = [run("b", "2026-01-02T00:00"), run("c", started), run("a", "2026-01-01T00:00")]
    assert history.in_order(runs) == runs


@pytest.mark.parametrize("times", [[2.0], [1.0, 3.0], [1.5, 0.7, 9.0, 1.1, 2.0]])
def test_percentiles_agree_with_numpy(times):
    _, point = history.points([run("first", times=[1.0] * len(times)), run("next", times=times)])
    assert [point.p5, point.p50, point.p95] == pytest.approx(numpy.percentile(times, (5, 50, 95)))
