"""No row is lost or doubled, whatever happens to the driver, the disk or stdout."""

import json
import os
import resource
import signal

import pytest
from project import read_lines, suggested_command, wait_until

RUN = ["run", "bench.json", "--quick", "--out", "out"]


def write_manifest(project, count=5, **settings):
    """Plans cells n=1, n=2 and so on. A test can hold up or fail each one with a file."""
    benchmark = {"model": "faults.py:gated", "shapes": {"n": list(range(1, count + 1))}}
    project.write("bench.json", {"fusers": "eager", "benchmarks": benchmark, **settings})


def pids(result):
    return {r["shape"]["n"]: r["processes"] and r["processes"][0]["pid"] for r in result.records}


def stopped_at(project, n, signal_number, *flags):
    """Starts a run, and sends it the signal while it is building cell n."""
    gate = project.write(f"gate-{n}", "")
    driver = project.start(*RUN, *flags)
    wait_until((project.path / f"reached-{n}").exists)
    driver.send_signal(signal_number)
    result = project.finish(driver)
    gate.unlink()
    return result


def test_resume_after_a_kill_runs_the_rest_retries_failures_and_doubles_nothing(project, launch):
    write_manifest(project, check=False)
    failure = project.write("fail-2", "")
    killed = stopped_at(project, 3, signal.SIGKILL, "--launch", launch)
    before = pids(killed)
    assert [record["status"] for record in killed.records] == ["ok", "error"]
    with (killed.out / "results.jsonl").open("a") as file:
        file.write('{"format": 1, "id": "gated/n=3/ea')
    failure.unlink()
    resumed = project.call(*RUN, "--resume", "--launch", launch)
    assert [(r["shape"]["n"], r["status"]) for r in resumed.records] == [
        (n, "ok") for n in range(1, 6)
    ]
    assert (pids(resumed)[1], resumed.code) == (before[1], 0)
    assert "5 cells: 5 ok" in resumed.stdout
    project.assert_nothing_left()


def test_ctrl_c_prints_the_table_so_far_and_a_command_that_resumes(project):
    write_manifest(project, 3)
    stopped = stopped_at(project, 3, signal.SIGINT)
    assert stopped.code == 130
    assert "1 of 3 cells has no result. The others: 2 ok" in stopped.stdout
    assert len(project.call(*suggested_command(stopped.stderr, "--resume")).records) == 3


@pytest.mark.slow
def test_resume_reruns_what_a_change_has_made_out_of_date_and_says_why(project, launch):
    project.write("helper.py", "SIZE = 4")
    project.write("mine.py", "import helper, torch\nnet = lambda n: (abs, torch.ones(helper.SIZE))")
    other_torch = "import torch\nif __import__('os').path.exists('new'): torch.__version__ += '.1'"
    project.write("patch.py", other_torch)
    mine = {"model": "mine.py:net", "shapes": {"n": 1}}
    manifest = {"fusers": "eager", "check": False, "pythonpath": ".", "preload": "patch"}
    manifest["benchmarks"] = [mine, {"model": "pointwise", "shapes": {"n": 2}}]
    project.write("bench.json", manifest)
    before = pids(project.call(*RUN, "--launch", launch))

    def reruns(why, caller=project):
        nonlocal before
        result = caller.call(*RUN, "--resume", "--launch", launch)
        assert why in result.stderr
        changed = {n for n, pid in pids(result).items() if pid != before[n]}
        before = pids(result)
        return changed

    project.write("helper.py", "SIZE = 5")
    assert reruns("source") == {1}
    mine["seed"] = 1
    project.write("bench.json", manifest)
    assert reruns("settings") == {1}
    project.write("new", "")
    # Only a new template sees the new version.
    assert reruns("torch", project.standalone) == {1, 2}


@pytest.mark.slow
def test_resume_keeps_filtered_cells_and_sets_aside_those_no_longer_planned(project):
    write_manifest(project, 3)
    project.call(*RUN)
    write_manifest(project, 2)
    result = project.call(*RUN, "--resume", "-k", "n=1")
    assert [record["shape"]["n"] for record in result.records] == [1, 2]
    assert [record["shape"]["n"] for record in read_lines(result.out / "dropped.jsonl")] == [3]


