"""`fastest` with --resume, and with --shard and `merge`, through the fake runner."""

import json

import pytest
from fake_runner import Script
from project import read_lines

from benchcell.search.ways.table import WAYS
from benchcell_child.contract.checks import Accuracy, CheckResult

TIMES = {"eager": 10, "jit": 8, "onednn": 2, "te": 5}
SEARCH = ["fastest", "bench.json", "--fusers", ",".join(TIMES)]


@pytest.fixture
def project(scripted):
    scripted.write_manifest("ab")
    scripted.behaviour = {f"{name}/-/{way}": ms for name in "ab" for way, ms in TIMES.items()}
    return scripted


def answers(result):
    return json.loads((result.out / "fastest.json").read_text())


def ids(result):
    return [record["id"] for record in result.records]


def interrupted_at(project, cell_id, *words):
    usual, project.behaviour[cell_id] = project.behaviour[cell_id], "ctrl-c"
    stopped = project.call(*words)
    project.behaviour[cell_id] = usual
    return stopped


def test_an_interrupted_search_shows_and_keeps_its_ways_and_resumes_to_the_same_answer(project):
    whole = project.call(*SEARCH, out="whole")
    stopped = interrupted_at(project, "b/-/onednn", *SEARCH)
    assert (stopped.code, ids(stopped), answers(stopped)) == (
        130,
        ids(whole)[:6],
        answers(whole)[:1],
    )
    assert "onednn is fastest" in stopped.stdout and "1 of 2 cases" in stopped.stdout
    assert "1.25x" in stopped.stdout.rpartition("onednn")[2]  # jit, of the unfinished search
    resumed = project.resume_as_told(stopped)
    assert project.measured == ["b/-/eager", "b/-/onednn", "b/-/te"]
    assert (resumed.code, ids(resumed), answers(resumed)) == (0, ids(whole), answers(whole))
    assert not (resumed.out / "dropped.jsonl").exists()


def test_a_wrong_way_is_not_tried_again_and_a_crashed_one_is(project):
    wrong = Script(check=CheckResult(Accuracy(snr_db=3.0), problem="it differs"))
    project.behaviour |= {"a/-/jit": wrong, "a/-/onednn": "crash"}
    stopped = interrupted_at(project, "a/-/te", *SEARCH, "-k", "^a")
    project.behaviour["a/-/onednn"] = 2
    resumed = project.resume_as_told(stopped)
    assert "a/-/jit" not in project.measured
    assert (resumed["a/-/jit"]["status"], answers(resumed)[0]["fuser"]) == ("wrong", "onednn")
    assert [line["status"] for line in read_lines(resumed.out / "dropped.jsonl")] == ["crashed"]


def test_a_finished_search_of_the_table_is_kept_and_can_still_write_its_winner(scripted):
    scripted.behaviour = {f"a/-/{way.name}": 10 for way in WAYS} | {"a/-/jit": 2}
    before = scripted.call("fastest", "nets.py:a").records
    resumed = scripted.call("fastest", "--resume", "--output", "fast.py")
    assert (resumed.code, resumed.records, scripted.measured) == (0, before, [])
    assert "jit is fastest" in (scripted.path / "fast.py").read_text()


def test_ways_that_the_time_limit_left_out_are_tried_on_resuming(project):
    project.behaviour |= dict.fromkeys(["a/-/jit", "a/-/onednn"], Script(0.005, prepare_s=4))
    project.behaviour["a/-/te"] = 1
    first = project.call(*SEARCH, "-k", "^a", "--time-limit", "14s")
    assert list(answers(first)[0]["not_tried"]) == ["te"]
    resumed = project.call("fastest", "--resume", "--time-limit", "1h")
    assert (answers(resumed)[0]["fuser"], answers(resumed)[0]["not_tried"]) == ("te", {})


@pytest.mark.parametrize("change", ["model", "floor"])
def test_no_way_is_kept_after_a_change(project, change):
    stopped = interrupted_at(project, "b/-/onednn", *SEARCH)
    before = stopped.records
    if change == "model":
        project.write("nets.py", "def a(): ...\ndef b(): ...")
    resumed = project.call(*SEARCH, "--resume", *["--min-snr-db", "30"] * (change == "floor"))
    assert (len(project.measured), read_lines(resumed.out / "dropped.jsonl")) == (8, before)


def test_a_winner_that_is_no_longer_among_the_ways_does_not_stay(project):
    project.call(*SEARCH)
    resumed = project.call("fastest", "--resume", "--fusers", "eager,jit,te")
    assert [answer["fuser"] for answer in answers(resumed)] == ["te", "te"]


def test_an_answer_whose_winner_has_been_set_aside_is_not_kept(project):
    stale = (project.call(*SEARCH).out / "fastest.json").read_text()
    resumed = project.call("fastest", "--resume", "--fusers", "eager,jit,te")
    (resumed.out / "fastest.json").write_text(stale)
    assert [answer["fuser"] for answer in answers(project.call("fastest", "--resume"))] == [
        "te"
    ] * 2


@pytest.mark.parametrize("words", [["run"], ["run", "bench.json"], ["compare", "--self"]])
def test_another_command_does_not_resume_a_search(project, words):
    before = interrupted_at(project, "b/-/jit", *SEARCH).records
    refused = project.call(*words, "--resume")
    assert (refused.code, refused.records) == (2, before)
    assert "results of `fastest`" in refused.stderr


def test_a_search_does_not_resume_a_run(project):
    before = project.call("run", "bench.json").records
    refused = project.call(*SEARCH, "--resume")
    assert (refused.code, refused.records) == (2, before)


def test_shards_merge_into_the_answers_of_one_job(scripted):
    scripted.write_manifest("ab")
    scripted.behaviour = {"a/-/jit": 0.5, "b/-/onednn": 0.5}
    whole = scripted.call("fastest", "bench.json", out="whole")
    shards = [
        scripted.call("fastest", "bench.json", "--shard", f"{n}/3", out=f"shard-{n}")
        for n in (3, 2, 1)
    ]
    assert [(shard.code, len(answers(shard))) for shard in shards] == [(0, 0), (0, 1), (0, 1)]
    merged = scripted.call("merge", *(shard.out for shard in shards))
    assert (merged.code, ids(merged), answers(merged)) == (0, ids(whole), answers(whole))
    assert "onednn is fastest" in merged.stdout and "ncomplete" not in merged.stdout


def test_an_unfinished_shard_or_one_of_a_run_fails_the_merge(project):
    first = project.call(*SEARCH, "--shard", "1/2", out="first")
    stopped = interrupted_at(project, "b/-/te", *SEARCH, "--shard", "2/2")
    of_run = project.call("run", *SEARCH[1:], "--shard", "2/2", out="run")
    for other, problem in ((stopped, "is unfinished"), (of_run, "another plan")):
        merged = project.call("merge", first.out, other.out, out=problem)
        assert (merged.code, len(answers(merged)), problem in merged.stderr) == (1, 1, True)


def test_output_replaces_only_a_file_that_a_search_wrote(project):
    utils = project.write("utils.py", "def mine(): ...")
    refused = project.call(*SEARCH, "-k", "^a", "--output", "utils.py")
    assert (refused.code, project.host, utils.read_text()) == (2, None, "def mine(): ...")
    for out in ("once", "twice"):
        assert project.call(*SEARCH, "-k", "^a", "--output", "fast.py", out=out).code == 0
