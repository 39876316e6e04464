"""`run --shard` and `merge`, through the real code and the fake runner."""

import pytest
from fake_runner import Script

from benchcell_child.contract.messages import Finished

ALL = ["a/-/eager", "b/-/eager", "c/-/eager"]


@pytest.fixture
def shard(scripted):
    scripted.write_manifest("abc")

    def run_shard(which, *flags):
        out = "shard-" + which.replace("/", "-of-")
        return scripted.call("run", "bench.json", "--quick", "--shard", which, *flags, out=out)

    return run_shard


def merge(scripted, *shards):
    result = scripted.call("merge", *(shard.out for shard in shards))
    return result, [record["id"] for record in result.records]


def test_shards_split_the_plan_and_merge_back_into_its_order(scripted, shard):
    first, second = shard("1/2"), shard("2/2")
    result, ids = merge(scripted, second, first)
    assert (first.code, second.code, result.code, ids) == (0, 0, 0, ALL)
    assert result.records == sorted(first.records + second.records, key=lambda line: line["id"])


def test_a_missing_shard_is_named(scripted, shard):
    result, ids = merge(scripted, shard("1/3"), shard("3/3"))
    assert (result.code, ids) == (1, ["a/-/eager", "c/-/eager"])
    assert "shard 2/3 is missing" in result.stderr


def test_a_shard_that_is_named_twice_is_merged_once(scripted, shard):
    first = shard("1/2")
    result, ids = merge(scripted, first, shard("2/2"), first)
    assert (result.code, ids) == (1, ALL)
    assert "shard 1/2" in result.stderr


def test_an_interrupted_shard_is_not_taken_for_complete(scripted, shard):
    scripted.behaviour = {"c/-/eager": "ctrl-c"}
    result, ids = merge(scripted, shard("1/2"), shard("2/2"))
    assert (result.code, ids) == (1, ALL[:2])
    assert "unfinished" in result.stderr


def test_a_shard_with_other_settings_is_left_out(scripted, shard):
    result, ids = merge(scripted, shard("1/3"), shard("2/3", "--precision", "1%"), shard("3/3"))
    assert (result.code, ids) == (1, ["a/-/eager", "c/-/eager"])


def test_a_shard_of_another_commit_is_left_out(scripted, shard):
    scripted.commit()
    first, second = shard("1/3"), shard("2/3")
    other_commit = scripted.commit()
    result, ids = merge(scripted, first, second, shard("3/3"))
    assert (result.code, ids) == (1, ALL[:2])
    assert other_commit[:10] in result.stderr


def test_a_shard_that_imported_another_version_of_a_file_is_left_out(scripted, shard):
    helper = str(scripted.path / "helper.py")
    for cell_id, digest in zip(ALL, ["same", "same", "other"]):
        scripted.behaviour[cell_id] = Script(report=Finished(sources={helper: digest}))
    result, ids = merge(scripted, shard("1/3"), shard("2/3"), shard("3/3"))
    assert (result.code, ids) == (1, ALL[:2])
    assert "helper.py differs" in result.stderr


def test_shards_that_are_empty_or_hold_only_skips_pass_and_merge(scripted, shard):
    scripted.write_manifest("ab", skip={"benchmark": "b", "reason": "later"})
    shards = [shard(f"{index}/3") for index in (1, 2, 3)]
    assert [(result.code, len(result.records)) for result in shards] == [(0, 1), (0, 1), (0, 0)]
    result, ids = merge(scripted, *shards)
    assert (result.code, ids) == (0, ALL[:2])


def test_a_shard_is_not_resumed_in_the_folder_of_another(scripted, shard):
    folder = shard("1/2").out
    result = scripted.call("run", "bench.json", "--shard", "2/2", "--resume", out=folder)
    assert result.code == 2
    assert "holds shard 1/2" in result.stderr


def test_merge_does_not_write_into_a_shard(scripted, shard):
    first = shard("1/2")
    result = scripted.call("merge", first.out, shard("2/2").out, out=first.out)
    assert result.code == 2
    assert "is one of the shards" in result.stderr
