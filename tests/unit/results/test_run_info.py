"""run.json is read as far as it is valid, and never stops a report."""

import contextlib
import dataclasses
import json

import pytest
from project import ROOT

from benchcell.manifest.overrides import Overrides
from benchcell.manifest.plan.shards import Shard
from benchcell.manifest.targets import load_targets
from benchcell.results.folder import Folder
from benchcell.results.records import to_json
from benchcell.results.run_info import RunInfo, WorkerFacts, read_info


def read(folder, data):
    (folder / "run.json").write_text(json.dumps(data))
    return read_info(folder)


def test_it_reads_back_as_it_was_written(tmp_path):
    info = dataclasses.replace(
        RunInfo.starting_now(["run", "caf\udce9"], "abc"),
        shard=Shard(1, 2, "digest", {"net/-/eager": 0}),
        workers={"tcp://127.0.0.1:1": WorkerFacts({"cpus": 2}, {"OMP_NUM_THREADS": "1"})},
    )
    with contextlib.closing(Folder(tmp_path)) as folder:
        folder.write_info(info)
    assert read_info(tmp_path) == info


def test_a_released_file_keeps_its_keys_and_values():
    folder = ROOT / "tests/fixtures/format-1"
    written = json.loads(to_json(read_info(folder).to_dict()))
    assert written.items() >= json.loads((folder / "run.json").read_text()).items()


def test_a_new_file_describes_a_benchmark_with_the_released_keys():
    (released, *_) = read_info(ROOT / "tests/fixtures/format-1").benchmarks
    benchmarks = load_targets(["mlp"], Overrides(), print)
    (new,) = RunInfo.starting_now(["run"], None, benchmarks).benchmarks
    assert released.keys() <= new.keys()


def test_a_released_comparison_took_turns_if_it_has_thresholds(tmp_path):
    assert read(tmp_path, {"thresholds": {}}).in_turns
    assert not read(tmp_path, {"command": ["diff", "a", "b"]}).in_turns
    assert not read(tmp_path, {"thresholds": {}, "in_turns": False}).in_turns


def test_a_damaged_value_does_not_lose_the_others(tmp_path):
    info = read(tmp_path, {"header": 3, "shard": {"index": 1}, "git_commit": "abc", "later": 1})
    assert info == RunInfo(git_commit="abc")


@pytest.mark.parametrize("content", [b"", b'{"started": "2', b"[1]", b"\xff\xfe\xfd", b"null"])
def test_a_missing_or_unreadable_file_is_empty(tmp_path, content):
    assert read_info(tmp_path) == RunInfo()
    (tmp_path / "run.json").write_bytes(content)
    assert read_info(tmp_path) == RunInfo()
