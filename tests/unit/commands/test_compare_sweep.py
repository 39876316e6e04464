"""`compare` with --resume, and with --shard and `merge`, through the fake runner.

Each command runs git many times, so only the main cases are in the fast tier.
"""

import pytest
from fake_runner import Script
from project import read_lines

from benchcell.results.saved import read_saved
from benchcell_child.contract.messages import Build, Finished
from benchcell_child.contract.paths import file_digest

CELLS = ["a/-/eager", "b/-/eager", "c/-/eager"]
COMPARE = ["compare", "bench.json", "--base", "base"]


@pytest.fixture
def project(scripted):
    """A repository whose working tree has made `a` slower than it is at the tag `base`."""
    scripted.write_manifest("abc", env={"DATA": str(scripted.path / "data")})
    scripted.write("data.txt", "tracked")
    scripted.git("tag", "base", scripted.commit())
    scripted.commit(a=2)
    return scripted


def judged(result):
    """Returns what the comparison decided, in the order of its lines."""
    keys = ("id", "verdict", "time_ratio", "time_ratio_interval", "metrics")
    return [[line[key] for key in keys] for line in result.comparisons.values()], result.code


def run_shards(project, count, *flags):
    return [
        project.call(*COMPARE, *flags, "--shard", f"{index}/{count}", out=f"shard-{index}")
        for index in range(1, count + 1)
    ]


def merge(project, shards):
    return project.call("merge", *(shard.out for shard in shards), out="merged")


def test_an_interrupted_comparison_resumes_to_the_result_of_one_job(project):
    whole = project.call(*COMPARE, out="whole")
    project.behaviour = {"b/-/eager": "ctrl-c"}
    stopped = project.call(*COMPARE)
    assert (stopped.code, list(stopped.comparisons)) == (130, CELLS[:1])
    with (stopped.out / "comparison.jsonl").open("a") as file:
        file.write('{"format": 1, "id": "b/-/ea')
    project.behaviour = {}
    resumed = project.resume_as_told(stopped)
    assert (judged(resumed), project.measured) == (judged(whole), CELLS[1:])
    assert resumed.code == 1
    assert (resumed.out / "summary.md").read_text() == (whole.out / "summary.md").read_text()
    project.write("behaviour.json", {})  # an uncommitted fix
    assert (project.resume_as_told(stopped).code, project.measured) == (0, CELLS)


def test_a_failed_cell_is_tried_again_and_an_inconclusive_one_is_not(project):
    project.commit(a="crash", b="noisy")
    first = project.call(*COMPARE, "--budget", "0")
    resumed = project.call(*COMPARE, "--budget", "0", "--resume")
    assert (judged(resumed), project.measured) == (judged(first), CELLS[:1])
    assert resumed.comparisons["b/-/eager"]["verdict"] == "inconclusive"


@pytest.mark.parametrize(
    ("change", "flags", "reason"),
    [
        (lambda project: project.commit(), [], "a side's commit"),
        (lambda project: project.git("tag", "-f", "base", "HEAD"), [], "a side's commit"),
        (lambda project: project.write("data.txt", "edited"), [], "tracked files"),
        (lambda project: None, ["--build", "true"], "--build changed"),
        (lambda project: None, ["--gate", "memory"], "the settings changed"),
        (lambda project: None, ["--threshold", "20%"], "the settings changed"),
        (lambda project: setattr(project, "build", Build("steady", "3.11", "9")), [], "torch"),
    ],
)
@pytest.mark.slow
def test_a_changed_side_is_not_resumed_as_if_unchanged(project, change, flags, reason):
    project.call(*COMPARE)
    change(project)
    resumed = project.call(*COMPARE, *flags, "--resume")
    assert (project.measured, list(resumed.comparisons)) == (CELLS, CELLS)
    assert reason in resumed.stderr


def imports(project, path):
    report = Finished(sources={str(path): file_digest(path)})
    project.behaviour = dict.fromkeys(["b/-/eager", "c/-/eager"], Script(report=report))


@pytest.mark.slow
def test_an_untracked_file_matters_only_to_the_cells_that_imported_it(project):
    imports(project, project.write("helper.py", "one"))
    project.call(*COMPARE)
    project.write("notes.txt", "unrelated")
    project.call(*COMPARE, "--resume")
    assert project.measured == []
    imports(project, project.write("helper.py", "two"))
    project.call(*COMPARE, "--resume")
    assert project.measured == CELLS[1:]


@pytest.mark.slow
def test_a_package_that_was_upgraded_in_a_sides_environment_is_noticed(project):
    flags = ["--head-python", project.write_interpreter("env/bin"), "--resume"]
    project.call(*COMPARE, *flags)
    project.write("env/lib/python3.11/site-packages/library-2.0.dist-info/METADATA", "")
    assert "a library, torch or Python changed" in project.call(*COMPARE, *flags).stderr


@pytest.mark.slow
def test_cells_that_are_no_longer_in_the_manifest_do_not_decide_the_result(project):
    project.call(*COMPARE)
    project.write_manifest("bc")
    resumed = project.call(*COMPARE, "--resume")
    assert (list(resumed.comparisons), resumed.code) == (CELLS[1:], 0)
    assert read_lines(resumed.out / "dropped.jsonl")[0]["verdict"] == "slower"


