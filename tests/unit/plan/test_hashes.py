"""The hashes that `--resume` and `merge` compare keep their released values."""

import dataclasses

import pytest

from benchcell.cells import Side
from benchcell.manifest import kinds, settings
from benchcell.plan import hashing, shards
from benchcell.results import fingerprint as fingerprint_module

PLAIN = "benchmarks: {model: mlp}\n"
EVERY_SETTING = """\
fusers: [eager, {name: q, use: inductor, options: {freezing: true}, env: {B: 2}}]
modes: train
dtypes: half
threads: all
dynamic: batch
timeout: 1m
memory_limit: 2GB
precision: 1%
budget: 5s
threshold: 3%
check: false
tolerance: 0.01
min_snr_db: 12
allocator: system
env: {A: 1}
pythonpath: /
preload: json
seed: 7
skip: {fuser: q, reason: slow}
benchmarks: {model: mlp, shapes: {batch: 2}}
"""


@pytest.fixture(autouse=True)
def _same_environment_as_the_release(monkeypatch):
    monkeypatch.setattr(fingerprint_module, "torch_variables", dict)
    monkeypatch.setattr(fingerprint_module, "__version__", "0.1.0")


def hashes(groups):
    """The last cell's fingerprint, and the plan's digest."""
    members, stopping = groups[0].members, groups[0].stopping
    fingerprint = fingerprint_module.fingerprint(members[-1], members[0], stopping, {"a": 1}, {})
    return fingerprint, shards.take(groups, 1, 2)[0].plan


@pytest.mark.parametrize(
    ("manifest", "released"),
    [
        (PLAIN, ("554e22573954-44136fa355b3-f9d86028c6e0", "c452fdb22b75b8cb")),
        (EVERY_SETTING, ("e3f0c0fa9cd4-44136fa355b3-f9d86028c6e0", "c106c9d83f87f4d5")),
    ],
    ids=["plain", "every setting"],
)
def test_both_hashes_are_those_of_the_first_release(planner, manifest, released):
    assert hashes(planner.groups(manifest)) == released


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
    ("cache", "row", "changed"),
    [
        ("warm", {}, [False, False]),
        ("cold", {}, [True, True]),
        ("cold", {"holds_paths": True}, [True, False]),
        ("cold", {"changes_result": False}, [False, False]),
    ],
)
def test_a_new_setting_is_hashed_only_away_from_its_default(
    planner, monkeypatch, cache, row, changed
):
    (group,) = planner.groups(PLAIN)
    before = hashes([group])
    destination = settings.Destination(SideWithCache, "cache", "warm")
    setting = settings.Setting("cache", "", kinds.one_of(["warm", "cold"]), destination, **row)
    monkeypatch.setattr(settings, "SETTINGS", (*settings.SETTINGS, setting))
    released = hashing._FIRST_RELEASE_FIELDS
    monkeypatch.setitem(released, SideWithCache, released[Side])
    members = tuple(
        dataclasses.replace(member, side=SideWithCache(**vars(member.side), cache=cache))
        for member in group.members
    )
    after = hashes([dataclasses.replace(group, members=members)])
    assert [old != new for old, new in zip(before, after)] == changed
