"""The keys that choose what one call is: `task`, `context` and `optimizer`."""

import pytest

from benchcell.errors import InputError


def hf(shape):
    return f"fusers: eager\nbenchmarks: [{{model: 'hf:gpt2', shapes: {shape}}}]"


@pytest.mark.parametrize(
    ("shape", "problem"),
    [
        ("{task: decod}", "decode"),
        ("{context: 8}", "set `task` to prefill or decode"),
        ("{task: decode, context: -1}", "a whole number from 0"),
    ],
)
def test_a_bad_task_or_context_is_refused(planner, shape, problem):
    with pytest.raises(InputError, match=problem):
        planner.ids(hf(shape))


def test_a_cache_may_be_empty(planner):
    assert len(planner.ids(hf("{task: [forward, prefill, decode], context: 0}"))) == 3


def test_the_optimiser_reaches_only_the_cells_that_train(planner):
    manifest = "{fusers: eager, modes: [eval, train], optimizer: AdamW, benchmarks: [{model: mlp}]}"
    optimizers = [member.cell.workload.optimizer for member in planner.members(manifest)]
    assert optimizers == ["sgd", "adamw"]
