"""`benchcell.run`, through the real code and the fake runner."""

import functools
import json
from pathlib import Path

import pytest

import benchcell
from benchcell.workflows.session import Session


@pytest.fixture(autouse=True)
def fake_host(scripted, monkeypatch):
    monkeypatch.setattr(
        "benchcell.api.Session", functools.partial(Session, make_host=scripted.make_host)
    )


@pytest.mark.parametrize(
    ("keywords", "ids"),
    [
        ({"shape": "n=1,2"}, ["a/n=1/eager", "a/n=2/eager"]),
        ({"shape": {"n": [1, 2]}, "x": "n=1"}, ["a/n=2/eager"]),
        ({"shape": [{"n": "8"}, {"n": 2}], "k": ["-|n=8"]}, ["a/n=8/eager"]),
        ({"fusers": ("eager", "jit"), "cell": "a/-/jit"}, ["a/-/eager", "a/-/jit"]),
        ({"threads": [1, "2"], "shard": "2/2"}, ["a/-/eager/threads=2"]),
        ({"timeout": 90, "precision": "1%", "budget": 0, "launch": "spawn"}, ["a/-/eager"]),
        ({"quick": None, "cluster": False, "modes": False, "profile": True}, ["a/-/eager"]),
    ],
)
def test_keywords_give_the_same_cells_as_the_saved_command(scripted, keywords, ids):
    scripted.write_manifest("a")
    records = benchcell.run(Path("bench.json"), out=Path("first"), **keywords)
    assert [record.id for record in records] == ids
    assert records == benchcell.load("first")
    again = scripted.call(*json.loads(Path("first/run.json").read_text())["command"])
    fingerprints = [line["fingerprint"] for line in again.records]
    assert fingerprints == [record.fingerprint for record in records]


def test_a_cell_that_fails_is_a_record(scripted):
    scripted.behaviour = {"b/-/eager": "crash"}
    records = benchcell.run(["nets.py:a", "nets.py:b"], fusers="eager")
    assert [record.status for record in records] == ["ok", "crashed"]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"launch": "thread"}, "launch must be fork or spawn"),
        ({"fusers": []}, "fusers is empty"),
        ({"k": []}, "k is empty"),
        ({"out": True}, "out needs a value"),
        ({"quick": "no"}, "quick must be True or False"),
        ({"timeout": "soon"}, "--timeout"),
        ({"shard": 1}, "must be I/N"),
    ],
)
def test_bad_input_raises_before_anything_is_written(scripted, keywords, message):
    with pytest.raises(ValueError, match=message):
        benchcell.run("nets.py:a", **keywords)
    assert [path.name for path in scripted.path.iterdir()] == ["nets.py"]


def test_a_keyword_that_run_does_not_have_is_a_type_error():
    with pytest.raises(TypeError, match="threshold"):
        benchcell.run("nets.py:a", threshold="5%")
