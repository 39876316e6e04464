"""Verdicts, without processes."""

import pytest
from saved_runs import record

from benchcell.analysis import verdicts
from benchcell.reports.comparison import other_changes
from benchcell.results.comparisons import Comparison, Verdict


@pytest.mark.parametrize(
    ("ratio", "interval", "verdict"),
    [
        (1.06, (1.01, 1.11), "slower"),
        (1.06, (0.99, 1.13), "inconclusive"),
        (1.04, (1.02, 1.06), "inconclusive"),
        (1.03, (1.02, 1.04), "same"),
        (0.9, (0.85, 0.99), "faster"),
        (2.0, None, "inconclusive"),
    ],
)
def test_a_verdict_needs_the_ratio_and_its_interval(ratio, interval, verdict):
    assert verdicts.by_ratio(ratio, interval, 0.05) == verdict


@pytest.mark.parametrize(
    ("words", "code", "strict_code"),
    [
        ("same added fixed skipped faster", 0, 0),
        ("same inconclusive", 0, 3),
        ("same failing", 0, 1),
        ("slower inconclusive broken", 1, 1),
        ("same broken", 1, 1),
        ("removed", 1, 1),
        ("added skipped", 3, 3),
    ],
)
def test_exit_codes(words, code, strict_code):
    timed = ("same", "faster", "slower", "inconclusive")
    lines = [
        Comparison(id="", verdict=Verdict(word), time_ratio=1.0 if word in timed else None)
        for word in words.split()
    ]
    assert [verdicts.exit_code(lines, flag) for flag in (False, True)] == [code, strict_code]


def test_what_else_changed_is_shown_and_small_changes_are_not():
    base = record("a", evidence={"graph_breaks": 0}, compile_s=3.0, peak_memory_bytes=10**8)
    head = record("a", evidence={"graph_breaks": 2}, compile_s=3.4, peak_memory_bytes=2 * 10**8)
    assert other_changes(base, head) == "graph breaks 0 -> 2, peak memory 100 MB -> 200 MB"