def test_a_filter_does_not_turn_a_failed_comparison_into_a_pass(project):
    before = project.call(*COMPARE).comparisons
    resumed = project.call(*COMPARE, "--resume", "--cell", "b/-/eager")
    assert (resumed.code, resumed.comparisons, project.measured) == (1, before, [])
    project.write("data.txt", "edited")
    resumed = project.call(*COMPARE, "--resume", "--cell", "b/-/eager")
    assert (resumed.code, list(resumed.comparisons), project.measured) == (1, CELLS, CELLS[1:2])
    assert read_lines(resumed.out / "dropped.jsonl") == [before["b/-/eager"]]
    assert "out of date: 2 verdicts" in (resumed.out / "summary.md").read_text()


@pytest.mark.slow
def test_a_filter_does_not_bring_outdated_verdicts_into_a_merge(project):
    project.commit()
    shards = run_shards(project, 1)
    project.write("data.txt", "edited")
    run_shards(project, 1, "--resume", "--cell", "b/-/eager")
    merged = merge(project, shards)
    assert (merged.code, list(merged.comparisons)) == (1, CELLS[1:2])


@pytest.mark.parametrize(
    ("head", "flags", "code"),
    [
        ({"a": 2, "c": "crash"}, [], 1),
        ({"b": "noisy"}, [], 0),
        ({"b": "noisy"}, ["--strict"], 3),
    ],
)
def test_merged_shards_give_the_intervals_verdicts_and_code_of_one_job(project, head, flags, code):
    project.commit(**head)
    flags = [*flags, "--budget", "0"]
    whole = project.call(*COMPARE, *flags)
    shards = run_shards(project, 2, *flags)
    assert [len(shard.comparisons) for shard in shards] == [1, 2]
    (shards[1].out / "logs/cell.log").write_text("printed")
    merged = merge(project, shards[::-1])
    assert (judged(merged), merged.code) == (judged(whole), code)
    assert (merged.out / "summary.md").read_text() == (whole.out / "summary.md").read_text()
    assert (merged.out / "logs/cell.log").read_text() == "printed"


@pytest.mark.slow
def test_a_shard_with_nothing_to_compare_passes_and_the_merge_decides(project):
    project.behaviour = dict.fromkeys(CELLS, "skipped by the model")
    shards = run_shards(project, 4)
    assert ([shard.code for shard in shards], merge(project, shards).code) == ([0] * 4, 3)


@pytest.mark.parametrize(
    "change",
    [
        lambda project: project.git("tag", "-f", "base", "HEAD"),
        lambda project: project.write("data.txt", "edited"),
        lambda project: imports(project, project.write("helper.py", "two")),
    ],
)
@pytest.mark.slow
def test_a_shard_that_compared_other_sides_fails_the_merge(project, change):
    project.commit()
    imports(project, project.write("helper.py", "one"))
    first, second, _ = run_shards(project, 3)
    change(project)
    merged = merge(project, [first, second, project.call(*COMPARE, "--shard", "3/3")])
    assert (merged.code, list(merged.comparisons)) == (1, CELLS[:2])
    assert "is from another plan" in merged.stderr
    for text in (merged.stdout, (merged.out / "summary.md").read_text()):
        assert "shard 3/3 is missing" in text and "1 of 3 cells has no result" in text
        assert "no regression" not in text.lower()
    assert read_saved(first.out, print).missing == []


@pytest.mark.slow
def test_an_unfinished_shard_fails_the_merge_until_it_is_resumed(project):
    project.commit()
    project.behaviour = {"c/-/eager": "ctrl-c"}
    shards = run_shards(project, 2)
    early = project.call("merge", *(shard.out for shard in shards), out="early")
    assert (early.code, "is unfinished" in early.stderr) == (1, True)
    project.behaviour = {}
    project.resume_as_told(shards[1])
    assert (project.measured, merge(project, shards).code) == (CELLS[2:], 0)


@pytest.mark.parametrize("flags", [["--shard", "3/2"], ["--build-timeout", "soon"]])
def test_a_bad_option_is_refused_before_a_folder_is_made(scripted, flags):
    result = scripted.call(*COMPARE, *flags)
    assert (result.code, flags[0] in result.stderr, result.out.exists()) == (2, True, False)


@pytest.mark.slow
def test_a_gated_verdict_survives_resume_and_merge(project):
    def more_memory_on_the_head(member):
        return Script(memory_bytes=10**8 if member.side.tree.root == str(project.path) else 10**7)

    project.commit()
    project.behaviour = {"b/-/eager": more_memory_on_the_head}
    gate = ["--gate", "memory"]
    whole = project.call(*COMPARE, *gate)
    assert (whole.comparisons["b/-/eager"]["verdict"], whole.code) == ("worse", 1)
    expected = judged(whole)
    assert (judged(project.call(*COMPARE, *gate, "--resume")), project.measured) == (expected, [])
    shards = run_shards(project, 2, *gate)
    assert judged(merge(project, shards)) == expected
    ungated = project.call(*COMPARE, "--shard", "2/2", out="ungated")
    assert "another plan" in project.call("merge", shards[0].out, ungated.out, out="mixed").stderr
