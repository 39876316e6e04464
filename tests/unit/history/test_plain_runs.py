"""A history of runs, whose times drift with the machine."""

import numpy
import pytest
from saved_nights import run
from saved_runs import record

from benchcell.analysis.history import overall
from benchcell.analysis.history.analysis import histories
from benchcell.analysis.history.nights import nights_of
from benchcell.reports import history_wording as wording

DRIFT = (1.0, 1.25, 0.9, 1.0, 1.4, 1.05)  # the machine's speed, which peaks on the fifth night


def timed(day, times, **options):
    records = [record("eager", name=f"net{i}", time_s=time_s) for i, time_s in enumerate(times)]
    return run(day, records, **options)


def found(runs):
    (history,) = histories(runs)
    return [(c.cell, c.track.name, c.night) for c in history.changes], history


def test_runs_from_two_time_zones_are_in_order_so_a_slow_down_is_no_gain():
    late = timed(0, [2, 1, 1], started="2026-01-01T09:00-08:00")
    early = timed(1, [1, 1, 1], started="2026-01-01T12:00Z")
    _, history = found([late, early])
    assert history.series["net0/-/eager"][0].levels == pytest.approx({0: 1, 1: 2})
    assert history.dates == ["2026-01-01 12:00 +0000", "2026-01-01 09:00 -0800"]


@pytest.mark.parametrize("started", [None, "yesterday"])
def test_runs_stay_as_given_if_one_has_no_date(started):
    _, history = found([timed(2, [1]), timed(1, [1], started=started), timed(0, [1])])
    assert [night.name for night in history.nights] == ["nights/02", "nights/01", "nights/00"]
    assert "nights/01 has no date" in history.gaps[-1].text


def test_times_are_shown_but_not_judged():
    changes, history = found([timed(day, [2 if day > 2 else 1]) for day in range(6)])
    assert (changes, history.series["net0/-/eager"][0].levels[5]) == ([], pytest.approx(2))
    assert wording.headline(history).endswith("; times are not judged")


def test_speed_ups_memory_and_graph_breaks_are_followed_through_drift():
    def records(day, drift):
        speedup = 2 if day < 2 else 1.7
        fields = {"peak_memory_bytes": 40_000_000 * (1 + (day >= 3)), "time_s": drift / speedup}
        fields["evidence"] = {"graph_breaks": 2 * (day >= 4)}
        compiled = record("inductor", (speedup * 0.99, speedup * 1.01), **fields)
        return [record("eager", time_s=drift), compiled]

    changes, history = found([run(day, records(day, drift)) for day, drift in enumerate(DRIFT)])
    assert [change[1:] for change in changes] == [
        ("speed-up", 2),
        ("memory", 3),
        ("graph-breaks", 4),
    ]
    assert all(change.is_worse for change in history.changes)
    assert wording.size(history.changes[0]).endswith("2.00x -> 1.70x")
    assert "--quick" not in wording.command(history.changes[0], history)


def test_times_from_another_kind_of_machine_are_not_a_step():
    def on(day, cpu, time_s):
        return run(day, [record("eager", time_s=time_s, machine={"cpu": cpu})])

    changes, history = found([on(0, "A", 1), on(1, "A", 1), on(2, "B", 3), on(3, "B", 3)])
    assert (changes, "another kind of machine" in history.gaps[0].text) == ([], True)


@pytest.mark.parametrize("times", [[2.0], [1.0, 3.0], [1.5, 0.7, 9.0, 1.1, 2.0]])
def test_percentiles_agree_with_numpy(times):
    _, point = overall.points(nights_of([timed(0, [1.0] * len(times)), timed(1, times)]))
    assert [point.p5, point.p50, point.p95] == pytest.approx(numpy.percentile(times, (5, 50, 95)))
