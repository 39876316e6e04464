"""Results that a released benchcell saved still open, whole."""

import json

import pytest
from project import ROOT, read_lines

from benchcell.errors import InputError
from benchcell.results.reading import read_records
from benchcell.results.records import to_line

SAVED = ROOT / "tests/fixtures/format-1"


def test_a_saved_format_1_run_opens_with_every_value():
    saved, records = read_lines(SAVED / "results.jsonl"), read_records(SAVED, print)
    assert {line["status"] for line in saved} == {"ok", "skipped", "fallback", "wrong", "crashed"}
    for line, record in zip(saved, records, strict=True):
        assert line.items() <= json.loads(to_line(record)).items()


def test_unknown_fields_are_ignored_and_a_later_format_is_refused(tmp_path):
    line, path = read_lines(SAVED / "results.jsonl")[0], tmp_path / "results.jsonl"
    path.write_text(json.dumps({**line, "joules": 3}) + "\n")
    assert read_records(path, print) == read_records(SAVED, print)[:1]
    path.write_text(json.dumps({**line, "format": 2}) + "\n")
    with pytest.raises(InputError, match=r"results\.jsonl:1: it has format 2; upgrade"):
        read_records(path, print)
