"""What changes the hashes that `--resume` and `merge` compare."""

import dataclasses
import shutil

import pytest

from benchcell.cells import Side
from benchcell.manifest import kinds, settings
from benchcell.manifest.overrides import Overrides
from benchcell.manifest.plan import shards
from benchcell.manifest.plan.expansion import expand
from benchcell.manifest.targets import load_targets
from benchcell.results import fingerprint as fingerprint_module

PLAIN = "benchmarks: {model: mlp}\n"


def hashes(groups):
    """The last cell's fingerprint, and the plan's digest."""
    members, stopping = groups[0].members, groups[0].stopping
    fingerprint = fingerprint_module.fingerprint(members[-1], members[0], stopping, {"a": 1}, {})
    return fingerprint, shards.take(groups, 1, 2)[0].plan


def test_a_plans_digest_is_the_same_in_another_folder_and_on_another_machine(planner, monkeypatch):
    manifest = "threads: all\nfusers: [eager, m.py:free]\nbenchmarks: {model: m.py:free}"
    here = planner.groups(manifest)
    planner.folder = shutil.copytree(planner.folder, planner.folder / "copy")
    monkeypatch.chdir(planner.folder)
    benchmarks = load_targets(["bench.yaml"], Overrides(), print)
    assert hashes(expand(benchmarks, "/other/python", 64, print))[1] == hashes(here)[1]


@pytest.mark.parametrize(
    ("line", "changes_fingerprint", "changes_digest"),
    [
        ("timeout: 1s", False, False),
        ("memory_limit: 1GB", False, False),
        ("pythonpath: /", True, False),
        ("seed: 1", True, True),
        ("budget: 1s", True, True),
    ],
)
def test_a_setting_changes_the_hashes_only_if_it_changes_the_result(
    planner, line, changes_fingerprint, changes_digest
):
    before, after = hashes(planner.groups(PLAIN)), hashes(planner.groups(PLAIN + line))
    assert (before[0] != after[0], before[1] != after[1]) == (changes_fingerprint, changes_digest)


@dataclasses.dataclass(frozen=True)
class SideWithCache(Side):
    cache: str = "warm"


@pytest.mark.parametrize(
    ("row", "changed"),
    [
        ({}, [True, True]),
        ({"holds_paths": True}, [True, False]),
        ({"changes_result": False}, [False, False]),
    ],
)
def test_a_new_setting_is_hashed_as_its_row_says(planner, monkeypatch, row, changed):
    (group,) = planner.groups(PLAIN)
    destination = settings.Destination(SideWithCache, "cache", "warm")
    setting = settings.Setting("cache", "", kinds.one_of(["warm", "cold"]), destination, **row)
    monkeypatch.setattr(settings, "SETTINGS", (*settings.SETTINGS, setting))

    def hashes_with(cache):
        members = tuple(
            dataclasses.replace(member, side=SideWithCache(**vars(member.side), cache=cache))
            for member in group.members
        )
        return hashes([dataclasses.replace(group, members=members)])

    assert [old != new for old, new in zip(hashes_with("warm"), hashes_with("cold"))] == changed
