"""Shards cover a plan exactly once, and share its expensive groups evenly."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchcell.cells import Cell, Group, Member, Side
from benchcell.errors import InputError
from benchcell.manifest.plan import shards
from benchcell_child.contract.workload import Fuser, Workload


def group(number, *fusers):
    cells = [Cell(f"{number}/{f}", "", "", Workload("mlp"), Fuser(f, f)) for f in fusers]
    return Group(tuple(Member(cell, Side("python")) for cell in cells))


def shards_of(groups, count):
    return [shards.take(groups, index, count)[1] for index in range(1, count + 1)]


@given(st.lists(st.booleans(), max_size=40), st.integers(1, 9))
def test_every_group_is_in_one_shard_and_the_expensive_ones_are_spread(compiled, count):
    groups = [group(i, "eager", "inductor" if c else "jit") for i, c in enumerate(compiled)]
    assigned = shards_of(groups, count)
    assert sorted(groups.index(g) for shard in assigned for g in shard) == list(range(len(groups)))
    expensive = [sum(compiled[groups.index(g)] for g in shard) for shard in assigned]
    for sizes in (list(map(len, assigned)), expensive):
        assert max(sizes) - min(sizes) <= 1


def test_a_shape_axis_as_long_as_the_shards_is_spread_over_all_of_them():
    groups = [group(i, "eager") for i in range(9)]
    assert all({groups.index(g) % 3 for g in shard} == {0, 1, 2} for shard in shards_of(groups, 3))


@pytest.mark.parametrize("text", ["0/2", "3/2", "1/0", "1", "", "a/b", "-1/2", "1/2/3"])
def test_a_bad_shard_shows_the_spelling(text):
    with pytest.raises(InputError, match="I from 1 to N"):
        shards.parse(text)


def test_shards_are_taken_after_filters(project):
    words = ["list", "pointwise", "--shape", "n=1,2,3,4", "--fusers", "eager", "-k", "n=[24]"]
    listed = [project.call(*words, "--shard", f"{i}/2").stdout.split() for i in (1, 2)]
    assert listed == [["pointwise/n=2/eager"], ["pointwise/n=4/eager"]]