@pytest.mark.slow
def test_a_search_that_is_terminated_resumes_with_the_searches_that_it_had_finished(project):
    gate = project.write("gate-2", "")
    words = ["fastest", "faults.py:gated", "--shape", "n=1,2", "--fusers", "eager", "--out", "out"]
    driver = project.start(*words)
    wait_until((project.path / "reached-2").exists)
    driver.send_signal(signal.SIGTERM)
    stopped = project.finish(driver)
    (first,) = stopped.records
    assert (stopped.code, "eager is fastest" in stopped.stdout) == (128 + signal.SIGTERM, True)
    gate.unlink()
    resumed = project.call("fastest", "--resume", "--out", "out")
    assert (resumed.code, resumed.records[0], len(resumed.records)) == (0, first, 2)


@pytest.mark.slow
def test_resume_reruns_an_outdated_group_whole_despite_a_filter(project):
    project.write("mine.py", "from zoo import declines as net")
    fusers = ["eager", "jit", "own_fusers.py:faithful"]
    project.write("bench.json", {"fusers": fusers, "benchmarks": {"model": "mine.py:net"}})
    assert project.call(*RUN).code == 3
    project.write("mine.py", "from zoo import small as net")
    assert [r["status"] for r in project.call(*RUN, "--resume", "-k", "jit").records] == ["ok"] * 3


def test_a_folder_that_holds_results_or_is_in_use_is_refused(project):
    write_manifest(project, 2)
    gate = project.write("gate-2", "")
    first = project.start(*RUN)
    wait_until((project.path / "reached-2").exists)
    second = project.standalone.call(*RUN, "--resume")
    gate.unlink()
    project.finish(first)
    third = project.call(*RUN)
    assert (first.returncode, second.code, third.code) == (0, 2, 2)
    assert "another benchcell" in second.stderr
    assert "--resume" in third.stderr
    assert len(third.records) == 2


def test_a_folder_that_cannot_be_made_is_refused_before_anything_runs(project):
    write_manifest(project)
    result = project.call("run", "bench.json", "--out", "bench.json/out")
    assert (result.code, (project.path / "reached-1").exists()) == (2, False)
    assert "bench.json/out" in result.stderr


def test_a_full_disk_exits_4_and_leaves_whole_lines_to_resume_from(project):
    # The skipped cells fill the file quickly, because each of their records holds the reason.
    skip = {"shape": {"n": list(range(2, 40))}, "reason": "long " * 800}
    write_manifest(project, 40, check=False, skip=skip)

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    full = project.standalone.call(
        *RUN, preexec_fn=small_disk, env={"PYTHONDONTWRITEBYTECODE": "1"}
    )
    assert full.code == 4
    assert "out/results.jsonl" in full.stderr
    assert 0 < len(full.records) < 40
    project.assert_nothing_left()
    assert len(project.call(*RUN, "--resume").records) == 40


@pytest.mark.parametrize("how", ["no reader", "no descriptor"])
def test_a_closed_stdout_is_a_clear_error_and_the_results_are_whole(project, how):
    write_manifest(project, 2, skip={"reason": "only the output matters here"})
    reader, writer = os.pipe()
    os.close(reader)
    closing = (lambda: os.close(1)) if how == "no descriptor" else None
    result = project.standalone.call(*RUN, stdout=writer, preexec_fn=closing)
    os.close(writer)
    assert (result.code, len(result.records)) == (4, 2)
    assert "stdout" in result.stderr


def test_run_json_records_torchs_variables_and_no_others(project):
    write_manifest(project, 1, env={"HF_TOKEN": "hunter2"})
    result = project.standalone.call(
        *RUN, env={"ATEN_CPU_CAPABILITY": "default", "API_SECRET": "hunter2"}
    )
    text = (result.out / "run.json").read_text()
    assert json.loads(text)["environment"]["ATEN_CPU_CAPABILITY"] == "default"
    assert "hunter2" not in text + json.dumps(result.records)
