"""A row added to the metric table reaches every report, with no change to the reports."""

import dataclasses
import json
import re
from pathlib import Path

import pytest
from saved_runs import record

from benchcell import metrics
from benchcell.reports.comparison import other_changes
from benchcell.reports.formats import FORMATS
from benchcell.results.run_info import RunInfo
from benchcell.results.saved import SavedRun

RUN = SavedRun(Path("out"), RunInfo(), [record("eager", time_s=1.0, warm_compile_s=7.0)])


@pytest.fixture(autouse=True)
def energy(monkeypatch):
    """A new metric. It borrows a field of the record that no report shows."""
    metric = dataclasses.replace(
        metrics.COMPILE_TIME,
        name="energy",
        label="energy used",
        field="warm_compile_s",
        unit="J",
        text=lambda joules: "" if joules is None else f"{joules:g} J",
        chart_note="For one call.",
    )
    monkeypatch.setattr(metrics, "METRICS", (*metrics.METRICS, metric))


@pytest.mark.parametrize("name", ["table", "markdown"])
def test_it_gets_a_column(name):
    text = FORMATS[name].render([RUN])
    assert "energy" in text
    assert "7 J" in text


def test_it_gets_a_column_and_a_chart_in_the_page():
    facts = re.search(r'type="application/json">(.*?)</script>', FORMATS["html"].render([RUN]))
    text = json.dumps(json.loads(facts[1]))
    assert '{"title": "energy"}' in text and '"energy": {"text": "7 J", "value": 7.0}' in text
    assert '"value": 7.0, "text": "7 J"' in text and "For one call. Lower is better." in text


def test_a_change_over_its_threshold_is_mentioned_in_a_comparison():
    base, same, more = (record("a", warm_compile_s=joules) for joules in (7.0, 8.0, 9.0))
    assert other_changes(base, same) == ""
    assert other_changes(base, more) == "energy used 7 J -> 9 J"
