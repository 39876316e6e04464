"""Each text format, compared with a saved copy of its output.

After a change that is meant to alter a report, run these tests with UPDATE_SNAPSHOTS=1 and read
the difference in git.
"""

import os
from pathlib import Path

import pytest
from project import ROOT

from benchcell.reports.formats import FORMATS
from benchcell.results.saved import read_saved

SNAPSHOTS = Path(__file__).with_name("snapshots")
FOLDERS = {
    "run": ["format-1"],
    "comparison": ["format-1-comparison"],
    "diff": ["format-1-diff"],
    "history": ["format-1-run", "format-1-shard-1"],
}
CASES = [(case, name) for case in ("run", "comparison") for name in FORMATS if name != "html"]
CASES += [(case, name) for case in ("diff", "history") for name in ("table", "markdown")]


@pytest.mark.parametrize(("case", "name"), CASES)
def test_a_report_matches_its_snapshot(monkeypatch, case, name):
    monkeypatch.chdir(ROOT / "tests/fixtures")
    text = FORMATS[name].render([read_saved(Path(folder), print) for folder in FOLDERS[case]])
    snapshot = SNAPSHOTS / f"{case}.{name}.txt"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        snapshot.write_text(text, encoding="utf-8")
    assert text == snapshot.read_text(encoding="utf-8")
