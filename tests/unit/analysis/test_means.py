"""The mean of a child's calls."""

import itertools

import pytest

from benchcell.analysis.means import mean_call_s
from benchcell_child.contract.messages import Calls, Quantity, Turn


def turns_of(call_times, count, cold_s=0.0):
    """Each turn makes one call to refill the caches, and times the next."""
    return [
        Turn({Quantity.TIME: timed}, 0, 0, Calls(1, timed), Calls(1, first + cold_s))
        for first, timed in itertools.islice(zip(call_times, call_times), count)
    ]


@pytest.mark.parametrize("phase", [0, 1])
@pytest.mark.parametrize("cold_s", [0, 0.3])
def test_a_cost_on_one_call_in_twenty_counts_wherever_it_falls(phase, cold_s):
    calls = (21 if n % 20 == phase else 1 for n in itertools.count())
    assert mean_call_s(turns_of(calls, 40, cold_s)) == pytest.approx(2)


def test_cold_caches_that_vary_on_a_busy_machine_do_not_raise_the_mean():
    colds_s = [1.0, 0.4, 2.6, 0.3, 1.5, 0.4, 0.5, 2.0] * 3
    turns = [turn for s in colds_s for turn in turns_of(itertools.repeat(1), 1, s)]
    assert mean_call_s(turns) == pytest.approx(1)


@pytest.mark.parametrize("cold_s", [0, 0.5])
def test_a_cost_as_small_as_that_of_cold_caches_still_counts(cold_s):
    calls = itertools.cycle([3, 1, 1, 1, 1])
    assert mean_call_s(turns_of(calls, 40, cold_s)) == pytest.approx(1.4)


def test_a_cost_that_every_turns_untimed_calls_pay_is_not_taken_for_cold_caches():
    turn = Turn({Quantity.TIME: 1}, 0, 0, Calls(4, 4), Calls(1, 1.5), untimed=Calls(35, 35 + 40))
    assert mean_call_s([turn] * 12) == pytest.approx(2, rel=0.02)


@pytest.mark.parametrize(("waited_s", "mean_s"), [(0, 4), (12, 2.5), (100, 1)])
def test_the_wait_of_threads_is_left_out_but_never_the_usual_time(waited_s, mean_s):
    usual = Turn({Quantity.TIME: 1}, 0, 0, Calls(2, 2))
    held_up = Turn({Quantity.TIME: 13}, 0, 0, Calls(2, 26), waited_s=waited_s)
    assert mean_call_s([usual, usual, usual, held_up] * 3) == pytest.approx(mean_s)


def test_cold_caches_do_not_raise_the_mean():
    assert mean_call_s(turns_of(itertools.repeat(1), 12, cold_s=0.5)) == pytest.approx(1)
