"""`report` on the shards of one job that were not merged, and on a run that was stopped."""

import dataclasses
from pathlib import Path

import junitparser
import pytest
from saved_nights import night, run, save
from saved_runs import record

from benchcell.manifest.plan.shards import Shard
from benchcell.reports.formats import FORMATS


def shard(index, is_comparison):
    name = f"net{index}"
    part = Shard(index, 3, "plan", {f"{name}/-/eager": index})
    if is_comparison:
        saved = night(0, {name: 1}, shard=part)
    else:
        saved = run(0, [record("eager", name=name, time_s=1e-3)], shard=part)
    return dataclasses.replace(saved, folder=Path(f"shards/{index}"))


def errors(result):
    return junitparser.JUnitXml.fromstring(result.stdout.encode()).errors


@pytest.mark.parametrize("is_comparison", [False, True])
def test_every_format_names_an_absent_shard(project, is_comparison):
    save(project.path, [shard(1, is_comparison), shard(3, is_comparison)])
    for name in FORMATS:
        result = project.call("report", "shards", "--format", name)
        assert result.code == 0
        assert all("shard 2/3 is missing" in text for text in (result.stdout, result.stderr)), name
    assert errors(project.call("report", "shards/1", "shards/3", "--format", "junit"))


def test_one_named_shard_or_all_of_them_are_no_error(project):
    save(project.path, [shard(index, False) for index in (1, 2, 3)])
    for folder in ("shards", "shards/2"):
        result = project.call("report", folder, "--format", "junit")
        assert (errors(result), result.stderr) == (0, "")


@pytest.mark.parametrize("name", ["table", "markdown"])
def test_the_mean_of_a_stopped_run_does_not_claim_every_cell(name):
    records = [record("eager", time_s=2e-3), record("jit", (1.9, 2.1), time_s=1e-3)]
    saved = run(0, records, planned=("net/-/eager", "net/-/jit", "other/-/jit"))
    text = FORMATS[name].render([saved])
    assert "1 of its 1 finished cell" in text
    assert any(line.lstrip("- ").startswith("Incomplete: 1 of 3") for line in text.splitlines())
