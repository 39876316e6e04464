"""The Python API, through the real code and the fake runner."""

import inspect
import json
import re
from pathlib import Path

import pytest

import benchcell
from benchcell.cli.dispatch import parse


@pytest.fixture(autouse=True)
def fake_host(scripted, monkeypatch):
    monkeypatch.setattr("benchcell.api.process_host", scripted.make_host)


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
        ({"shape": {"n": object()}}, "must be a number, text"),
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


def test_compare_returns_typed_comparisons_and_saves_a_command_that_resumes_them(scripted):
    scripted.write_manifest("abc")
    sides = {"base": scripted.commit(), "head": scripted.commit(a=2, b=1.1)}
    options = {"threshold": "20%", "x": "^c", "build": "true", "build_timeout": 60}
    comparisons = benchcell.compare("bench.json", out=scripted.out, **sides, **options)
    assert [one.verdict for one in comparisons] == ["slower", "same"]
    assert comparisons == benchcell.load_comparison(scripted.out)
    assert isinstance(comparisons[0], benchcell.Comparison)
    assert isinstance(comparisons[0].head, benchcell.Record)
    command = json.loads((scripted.out / "run.json").read_text())["command"]
    assert (scripted.call(*command, "--resume").code, scripted.measured) == (1, [])


@pytest.mark.parametrize("name", ["run", "fastest", "compare", "bisect"])
def test_each_function_has_a_keyword_for_every_option_of_its_command(name, capsys):
    with pytest.raises(SystemExit):
        parse([name, "--help"])
    flags = re.findall(r"(?m)^  --?([\w-]+)", capsys.readouterr().out)
    keywords = {word.rstrip("_") for word in inspect.signature(getattr(benchcell, name)).parameters}
    assert keywords - {"target"} == {flag.replace("-", "_") for flag in flags} - {"h"}
    assert {"resume", "jobs", "cluster"} <= keywords


def test_a_bisect_that_was_given_data_resumes_from_its_saved_request(scripted):
    pythons = [scripted.write_interpreter(f"env{ms}", a=ms) for ms in (1, 2)]
    options = {"pythons": pythons, "shape": {"n": ["\U0001f600"]}, "fusers": "eager"}
    found = benchcell.bisect("nets.py:a", **options)
    assert (benchcell.bisect(resume=True).culprits, scripted.measured) == (found.culprits, [])


def test_fastest_takes_a_shard_and_resumes_it(scripted):
    scripted.write_manifest("ab")
    first = benchcell.fastest("bench.json", fusers=["eager", "jit"], shard="2/2", out="found")
    assert [answer.benchmark for answer in first] == ["b"]
    assert (benchcell.fastest(out="found", resume=True), scripted.measured) == (first, [])


def test_compare_and_load_comparison_raise_on_bad_input(scripted):
    with pytest.raises(ValueError, match="the two sides are the same"):
        benchcell.compare("nets.py:a")
    with pytest.raises(ValueError, match="nowhere"):
        benchcell.load_comparison("nowhere")


def test_bisect_returns_what_it_saves_and_resumes_the_commands_folder(scripted):
    commits = [scripted.commit(a=time) for time in (2, 2, 1, 1)]
    scripted.write_manifest("a")
    ends = {"good": commits[0], "bad": commits[-1]}
    found = benchcell.bisect("bench.json", **ends, for_="faster", threshold="10%", out="found")
    assert isinstance(found, benchcell.Bisect)
    assert (found.culprits, found.for_, found.folder) == ((commits[2],), "faster", Path("found"))
    assert found.findings[0].effects[0].reading.ratio == pytest.approx(0.5)
    saved = json.loads(Path("found/bisect.json").read_text())
    assert saved == {**saved, **json.loads(json.dumps(found.to_dict()))}
    flags = ["--good", commits[0], "--bad", "HEAD", "--for", "faster", "--threshold", "10%"]
    resumed = scripted.call("bisect", "bench.json", *flags, "--resume", out="project/found")
    assert (resumed.code, scripted.measured) == (0, [])


@pytest.mark.parametrize(
    ("keywords", "message"),
    [({"for_": "memroy"}, "did you mean 'memory'"), ({"good": "main"}, "--bad")],
)
def test_bisect_refuses_bad_input(keywords, message):
    with pytest.raises(ValueError, match=message):
        benchcell.bisect("bench.json", **keywords)
