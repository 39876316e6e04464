"""merge joins real shards, and says what is wrong with a set of them."""

import json
import shutil

import pytest
from project import Project, read_lines

MANIFEST = {
    "fusers": ["eager", "jit"],
    "benchmarks": {"model": "net.py:net", "shapes": {"n": [1, 2, 3]}},
}
NET = """
import torch, part
def net(n):
    print("built", n)
    return torch.relu, torch.randn(n)
"""


@pytest.fixture(scope="module")
def jobs(shared_project, tmp_path_factory, warm_processes):
    """Shards 1 and 2 of 2, each from its own checkout. Only the first, with two cells, profiles."""
    for index, flags in ((1, ["--profile"]), (2, [])):
        checkout = Project(tmp_path_factory.mktemp("checkout"), warm_processes, models=False)
        checkout.write("net.py", NET)
        checkout.write("part.py", "")
        result = checkout.run(MANIFEST, "--shard", f"{index}/2", *flags)
        assert result.code == 0
        shutil.move(result.out, shared_project.path / f"s{index}")
    shared_project.write("net.py", NET)
    shared_project.write("part.py", "")
    shared_project.write("bench.json", MANIFEST)
    return shared_project


def merge(project, *folders):
    out = project.new_out()
    return project.call("merge", *folders, "--out", out, out=out)


def altered(project, name, file, change):
    """Copies shard 2 under a new name, and applies `change` to the text of one of its files."""
    shutil.copytree(project.path / "s2", project.path / name)
    path = project.path / name / file
    path.write_text(change(path.read_text()))
    return name


def test_merge_joins_records_logs_and_profiles_in_the_plans_order(jobs):
    result = merge(jobs, "s2", "s1")
    assert (result.code, result.stderr) == (0, "")
    assert [r["id"] for r in result.records] == jobs.call("list", "bench.json").stdout.split()
    saved = [r for name in ("s1", "s2") for r in read_lines(jobs.path / name / "results.jsonl")]
    assert [result[record["id"]] for record in saved] == saved
    assert "built 2" in result.log("net/n=2/jit")
    assert len(list(result.out.glob("profiles/*/trace.json"))) == 2
    assert "6 cells: 6 ok" in result.stdout and "UNLIKE" not in result.stdout


def test_a_missing_shard_is_named_here_and_in_later_reports(jobs):
    result = merge(jobs, "s1")
    assert (result.code, len(result.records)) == (1, 2)
    assert "shard 2/2 is missing" in result.stderr
    for name in ("table", "markdown", "html"):
        assert "shard 2/2 is missing" in jobs.call("report", result.out, "--format", name).stdout


def test_a_doubled_shard_is_named_and_recorded_once(jobs):
    result = merge(jobs, "s1", "s2", altered(jobs, "again", "run.json", str))
    assert (result.code, len(result.records)) == (1, 6)
    assert "shard 2/2 is doubled: s2 is used, and again is left out" in result.stderr


def test_an_unfinished_shard_is_not_taken_for_whole(jobs):
    cut = altered(jobs, "cut", "results.jsonl", lambda text: "".join(text.splitlines(True)[:2]))
    result = merge(jobs, "s1", cut)
    assert (result.code, len(result.records)) == (1, 4)
    assert "missing 2 cells, such as net/n=3/eager" in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("change", ["model", "part", "seed", "count"])
def test_a_shard_of_another_plan_is_left_out(jobs, project, change):
    project.write("net.py", NET + "# edited" if change == "model" else NET)
    project.write("part.py", "# edited" if change == "part" else "")
    manifest = {**MANIFEST, "seed": int(change == "seed")}
    other = project.run(manifest, "--shard", "9/9" if change == "count" else "2/2")
    result = merge(jobs, "s1", other.out)
    assert (result.code, len(result.records)) == (1, 2)
    assert "is from another plan than s1" in result.stderr


def test_a_shard_of_another_commit_is_left_out(jobs):
    def at(commit):
        return lambda text: json.dumps({**json.loads(text), "git_commit": commit})

    old, new = (altered(jobs, name, "run.json", at(name)) for name in ("old", "new"))
    assert "it ran at commit new, not old" in merge(jobs, old, new).stderr


def test_unlike_machines_are_pointed_out(jobs):
    far = altered(jobs, "far", "results.jsonl", lambda t: t.replace('"cpu": "', '"cpu": "Other '))
    result = merge(jobs, "s1", far)
    assert (result.code, "UNLIKE" in result.stdout) == (0, True)
    for name in ("markdown", "html"):
        assert "UNLIKE" in jobs.call("report", result.out, "--format", name).stdout


@pytest.mark.slow
def test_shards_that_are_empty_or_only_skipped_pass_and_merge(project):
    project.write("net.py", NET)
    project.write("part.py", "")
    manifest = {**MANIFEST, "skip": [{"shape": {"n": [1, 2]}, "reason": "slow"}]}
    runs = [project.run(manifest, "--shard", f"{i}/4") for i in (1, 2, 3, 4)]
    assert [(run.code, len(run.records)) for run in runs] == [(0, 2), (0, 2), (0, 2), (0, 0)]
    result = merge(project, *(run.out for run in runs))
    assert (result.code, len(result.records)) == (0, 6)


def test_bad_folders_are_refused_and_the_shards_are_left_alone(jobs):
    before = (jobs.path / "s1/results.jsonl").read_bytes()
    assert (merge(jobs, "nowhere").code, merge(jobs, "s1", "nowhere").code) == (2, 1)
    assert jobs.call("merge", "s1", "s2", "--out", "s1").code == 2
    other = jobs.call("run", "bench.json", "--shard", "2/2", "--out", "s1", "--resume")
    assert (other.code, "holds shard 1/2" in other.stderr) == (2, True)
    assert (jobs.path / "s1/results.jsonl").read_bytes() == before
