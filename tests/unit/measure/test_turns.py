"""Taking turns, without processes."""

import random

import pytest

from benchcell.measure.turns import rounds_for, take_rounds
from benchcell_child.contract.messages import Quantity, Turn


def turn(seconds, compiled=False):
    return Turn({Quantity.TIME: seconds}, 0, seconds, compiled=compiled)


def rounds(times, count=12):
    order = []

    def grant(child):
        order.append(child)
        return times[child](order.count(child))

    return take_rounds(list(times), grant, count, random.Random(0)), order


def steady(_):
    return turn(1.0)


def test_each_round_gives_each_child_one_turn_in_a_shuffled_order():
    _, order = rounds(dict.fromkeys("abc", steady))
    each = ["".join(order[i : i + 3]) for i in range(0, len(order), 3)]
    assert [sorted(one) for one in each] == [list("abc")] * 12
    assert len(set(each)) > 2


@pytest.mark.parametrize("slow", [4, 7, 11])
def test_rounds_are_taken_again_while_a_child_is_getting_faster(slow):
    taken, _ = rounds({"a": steady, "b": lambda n: turn(5.0 if n <= slow else 1.0)})
    assert taken["b"] == ([turn(1.0)] * 12, True)


@pytest.mark.parametrize("rate", [0.95, 1.05])
def test_a_child_that_keeps_drifting_is_given_up_on(rate):
    taken, order = rounds({"a": lambda n: turn(rate**n)})
    assert (taken["a"][1], len(order)) == (False, 36)


def test_a_turn_that_compiled_is_never_kept_as_settled():
    taken, _ = rounds({"once": lambda n: turn(1.0, compiled=n == 5)})
    assert not any(one.compiled for one in taken["once"][0])
    taken, _ = rounds({"always": lambda n: turn(1.0, compiled=True)})
    assert not taken["always"][1]


def test_a_child_that_fails_leaves_the_others_their_rounds():
    taken, _ = rounds({"a": steady, "b": lambda n: turn(1.0) if n < 3 else None})
    assert {child: len(turns) for child, (turns, _) in taken.items()} == {"a": 12}


def test_slow_calls_get_few_rounds_and_slow_builds_get_many():
    assert (rounds_for(1e-5, 0.05), rounds_for(10, 45), rounds_for(1e-3, 120)) == (12, 3, 48)
