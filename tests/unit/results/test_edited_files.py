"""Saved results that an editor or a script has touched are read, or refused at their line."""

import json

import pytest
from saved_runs import record

from benchcell.errors import InputError
from benchcell.results.comparisons import Comparison, Verdict
from benchcell.results.records import to_line
from benchcell.results.saved import read_saved

RECORDS = [record("eager", time_s=1.0), record("jit", (1.0, 2.0), time_s=0.5)]
FIRST, SECOND = map(to_line, RECORDS)
CLEAN = FIRST + SECOND


def read(folder, saved, name="results.jsonl", notice=pytest.fail):
    (folder / name).write_bytes(saved.encode() if isinstance(saved, str) else saved)
    return read_saved(folder, notice)


def edited(**fields):
    return FIRST + json.dumps(json.loads(SECOND) | fields) + "\n"


@pytest.mark.parametrize(
    "saved",
    [
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-32")),
        f"\ufeff{CLEAN}".encode("utf-16-be"),
        *(CLEAN.replace("\n", ending) for ending in ("\r\n", "\r", " \n\n")),
        CLEAN.rstrip(),
        CLEAN.replace('": 1,', '": 1.0,'),
        CLEAN + "\0" * 50,
    ],
    ids=range(10),
)
def test_another_encoding_or_line_ending_reads_the_same(tmp_path, saved):
    assert read(tmp_path, saved).records == RECORDS
    assert read_saved(tmp_path / "results.jsonl", pytest.fail).records == RECORDS


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (edited(time_s="0.5"), ":2: .*time_s"),
        (edited(shape=None), ":2: .*shape"),
        (edited(time_s=float("nan")), ":2: NaN is not JSON"),
        (edited(speedup=0), ":2: speedup cannot be 0"),
        (edited(evidence={"graph_breaks": "2"}), ":2: it is not a record .*evidence.graph_breaks"),
        (edited(accuracy={"snr_db": "high"}), ":2: it is not a record .*accuracy.snr_db"),
        (CLEAN + FIRST, ":3: net/-/eager is there twice, first on line 1"),
        (json.dumps(json.loads(FIRST), indent=1), ":1: each line must hold one whole"),
        ("<<<<<<< HEAD\n" + CLEAN, ":1: git has left a merge conflict"),
        (CLEAN.encode("utf-16-le"), ":1: it holds a NUL"),
    ],
    ids=range(10),
)
def test_a_damaged_line_is_named(tmp_path, saved, message):
    with pytest.raises(InputError, match=f"results.jsonl{message}"):
        read(tmp_path, saved)


def test_a_doubled_comparison_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"comparison\.jsonl:2: a is there twice"):
        read(tmp_path, to_line(Comparison(id="a", verdict=Verdict.SAME)) * 2, "comparison.jsonl")


def test_a_damaged_run_json_gets_a_notice_since_it_lists_the_planned_cells(tmp_path):
    (tmp_path / "run.json").write_text('{"planned": [')
    notices = []
    assert read(tmp_path, CLEAN, notice=notices.append).records == RECORDS
    assert "cells may be missing" in notices[0]


def test_windows_1252_is_read_with_a_notice(tmp_path):
    saved, notices = CLEAN.replace("jit", "é").encode("cp1252"), []
    assert read(tmp_path, saved, notice=notices.append).records[1].fuser == "é"
    assert "results.jsonl is not UTF-8, so it is read as windows-1252" in notices[0]
