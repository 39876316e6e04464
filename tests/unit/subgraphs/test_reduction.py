"""The search for a smallest subgraph, with made-up faults."""

import math
import random

import pytest

from benchcell.results.bisects import Reading
from benchcell.search.subgraphs import reduction
from benchcell_child.contract.subgraphs import Operation


def chain(count, layers=1):
    """Each operation reads the one before. The same lines come again in each layer."""
    return [
        Operation(
            f"aten.op{i % count}.default",
            "",
            (f"t{i - 1}",),
            (f"t{i}",),
            1,
            site=f"m.py:{i % count}",
        )
        for i in range(count * layers)
    ]


def search(operations, share_of, parts=None):
    asked = set()

    def gauge(positions, attempt):
        asked.add(positions)
        share = share_of(set(positions), attempt)
        return Reading("skipped", 0) if share is None else reduction.reading_of(*share)

    parts = parts or [(i,) for i in range(len(operations))]
    return reduction.smallest(operations, parts, gauge, lambda _: None), len(asked)


def exactly(share):
    return (float(share),) * 3


@pytest.mark.parametrize("count", [1, 2, 16, 256, 4096])
@pytest.mark.parametrize("needed", [1, 2, 4])
def test_the_number_of_subgraphs_grows_with_the_logarithm(count, needed):
    chance, needed = random.Random(count), min(needed, count)
    start = chance.randrange(count - needed + 1)
    culprits = {*range(start, start + needed)}
    found, steps = search(chain(count), lambda chosen, _: exactly(culprits <= chosen))
    assert {*found} == culprits and steps <= math.log2(count) + 2 * needed


def test_operations_that_are_far_apart_are_found_without_those_between():
    culprits = {3, 120, 250}
    found, steps = search(chain(256), lambda chosen, _: exactly(culprits <= chosen))
    assert {*found} == culprits and steps <= 6 * math.log2(256)


def test_a_loss_in_every_layer_is_one_operator():
    operations = chain(20, layers=12)

    def share(chosen, _):
        return exactly(sum(0.15 if i % 20 == 7 else -0.003 for i in chosen))

    found, _ = search(operations, share, reduction.alike(operations, range(240)))
    assert found == tuple(range(7, 240, 20))
    assert len(reduction.components(operations, found)) == 12


def test_losses_that_add_up_are_kept_until_they_are_most_of_it():
    shares = {10: 0.3, 40: 0.4, 55: 0.3}
    found, _ = search(chain(64), lambda chosen, _: exactly(sum(shares.get(i, 0) for i in chosen)))
    assert found == (10, 40)


def test_a_loss_that_is_spread_out_keeps_enough_operations_to_show_it():
    found, _ = search(chain(64), lambda chosen, _: exactly(len(chosen) / 64))
    assert len(found) > 32


def test_an_unclear_step_is_measured_again_and_one_that_cannot_run_is_passed_over():
    def share(chosen, attempt):
        if len(chosen) == 32:
            return None
        return (0.5, -1.0, 2.0) if attempt == 1 else exactly(45 in chosen)

    assert search(chain(64), share)[0] == (45,)
