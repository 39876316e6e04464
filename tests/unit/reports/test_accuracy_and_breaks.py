"""The reports show accuracy and graph breaks, and claim nothing for an unchecked cell."""

import dataclasses
import json
from pathlib import Path

import pytest
from saved_runs import record

from benchcell.analysis.verdicts import compare_saved
from benchcell.measure.outcome import lost
from benchcell.reports import accuracy
from benchcell.reports.comparison import other_changes
from benchcell.reports.formats import FORMATS
from benchcell.results.records import CellWarning
from benchcell.results.run_info import RunInfo
from benchcell.results.saved import SavedRun

BREAK = "net.py:7: Data-dependent branching"
ONE_BREAK = {"graph_breaks": 1, "graph_break_reasons": [BREAK]}
NO_BREAK = {"graph_breaks": 0}
DYNAMOS_COUNT = {"graph_breaks_counted_by": "dynamo"}


def report(name, *records):
    return FORMATS[name].render([SavedRun(Path("out"), RunInfo(), list(records))])


@pytest.mark.parametrize(
    ("dtype", "fields", "text"),
    [
        ("native", {"method": "tolerance", "snr_db": 130.2}, ""),
        ("bfloat16", {"method": "tolerance", "snr_db": 41.2}, "41 dB"),
        ("amp-float16", {"method": "tolerance", "max_abs_error": 0.0}, "exact"),
        ("float16", {"method": "tolerance", "max_abs_error": 0.00123}, "error 0.0012"),
        ("native", {"method": "float64", "snr_db": 37.9}, "38 dB (float64)"),
        ("native", {"method": "snr", "snr_db": None, "equal_share": 0.0234}, "2.3% equal"),
        ("native", {"method": "snr", "snr_db": 30, "equal_share": 0.99999}, "30 dB, 99.9% equal"),
        ("native", {"method": "snr", "snr_db": 30, "equal_share": 1.0}, "30 dB"),
        ("native", {"method": "draws", "snr_db": -3.0}, "random (draws)"),
        ("native", {"method": "structure"}, "(structure)"),
    ],
)
def test_accuracy_is_given_only_where_it_says_something(dtype, fields, text):
    cell = dataclasses.replace(record("jit", accuracy=fields), dtype=dtype)
    assert accuracy.text(cell) == text
    assert ("accuracy" in report("table", cell)) == bool(text)


@pytest.mark.parametrize("name", ["table", "markdown", "html"])
def test_each_report_shows_accuracy_breaks_and_a_check_that_could_not_run(name):
    fields = {"method": "snr", "snr_db": 33.0, "new_values": False, "note": "could not run"}
    text = report(name, record("int8", accuracy=fields, evidence=ONE_BREAK))
    for expected in ("33 dB", "breaks", "Data-dependent branching", "could not run"):
        assert expected in text


def test_columns_that_do_not_fit_continue_in_another_table():
    figures = {"time_s": 1e-3, "compile_s": 12.0, "peak_memory_bytes": 10**9, "bytes_per_s": 1e9}
    fields = {"method": "float64", "snr_db": 38.0}
    cell = record("inductor", (10.0, 11.0), accuracy=fields, evidence=ONE_BREAK, **figures)
    text = report("table", cell)
    assert max(map(len, text.splitlines())) <= 100
    first, second, *_ = text.split("\n\n")
    assert ("38 dB (float64)" in first, "1.00 GB/s" in second, "breaks" in text) == (True,) * 3


def test_no_cell_is_fastest_beside_an_unchecked_one():
    cells = [record("eager"), record("a", (1.5, 1.6))]
    assert "fastest" in report("table", *cells)
    for interval in ((3.0, 3.1), (0.5, 0.6), None):
        unchecked = record("b", interval, warnings=(CellWarning("unchecked", "why"),))
        assert "fastest" not in report("table", *cells, unchecked)


@pytest.mark.parametrize(
    ("use", "kind", "when"),
    [
        ("eager", "eager-variant", "in its set-up or first calls"),
        ("inductor", "compiler", "in phase compile"),
        ("dynamo:eager", "compiler", "in phase compile"),
        ("m.py:free", "user", "in its set-up or first calls"),
        ("fn:m.py:free", "function", "in its first calls"),
    ],
)
def test_only_a_compiler_is_said_to_fail_in_phase_compile(planner, use, kind, when):
    fusers = ["eager", {"name": "mine", "use": use}]
    members = planner.members(json.dumps({"fusers": fusers, "benchmarks": {"model": "m.py:free"}}))
    eager, mine = (
        dataclasses.replace(lost(member, "KeyError").record, phase="compile") for member in members
    )
    assert (eager.fuser_kind, mine.fuser_kind) == ("eager", kind)
    for name in ("table", "markdown", "html"):
        assert "in its first calls" in report(name, eager)
        assert when in report(name, mine)


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        (NO_BREAK, ONE_BREAK, "broken"),
        (ONE_BREAK, NO_BREAK, "fixed"),
        ({"executor": "eager"}, ONE_BREAK, "broken"),
        (NO_BREAK | DYNAMOS_COUNT, ONE_BREAK, "same"),
        (ONE_BREAK, NO_BREAK | DYNAMOS_COUNT, "same"),
        (NO_BREAK | DYNAMOS_COUNT, ONE_BREAK | DYNAMOS_COUNT, "broken"),
    ],
)
def test_diff_counts_both_sides_graph_breaks_in_the_same_way(old, new, verdict):
    base, head = record("a", evidence=old), record("a", evidence=new)
    assert compare_saved("a", base, head).verdict == verdict
    if verdict == "same":
        assert other_changes(base, head) == ""
