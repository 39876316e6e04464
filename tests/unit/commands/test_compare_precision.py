"""`compare --precision`, and what a comparison saves about its sides."""

import json
import shlex

import pytest
from fake_runner import Script
from scripted_project import OWN_CODE

from benchcell.results.run_info import read_info


def compare(scripted, *flags, out, **settings):
    """The head is 50% slower, give or take 2% in each process."""

    def behaviour(member):
        if member.side.tree.root != member.side.tree.origin:
            return 1
        return Script(call_s=lambda child, _: 0.0015 * (0.98, 1.02)[child % 2], report=OWN_CODE)

    scripted.write_manifest("a", **settings)
    if not (scripted.path / ".git").exists():
        scripted.commit()
    scripted.behaviour = {"a/-/eager": behaviour}
    result = scripted.call("compare", "bench.json", "--base", "HEAD", *flags, out=out)
    line = result.comparisons["a/-/eager"]
    assert (line["verdict"], result.code) == ("slower", 1)
    return line["time_ratio_interval"][1] / line["time_ratio"] - 1, json.dumps(line["head"])


def test_only_the_option_keeps_sampling_past_a_clear_verdict(scripted):
    usual, head = compare(scripted, out="usual", precision="2.5%")
    assert (usual > 0.03, "imprecise" in head) == (True, False)
    precise, head = compare(scripted, "--precision", "2.5%", out="precise")
    assert (0.02 < precise <= 0.025, "imprecise" in head) == (True, False)


def test_a_precision_that_was_not_reached_is_a_warning(scripted):
    _, head = compare(scripted, "--precision", "1%", "--budget", "0", out="short")
    assert "wider than the 1% asked for; raise `budget`" in head
    _, head = compare(scripted, "--precision", "0.1%", "--budget", "0", out="too fine")
    assert "these sides allow only 0.4%" in head


def test_the_sides_are_saved_with_any_uncommitted_change(scripted):
    scripted.write_manifest("a")
    commit = scripted.commit()
    scripted.write("behaviour.json", {"a": 1})
    info = read_info(scripted.call("compare", "bench.json", "--base", "HEAD").out)
    assert (info.base.commit, info.head.commit) == (commit, commit)
    assert info.base.committed == int(scripted.git("log", "-1", "--format=%ct"))
    assert (info.base.uncommitted, bool(info.head.uncommitted)) == (None, True)


@pytest.mark.slow
def test_the_bisect_that_a_history_prints_finds_the_commit(scripted):
    scripted.write_manifest("ab")
    base = scripted.commit(a=1)
    commits = [scripted.commit(a=time) for time in (1, 1, 1.05, 1.05)]
    for day, head in enumerate([commits[0], commits[3]]):
        sides = ["--base", base, "--head", head, "--precision", "1%"]
        scripted.call("compare", "bench.json", *sides, out=f"nights/{day}")
    text = scripted.call_without_out("report", scripted.path.parent / "nights").stdout
    (command,) = [line for line in text.splitlines() if "benchcell bisect" in line]
    out = scripted.call(*shlex.split(command)[1:]).out
    assert json.loads((out / "bisect.json").read_text())["culprits"] == [commits[2]]
