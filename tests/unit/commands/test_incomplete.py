"""A folder that lacks planned cells says so in every format, and resuming loses nothing."""

import json
import os
import shlex
import shutil
from xml.etree import ElementTree

import pytest
from project import FIXTURES

import benchcell
from benchcell.reports.formats import FORMATS
from benchcell.results.saved import read_saved

GAP = "incomplete: 2 of 3 cells have no result"


def stopped_run(scripted, out="out"):
    scripted.write_manifest("abc")
    scripted.behaviour = {"b/-/eager": "ctrl-c"}
    result = scripted.call("run", "bench.json", "--quick", out=out)
    scripted.behaviour = {}
    return result


def two_interpreters(scripted):
    base, head = scripted.write_interpreter("base"), scripted.write_interpreter("head")
    return ["--base-python", base, "--head-python", head]


def stopped_comparison(scripted):
    scripted.write_manifest("abc")
    scripted.behaviour = {"b/-/eager": "ctrl-c"}
    result = scripted.call("compare", "bench.json", *two_interpreters(scripted))
    scripted.behaviour = {}
    return result


def errors_in_junit(scripted, folder):
    suite = ElementTree.fromstring(
        scripted.call_without_out("report", folder, "--format", "junit").stdout
    )
    return [case.get("name") for case in suite.iter("testcase") if case.find("error") is not None]


@pytest.mark.parametrize("stop", [stopped_run, stopped_comparison])
def test_every_format_and_the_python_api_say_what_is_missing(scripted, stop, capsys, monkeypatch):
    monkeypatch.setattr("plotly.offline.get_plotlyjs", str)
    assert GAP in stop(scripted).stdout.lower()
    for name in FORMATS:
        report = scripted.call_without_out("report", scripted.out, "--format", name)
        assert GAP in report.stdout.lower() and GAP in report.stderr, name
        assert "no regression" not in report.stdout
    assert errors_in_junit(scripted, scripted.out) == ["b/-/eager", "c/-/eager"]
    load = benchcell.load if stop is stopped_run else benchcell.load_comparison
    assert len(load(scripted.out)) == 1
    assert GAP in capsys.readouterr().err


def test_a_filter_is_not_a_gap_but_resuming_with_one_does_not_close_a_gap(scripted):
    stopped_run(scripted)
    scripted.call("run", "bench.json", "--quick", "-k", "^b", "--resume")
    assert read_saved(scripted.out, print).missing == ["c/-/eager"]
    filtered = scripted.call("run", "bench.json", "--quick", "-k", "^b", out="filtered")
    assert read_saved(filtered.out, pytest.fail).gap is None


def test_a_run_of_the_first_release_is_checked_against_its_manifest(tmp_path):
    folder = shutil.copytree(FIXTURES / "format-1-run", tmp_path / "run")
    assert read_saved(folder, pytest.fail).gap is None
    first, *others = (folder / "results.jsonl").read_text().splitlines(keepends=True)
    (folder / "results.jsonl").write_text(first)
    assert read_saved(folder, print).missing == [json.loads(line)["id"] for line in others]


def test_a_diff_does_not_pass_over_cells_that_never_ran(scripted):
    stopped = stopped_run(scripted, "stopped").out
    whole = scripted.call("run", "bench.json", "--quick", out="whole").out
    both = scripted.call("diff", stopped, stopped, out="both")
    assert both.code == 3 and f"Verdict: {GAP}" in both.stdout
    assert errors_in_junit(scripted, both.out) == ["b/-/eager", "c/-/eager"]
    head = scripted.call("diff", whole, stopped, out="head")
    assert head.code == 1 and f"The head run is {GAP}" in head.stdout
    base = scripted.call("diff", stopped, whole, out="base")
    assert base.code == 0 and f"Verdict: {GAP}" in base.stdout
    assert scripted.call("diff", stopped, whole, "--strict", out="strict").code == 3
    rerun = read_saved(head.out, print).rerun("a/-/eager")
    assert rerun == "benchcell run bench.json --quick --cell a/-/eager"


def test_a_shard_and_a_merge_that_lacks_one_say_so(scripted):
    scripted.write_manifest("abc")
    result = scripted.call("run", "bench.json", "--quick", "--shard", "1/3", out="shard")
    assert "shard 1/3: merge all the shards" in result.stderr
    shard = result.out
    assert "only shard 1/3" in scripted.call_without_out("report", shard, "--format", "csv").stdout
    assert GAP in scripted.call("merge", shard).stdout.lower()
    assert errors_in_junit(scripted, scripted.out) == ["b/-/eager", "c/-/eager"]
    released = scripted.call("merge", FIXTURES / "format-1-shard-1", out="released")
    assert errors_in_junit(scripted, released.out) == ["missing cells"]


