"""Results that a released benchcell saved still open, whole."""

import json
from textwrap import dedent

import pytest
from project import ROOT, read_lines

from benchcell.errors import InputError
from benchcell.measure.outcome import lost
from benchcell.results.decoding import record_from_json
from benchcell.results.reading import read_records
from benchcell.results.records import to_line

SAVED = ROOT / "tests/fixtures/format-1"


def test_unknown_fields_are_ignored_and_a_later_format_is_refused(tmp_path):
    line, path = read_lines(SAVED / "results.jsonl")[0], tmp_path / "results.jsonl"
    path.write_text(json.dumps({**line, "joules": 3}) + "\n")
    assert read_records(path, print) == read_records(SAVED, print)[:1]
    path.write_text(json.dumps({**line, "format": 2}) + "\n")
    with pytest.raises(InputError, match=r"results\.jsonl:1: it has format 2; upgrade"):
        read_records(path, print)


def write_line(folder, **changes):
    """Saves a valid line and then a changed one, and returns the folder."""
    line = read_lines(SAVED / "results.jsonl")[0]
    lines = [json.dumps(line), json.dumps({**line, **changes})]
    (folder / "results.jsonl").write_text("\n".join(lines) + "\n")
    return folder


@pytest.mark.parametrize(
    ("field", "value"),
    [("time_s", "fast"), ("status", "fine"), ("speedup_interval", [1.0]), ("format", "1")],
)
def test_a_value_of_the_wrong_type_is_an_error_that_names_the_line(tmp_path, field, value):
    with pytest.raises(InputError, match=rf"results\.jsonl:2: it is not a record .*\$\.{field}"):
        read_records(write_line(tmp_path, **{field: value}), print)


def test_a_released_record_gets_the_fields_that_were_added_later(tmp_path):
    write_line(
        tmp_path,
        id="net/n=1/jit/mode=train/threads=all",
        baseline="net/n=1/my%20eager/mode=train/threads=all",
        reason="not found: net",
    )
    record = read_records(tmp_path, print)[1]
    assert record.group == "net/n=1/mode=train/threads=all"
    assert record.axes == {"mode": "train", "threads": "all"}
    assert (record.baseline_fuser, record.reason_code) == ("my eager", "not-found")


def test_a_record_that_has_its_group_is_read_as_written(tmp_path):
    write_line(tmp_path, id="a/b/c/d=e", group="mine", reason="not found: a weight")
    record = read_records(tmp_path, print)[1]
    assert (record.group, record.axes, record.reason_code) == ("mine", {}, None)


def test_text_from_a_file_name_that_is_not_utf_8_is_read_back(tmp_path):
    write_line(tmp_path, id="a/-/b", reason="caf\udce9", shape={"caf\udce9": "caf\udce9"})
    record = read_records(tmp_path, print)[1]
    assert (record.reason, record.shape) == ("caf\udce9", {"caf\udce9": "caf\udce9"})


def test_a_new_record_has_the_group_and_axes_that_a_released_one_is_given(planner):
    manifest = """
        fusers: [eager, jit]
        modes: [eval, train]
        threads: [1, all]
        benchmarks: {model: mlp}
    """
    members = [member for group in planner.groups(dedent(manifest)) for member in group.members]
    records = [lost(member, "its worker died").record for member in members]
    assert len({record.group for record in records}) == len(records) // 2
    for record in records:
        line = json.loads(to_line(record))
        del line["group"], line["axes"], line["fuser_kind"]
        assert record_from_json(line) == record
