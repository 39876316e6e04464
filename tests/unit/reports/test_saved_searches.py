"""`report` on a folder that `fastest` saved."""

from pathlib import Path

import pytest
from saved_runs import record

from benchcell.reports.formats import FORMATS
from benchcell.results.fastest import Fastest
from benchcell.results.run_info import RunInfo
from benchcell.results.saved import SavedFastest

RECORDS = [
    record("eager", time_s=4e-3),
    record("jit", (1.9, 2.1), time_s=2e-3),
    record("int8", (3.9, 4.1), time_s=1e-3),
]
ANSWER = Fastest(
    benchmark="net", shape={}, group="net/-", fuser="jit", speedup=2.0, baseline_fuser="eager"
)


def report(name, records, **info):
    return FORMATS[name].render([SavedFastest(Path("out"), RunInfo(**info), records, [ANSWER])])


@pytest.mark.parametrize("name", ["table", "markdown"])
def test_the_winner_is_the_searchs_and_not_the_quickest_way(name):
    text = report(name, RECORDS, planned_cases=1)
    assert "jit is fastest: 2.00x over eager" in text
    assert not any("int8" in line and "fastest" in line for line in text.splitlines())
    assert "ncomplete" not in text


@pytest.mark.parametrize("name", ["table", "markdown"])
def test_a_stopped_search_says_so_and_keeps_its_unanswered_cells(name):
    text = report(name, [*RECORDS, record("eager", name="other", time_s=7e-3)], planned_cases=2)
    assert ("the search finished 1 of 2 cases" in text, "7.00 ms" in text) == (True, True)


@pytest.mark.parametrize("name", ["table", "markdown", "html"])
def test_an_answer_whose_record_was_removed_is_left_out(name):
    assert "jit is fastest" not in report(name, RECORDS[::2])


def test_only_a_way_that_loses_to_the_baseline_is_called_slower():
    ways = [*RECORDS, record("te", (1.7, 1.8)), record("aoti", (0.5, 0.6))]
    rows = {line.split()[0]: line for line in report("table", ways).splitlines() if line}
    assert (rows["te"].split()[-1], rows["aoti"].split()[-1]) == ("beaten", "slower")
