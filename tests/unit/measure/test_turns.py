"""Taking turns, without processes."""

import random

import pytest

from benchcell.measure.turns import (
    RoundPlan,
    fewest_rounds,
    rewarming_samples,
    take_rounds,
    turn_seconds,
)
from benchcell_child.contract.messages import Calls, Quantity, Turn

TURN_S = 0.001  # on the clock of these tests


def turn(seconds, compiled=False):
    return Turn({Quantity.TIME: seconds}, 0, seconds, Calls(1, seconds), compiled=compiled)


def rounds(times, plan=None):
    order = []

    def grant(child):
        order.append(child)
        return times[child](order.count(child))

    plan = plan or RoundPlan(12)
    taken = take_rounds(list(times), grant, plan, random.Random(0), lambda: len(order) * TURN_S)
    return taken, order


def steady(_):
    return turn(1.0)


def rounds_taken(noise, process_spread=0.003, process_s=0.05, **plan):
    chance = random.Random(0)
    times = {"base": steady, "noisy": lambda _: turn(chance.lognormvariate(0, noise))}
    taken, _ = rounds(times, RoundPlan(12, "base", {"noisy": process_spread}, process_s, **plan))
    return len(taken["noisy"][0])


def test_each_round_gives_each_child_one_turn_in_a_shuffled_order():
    _, order = rounds(dict.fromkeys("abc", steady))
    each = ["".join(order[i : i + 3]) for i in range(0, len(order), 3)]
    assert [sorted(one) for one in each] == [list("abc")] * 12
    assert len(set(each)) > 2


@pytest.mark.parametrize("slow", [4, 7, 11])
def test_rounds_are_taken_again_while_a_child_is_getting_faster(slow):
    taken, _ = rounds({"a": steady, "b": lambda n: turn(5.0 if n <= slow else 1.0)})
    assert taken["b"] == ([turn(1.0)] * 12, True)


def test_a_slow_start_is_seen_among_many_rounds_with_stray_turns():
    def slow_start(n):
        return turn((2.0 if n <= 40 else 1.0) * (3 if n % 10 == 0 else 1))

    taken, order = rounds({"a": slow_start}, RoundPlan(120))
    assert (taken["a"][1], len(order)) == (True, 240)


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


def test_noise_between_rounds_gets_more_rounds():
    assert rounds_taken(noise=0.001) == 12
    # 1.25 * 5% / 0.3% * sqrt(50 ms / 2 ms) is 104.
    assert rounds_taken(noise=0.05) == pytest.approx(104, rel=0.25)


def test_rounds_are_not_added_where_the_processes_differ_or_are_cheap():
    assert rounds_taken(noise=0.05, process_spread=0.05) == 12
    assert rounds_taken(noise=0.05, process_s=0.0001) == 12


def test_rounds_stop_at_a_good_enough_error_or_at_the_time_limit():
    # (1.25 * 5% / 1%) ** 2 is 39.
    assert rounds_taken(noise=0.05, process_s=100, good_enough=0.01) == pytest.approx(39, rel=0.5)
    assert rounds_taken(noise=0.05, process_s=100, longest_s=0.061) == 30


def test_slow_calls_get_few_rounds():
    assert [fewest_rounds(call_s) for call_s in (0.05, 0.5, 10)] == [12, 4, 3]
    assert [fewest_rounds(call_s, rewarming=32) for call_s in (0.001, 0.05)] == [6, 12]


def test_turns_are_as_short_as_the_slowest_call_allows():
    seconds = [turn_seconds(call_s) for call_s in (1e-6, 0.001, 0.05)]
    assert seconds == pytest.approx([0.0006, 0.001, 0.003])


@pytest.mark.parametrize(
    ("calls_s", "fusers_differ", "samples"),
    [
        ([1e-5, 2e-5], True, 32),
        ([1e-5, 1e-5], False, 4),
        ([0.045, 0.05], True, 0),
        ([0.03, 0.09], True, 32),  # cold caches would cost the fast one much more
    ],
)
def test_turns_rewarm_for_as_long_as_the_ratio_needs(calls_s, fusers_differ, samples):
    assert rewarming_samples(calls_s, fusers_differ, quick=False) == samples
