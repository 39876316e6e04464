"""What an earlier release saved means the same beside today's results."""

import json

import pytest
from project import FIXTURES, read_lines

from benchcell.analysis.verdicts import compare_saved
from benchcell.results import upgrade
from benchcell.results.decoding import record_from_json
from benchcell.results.records import to_line
from benchcell.results.saved import read_saved

BREAKS = "graph_break/-/aot_eager"


def line_of(folder, cell_id):
    return next(
        one for one in read_lines(FIXTURES / folder / "results.jsonl") if one["id"] == cell_id
    )


def test_only_the_first_releases_graph_breaks_are_not_compared_even_when_saved_again():
    first, second = (
        record_from_json(line_of(name, BREAKS)) for name in ("format-1-run", "release-2-run")
    )
    today = json.loads(to_line(second))
    del today["evidence"]["graph_break_counter"]
    today["evidence"]["graph_breaks"] += 1
    today = record_from_json(today)
    assert compare_saved(BREAKS, second, today).verdict == "broken"
    for old in (first, record_from_json(json.loads(to_line(first)))):
        comparison = compare_saved(BREAKS, old, today)
        assert (comparison.verdict, "not compared" in comparison.reason) == ("same", True)


@pytest.mark.parametrize(
    ("value", "old", "written"),
    [(None, "None", "None"), ([None], '["None"]', "[None]"), ("None", "None", "'None'")],
)
def test_a_cell_whose_shape_said_none_has_todays_id(scripted, value, old, written):
    cell_id = f"a/n={old}/eager"
    line = line_of("release-2-run", "steady/n=8/eager")
    line |= {"id": cell_id, "group": f"a/n={old}", "shape": {"n": value}}
    scripted.write("old/results.jsonl", json.dumps(line) + "\n")
    scripted.write("old/run.json", {"benchcell": "0.1.0", "planned": [cell_id]})
    saved = read_saved(scripted.path / "old", pytest.fail)
    (new,) = scripted.call("run", "nets.py:a", "--fusers=eager", f"--shape=n={written}").records
    assert [(one.id, one.group) for one in saved.records] == [(new["id"], new["group"])]


@pytest.mark.parametrize("data", [None, 3, "text", [1], {"id": 3}, {"thresholds": {}, "header": 3}])
def test_damaged_data_is_left_for_decoding_to_refuse(tmp_path, data):
    assert upgrade.record(data) == upgrade.comparison(data) == upgrade.fastest(data) == data
    assert upgrade.run_info(data, tmp_path) == data
