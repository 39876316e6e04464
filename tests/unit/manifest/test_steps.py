"""The keys that choose what one call is: `task`, `context`, `optimizer` and `function`."""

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


def with_variant(variant):
    return f"{{fusers: [{variant}], benchmarks: [{{model: mlp}}]}}"


@pytest.mark.parametrize(
    ("variant", "use"),
    [
        ("'fn:m.py:free'", "eager"),
        ("{name: a, function: 'm.py:free'}", "eager"),
        ("{name: a, use: 'fn:m.py:free'}", "eager"),
        ("{name: a, function: 'm.py:free', use: inductor, fullgraph: true}", "inductor"),
    ],
)
def test_a_function_runs_under_eager_unless_a_fuser_is_named(planner, variant, use):
    (member,) = planner.members(with_variant(variant))
    assert member.cell.fuser.references == (use, f"{planner.folder}/m.py:free")
    assert not member.cell.is_plain_eager


@pytest.mark.parametrize(
    ("variant", "problem"),
    [
        ("{name: a}", "'use' is missing"),
        ("{name: a, function: free}", "write FILE.py:FUNCTION"),
        ("{name: a, function: 'm.py:fre'}", "has no function 'fre'"),
        ("{name: eager, function: 'm.py:free', use: eager}", "rename it"),
        ("{name: a, function: 'm.py:free', use: 'fn:m.py:net'}", "names a function too"),
        ("{name: a, function: 'm.py:free', fullgraph: true}", "use: inductor"),
        ("{name: a, function: 'm.py:free', quantize: int8-dynamic}", "the function replaces"),
    ],
)
def test_a_bad_function_variant_is_refused(planner, variant, problem):
    with pytest.raises(InputError, match=problem):
        planner.ids(with_variant(variant))
