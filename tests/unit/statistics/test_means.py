"""The mean of a child's calls."""

import itertools

import pytest

from benchcell.statistics.means import mean_call_s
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


def test_cold_caches_do_not_raise_the_mean():
    assert mean_call_s(turns_of(itertools.repeat(1), 12, cold_s=0.5)) == pytest.approx(1)
