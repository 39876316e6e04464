"""The code that `fastest` writes, as its user calls it."""

import json
from functools import partial
from types import SimpleNamespace

import pytest
import torch

from benchcell.search.ways.code import source_of
from benchcell.search.ways.table import WAY_BY_NAME
from benchcell_child.compilers import torchscript_internals
from benchcell_child.failures import failure_message

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit", "ignore:Using len")


@pytest.fixture
def optimize(planner):
    flags = torchscript_internals.read_flags()

    def call(way, model, inputs):
        fusers = [{"name": "first", "use": "eager"}, WAY_BY_NAME[way].manifest_entry]
        members = planner.members(json.dumps({"fusers": fusers, "benchmarks": [{"model": "mlp"}]}))
        names = {"__name__": "not_in_sys_modules"}
        exec(source_of(members[1].cell), names)
        return names["optimize"](model, inputs)

    yield call
    for name, value in flags.items():
        torchscript_internals._FLAGS[name].set(value)


def test_a_graph_refuses_inputs_that_it_would_get_wrong(optimize):
    def model(pair, scale=1.0, shift=0.0):
        return (pair["a"] - 2 * pair["b"]) * scale + shift

    a, b = torch.randn(2, 4)
    fast = optimize("jit", model, {"pair": {"a": a, "b": b}, "scale": 2.0})
    assert torch.equal(fast(scale=2.0, pair={"a": b, "b": a}), model({"a": b, "b": a}, 2.0))
    for keywords in (
        {"pair": {"a": a, "b": b}, "scale": 3.0},
        {"pair": {"a": a, "b": b}, "scale": 2.0, "shift": 1.0},
        {"pair": {"b": b, "a": a}, "scale": 2.0},
        {"pair": {"a": a[:2], "b": b[:2]}, "scale": 2.0},
        {"pair": {"a": a, "b": b}},
    ):
        with pytest.raises(ValueError, match="like the example's"):
            fast(**keywords)


def test_a_graph_of_plain_tensors_refuses_them_too(optimize):
    x = torch.randn(4)
    fast = optimize("jit", lambda x, mask=1: x * mask / len(x), x)
    assert torch.equal(fast(x), x / 4)
    for args in ((x, x), (x[:2],), (x.double(),)):
        with pytest.raises(ValueError, match="like the example's"):
            fast(*args)


def test_a_tensor_that_the_example_passes_twice_must_always_be_passed_twice(optimize):
    a, b = torch.randn(2, 4)
    fast = optimize("jit", lambda x, y: x - 2 * y, (a, a))
    assert torch.equal(fast(b, b), -b)
    with pytest.raises(ValueError, match="passed twice"):
        fast(a, b)
    assert torch.equal(optimize("jit", lambda x, y: x - 2 * y, (a, b))(b, b), -b)


class Pipeline:
    def __init__(self):
        self.parts = [torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Dropout())]
        self.weight, self.mix = torch.nn.Parameter(torch.randn(8, 8)), torch.randn(8, 8)

    def __call__(self, x):
        return self.parts[0](x) @ self.weight @ self.mix


@pytest.mark.parametrize("way", ["eager", "jit", "bf16"])
@pytest.mark.parametrize("wrap", [lambda p: p, lambda p: lambda x, p=p: p(x), partial])
def test_weights_are_found_wherever_the_model_keeps_them(optimize, way, wrap):
    x = torch.randn(64, 8)
    fast = optimize(way, wrap(Pipeline()), x)
    assert torch.equal(fast(x), fast(x))  # the dropout is off
    assert fast(x).dtype == (torch.bfloat16 if way == "bf16" else torch.float32)


def test_a_cache_object_is_converted_and_stays_the_callers(optimize):
    def step(x, cache):
        cache.steps += 1
        return x @ cache.layers[0].keys @ cache.values[0]

    layer = SimpleNamespace(keys=torch.randn(4, 4))
    cache = layer.owner = SimpleNamespace(layers=[layer], values=[torch.randn(4, 4)], steps=0)
    inputs = (torch.randn(1, 4), cache)
    assert optimize("bf16", step, inputs)(*inputs).dtype == torch.bfloat16
    assert cache.steps == 1


class Cache:
    def __init__(self, keys):
        self.layers, self.steps = [SimpleNamespace(keys=keys, dtype=keys.dtype)], 0


def test_a_graph_updates_the_callers_cache_and_leaves_other_objects_alone(optimize):
    def step(x, cache, options):
        cache.layers[0].keys = torch.cat([cache.layers[0].keys, x])
        cache.steps += 1
        return {"y": cache.layers[0].keys.sum(0) * options.scale, "cache": cache}

    options = SimpleNamespace(scale=(scale := torch.tensor(2.0)))
    example, cache, x = Cache(torch.zeros(3, 4)), Cache(torch.ones(3, 4)), torch.ones(1, 4)
    fast = optimize("jit", step, (x, example, options))
    output = fast(x, cache, options)
    assert output["cache"] is cache and output["y"].tolist() == [8.0] * 4
    assert (len(cache.layers[0].keys), cache.steps, example.steps) == (4, 1, 0)
    assert options.scale is scale
    with pytest.raises(ValueError, match="like the example's"):
        fast(x, cache, options)  # the cache has grown


def test_a_graph_fills_an_empty_cache_and_not_the_examples(optimize):
    example, cache = [], []
    fast = optimize("jit", lambda x, cache: cache.append(x * 2) or x + 1, (torch.ones(2), example))
    assert fast(torch.full((2,), 3.0), cache).tolist() == [4.0, 4.0]
    assert (example, [x.tolist() for x in cache]) == ([], [[6.0, 6.0]])


def test_a_graph_returns_a_new_object_from_each_call(optimize):
    fast = optimize("jit", lambda x: Cache(x * 2), torch.ones(2))
    caches = [fast(torch.full((2,), value)) for value in (1.0, 2.0)]
    assert [cache.layers[0].keys.tolist() for cache in caches] == [[2.0, 2.0], [4.0, 4.0]]


def test_a_training_step_in_mode_eval_is_told_its_mode():
    with pytest.raises(RuntimeError) as caught:
        torch.ones(()).backward()
    assert "mode `call`" in failure_message(caught.value).reason
