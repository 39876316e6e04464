"""Throughput and latency percentiles in the reports."""

from pathlib import Path

import pytest
from saved_runs import as_text, record

from benchcell import units
from benchcell.reports.formats import FORMATS
from benchcell.results.records import Latency
from benchcell.results.run_info import RunInfo
from benchcell.results.saved import SavedRun

TOKENS = {"time_s": 0.02, "items_per_s": 6400.0, "unit": "tokens"}
LATENCY = Latency(200, 0.02, 0.025, None, 0.04)


@pytest.mark.parametrize(
    ("rate", "text"), [(0.25, "0.250"), (41.26, "41.3"), (999.7, "1.00k"), (2.5e9, "2.50G")]
)
def test_throughput_has_three_digits_and_the_models_unit(rate, text):
    assert units.throughput_text(rate, "tokens") == f"{text} tokens/s"


@pytest.mark.parametrize("name", ["table", "markdown", "github-benchmark"])
def test_reports_show_both(name):
    run = SavedRun(Path("out"), RunInfo(), [record("eager", latency=LATENCY, **TOKENS)])
    text = FORMATS[name].render([run])
    assert "6.40k tokens/s" in text
    assert "p90" in text and "25.0 ms" in text and "p99" not in text


def test_throughput_moves_to_a_second_table_when_the_first_is_too_wide():
    more = {"compile_s": 3.0, "peak_memory_bytes": 10**8, "flops_per_s": 1e9, "bytes_per_s": 1e9}
    records = [record("eager", **TOKENS), record("inductor", (1.1, 1.2), **TOKENS, **more)]
    first, second, *_ = as_text(*records).split("\n\n")
    assert "throughput" not in first
    assert second.count("6.40k tokens/s") == 2
    assert "throughput" in as_text(records[0]).split("\n\n")[0]


def test_a_heading_names_an_optimiser_that_is_not_the_default():
    assert "net optimizer=adam\n" in as_text(record("eager", optimizer="adam"))