def test_merge_exits_3_if_no_shard_measured_anything(scripted):
    scripted.write_manifest("ab")
    scripted.behaviour = dict.fromkeys(["a/-/eager", "b/-/eager"], "skipped by the model")
    shards = [scripted.call("run", "bench.json", "--shard", f"{i}/2", out=f"s{i}") for i in (1, 2)]
    assert [shard.code for shard in shards] == [0, 0]
    assert scripted.call("merge", *(shard.out for shard in shards)).code == 3


def test_github_benchmark_says_which_failures_it_leaves_out(scripted):
    scripted.write_manifest("ab")
    scripted.behaviour = {"b/-/eager": "crash"}
    scripted.call("run", "bench.json", "--quick")
    report = scripted.call_without_out("report", scripted.out, "--format", "github-benchmark")
    assert "left out: 1 crashed" in json.loads(report.stdout)[0]["extra"]


@pytest.mark.parametrize("command", ["run", "compare"])
@pytest.mark.parametrize("loss", ["folder", "file", "lines"])
def test_results_that_vanish_during_a_command_stop_it(scripted, command, loss):
    def lose_results(member):
        for file in scripted.out.glob("*.jsonl"):
            file.write_text("") if loss == "lines" else file.unlink()
        if loss == "folder":
            shutil.rmtree(scripted.out, ignore_errors=True)
        return 1

    scripted.write_manifest("abc")
    scripted.behaviour = {"b/-/eager": lose_results}
    options = two_interpreters(scripted) if command == "compare" else ["--quick"]
    result = scripted.call(command, "bench.json", *options)
    assert result.code == 4 and "was removed or" in result.stderr
    scripted.behaviour = {}
    resumed = scripted.resume_as_told(result)
    assert resumed.code == 0 and len(resumed.records or resumed.comparisons) == 3


def test_a_refused_comparison_leaves_latest_and_no_folder(scripted):
    scripted.write_manifest("a")
    scripted.call_without_out("run", "bench.json", "--quick")
    before = sorted(os.listdir("bench-results")), os.readlink("bench-results/latest")
    sides = two_interpreters(scripted)
    assert scripted.call_without_out("compare", "bench.json", *sides, "-k", "zzz").code == 2
    assert (sorted(os.listdir("bench-results")), os.readlink("bench-results/latest")) == before


def test_resume_without_a_target_takes_the_saved_command(scripted):
    scripted.behaviour = {"a/n=2/eager": "ctrl-c"}
    words = ["--shape", "n=1,2,3", "nets.py:a", "--fusers=eager", "-xn=3", "--quick"]
    scripted.call_without_out("run", *words)
    scripted.behaviour = {}
    for to_measure in (["a/n=2/eager"], []):  # the second time, it reads what the first one saved
        resumed = scripted.call_without_out("run", "--resume")
        assert (resumed.code, scripted.measured) == (0, to_measure)
        assert "2 cells: 2 ok" in resumed.stdout
    scripted.call_without_out("run", "--resume", "--shape", "n=1,2,3,4")
    assert scripted.measured == ["a/n=4/eager"]


def test_a_comparison_resumes_without_its_target_too(scripted):
    stopped_comparison(scripted)
    assert scripted.call("compare", "--resume").code == 0
    assert scripted.measured == ["b/-/eager", "c/-/eager"]


def test_resume_drops_nothing_if_the_saved_target_is_unknown(scripted):
    stopped_run(scripted)
    (scripted.out / "run.json").unlink()
    refused = scripted.call("run", "--resume")
    assert (refused.code, len(refused.records)) == (2, 1) and "name the target" in refused.stderr


@pytest.mark.parametrize("name", ["-net", "::error::net", "##[error]net"])
def test_an_odd_name_stays_text_and_its_rerun_command_works(scripted, name):
    manifest = {"fusers": "eager", "benchmarks": {"model": "nets.py:a", "name": name}}
    scripted.write("bench.json", manifest)
    scripted.behaviour = {f"{name}/-/eager": "crash"}
    failed = scripted.call("run", "bench.json", "--quick")
    outputs = [failed.stdout, failed.stderr, scripted.call_without_out("list", "bench.json").stdout]
    outputs.append(scripted.call("diff", failed.out, failed.out, out="diff").stdout)
    for line in "\n".join(outputs).splitlines():
        assert not line.lstrip().startswith("::") and "##[" not in line
    if "#" not in name:
        words = shlex.split(failed.stdout.partition(" -m benchcell ")[2].splitlines()[0])
        assert scripted.call(*words, out="again").records[0]["benchmark"] == name


def test_a_stopped_search_for_the_fastest_way_is_incomplete(scripted):
    scripted.behaviour = {"a/n=2/eager": "ctrl-c"}
    scripted.call("fastest", "nets.py:a", "--shape", "n=1,2", "--fusers", "eager,jit")
    assert read_saved(scripted.out, print).gap == "incomplete: the search finished 1 of 2 cases"
    assert errors_in_junit(scripted, scripted.out) == ["missing cells"]
