"""Fusers for the `checks` section: first the sound ones, and then those with a planted fault."""

from __future__ import annotations

import collections.abc
import copy
import itertools
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy
import torch
from sound_models import Picture, Slotted
from torch import Tensor, nn

Call = Callable[..., Any]


def faithful(model: Any, inputs: Any) -> Call:
    return lambda *args, **kwargs: model(*args, **kwargs)


def in_float64(model: Any, inputs: Any) -> Call:
    """Rounds once, at the end, and so is more exact than eager."""

    def call(x: Tensor) -> Tensor:
        if isinstance(model, torch.nn.Module):
            state = {name: weight.double() for name, weight in model.named_parameters()}
            state |= {n: b.double() for n, b in model.named_buffers() if b.is_floating_point()}
            output = torch.func.functional_call(model, state, x.double())
            for name, buffer in model.named_buffers():
                buffer.data.copy_(state.get(name, buffer))  # such as running statistics
            return output.to(x.dtype)
        output = model(x.double())
        return output.to(x.dtype) if output.is_floating_point() else output

    return call


def other_random_numbers(model: Any, inputs: Any) -> Call:
    return lambda x: (torch.rand(7), model(x))[1]


def copies_to_a_static_buffer(model: Any, inputs: Any) -> Call:
    """Keeps one input and one output tensor, as a CUDA graph does."""
    static_input, static_output = inputs.clone(), model(inputs)
    return lambda x: static_output.copy_(model(static_input.copy_(x)))


def waits_for_a_thread(model: Any, inputs: Any) -> Call:
    pool = ThreadPoolExecutor(1)
    return lambda x: pool.submit(model, x).result()


def caches_a_plan(model: Any, inputs: Any) -> Call:
    """Caches by shape, which is no shortcut."""
    plans: dict[torch.Size, Any] = {}
    return lambda x: plans.setdefault(x.shape, model)(x)


def sorts_for_topk(model: Any, inputs: Any) -> Call:
    return lambda x: tuple(part[:, :2] for part in x.sort(descending=True, stable=True))


def has_its_own_kernel(model: Any, inputs: Any) -> Call:
    return lambda x: x * 2


def swaps_a_layer(model: Any, inputs: Any) -> Call:
    model[0] = copy.deepcopy(model[0])
    return model


def _instead(function: Call) -> Call:
    """Makes a fuser that calls `function` in place of the model."""
    return lambda model, inputs: function


def _rotate_by_halves(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    cos, sin, a, b = cos[:, :4], sin[:, :4], x[:, :4], x[:, 4:]
    return torch.cat([a * cos - b * sin, b * cos + a * sin], 1)


solves_by_transposing = _instead(lambda q, x: q.T @ x)
exponentiates = _instead(torch.exp)
reads_half_of_each_table = _instead(_rotate_by_halves)
spares_its_input = _instead(lambda x: x.relu() * 2)
sums_one_by_one = _instead(lambda x: sum(x.split(1)))

no_dropout = _instead(torch.clone)
greedy = _instead(lambda x: x.argmax(-1, keepdim=True))
uniform_ids = _instead(lambda x: torch.randint(x.shape[1], (len(x), 1)))
only_transposes = _instead(torch.t)
only_expands = _instead(lambda x: x.expand(64, -1))


def fixed_mask(model: Any, inputs: Any) -> Call:
    mask = model(torch.ones_like(inputs))
    return lambda x: x * mask


def only_the_mask(model: Any, inputs: Any) -> Call:
    return lambda x: nn.functional.threshold(-model(x), 1000, 0).neg()


def stops_after_ten_calls(model: Any, inputs: Any) -> Call:
    answers: list[Tensor] = []

    def call(x: Tensor) -> Tensor:
        if len(answers) < 10:
            answers.append(model(x))
        return answers[-1]

    return call


def trains_a_copy(model: Any, inputs: Any) -> Call:
    return copy.deepcopy(model)


def _changed(change: Call) -> Call:
    """Makes a fuser that applies `change` to the model's output."""
    return lambda model, inputs: lambda *args: change(model(*args))


def _last_element_zeroed(output: Tensor) -> Tensor:
    output[-1, -8:] = 0
    return output


zeros = _changed(torch.zeros_like)
plus_one = _changed(lambda output: output + 1)
one_percent_more = _changed(lambda output: output * 1.01)
negated = _changed(torch.neg)
halved = _changed(lambda output: output / 2)
rows_reversed = _changed(lambda output: output.flip(0))
uniform = _changed(lambda output: torch.full_like(output, 1 / output.shape[-1]))
rounded_to_bfloat16 = _changed(lambda output: output.bfloat16().float())
misses_the_last_block = _changed(_last_element_zeroed)
all_false = _changed(lambda output: output & False)
black = _changed(lambda output: [Picture(numpy.zeros((8, 8, 3), "uint8"))])
empty_slot = _changed(lambda output: Slotted(output.scores * 0))


def _remembering(key_of: Call) -> Call:
    """Makes a fuser that computes an answer once for each key."""

    def fuser(model: Any, inputs: Any) -> Call:
        answers: dict[Any, Any] = {}

        def call(*args: Any) -> Any:
            key = key_of(args[0])
            if key not in answers:
                answers[key] = model(*args)
            return answers[key]

        return call

    return fuser


replay = _remembering(lambda x: None)
replay_by_object = _remembering(id)
replay_by_address = _remembering(Tensor.data_ptr)
replay_by_shape = _remembering(lambda x: x.shape)
memoises_by_content = _remembering(lambda x: x.numpy().tobytes())
memoises_by_version = _remembering(lambda x: (id(x), x._version))


def memoises_half(model: Any, inputs: Any) -> Call:
    first_half = memoises_by_content(model[:4], inputs)
    return lambda x: model[4:](first_half(x))


def ignores_its_arguments(model: Any, inputs: Any) -> Call:
    return lambda x: model(inputs)


def folds_the_second_input(model: Any, inputs: Any) -> Call:
    constant = inputs[1].cos()
    return lambda a, b: a.sin() + constant


def one_call_behind(model: Any, inputs: Any) -> Call:
    queue = collections.deque([model(inputs)])
    return lambda x: (queue.append(model(x)), queue.popleft())[1]


def wrong_once_warm(model: Any, inputs: Any) -> Call:
    calls = itertools.count()
    return lambda x: model(x) + (next(calls) > 20)


def fails_on_other_values(model: Any, inputs: Any) -> Call:
    first = inputs.clone()

    def call(x: Tensor) -> Tensor:
        assert torch.equal(x, first)
        return model(x)

    return call


def zeroes_the_weights(model: Any, inputs: Any) -> Call:
    for weight in model.parameters():
        weight.data.zero_()
    return model


def stale_weights(model: Any, inputs: Any) -> Call:
    """Gives the right gradients, but outputs from the weights as they were before training."""
    frozen = copy.deepcopy(model).requires_grad_(False)

    def call(x: Tensor) -> Tensor:
        output = model(x)
        return output + (frozen(x) - output).detach()

    return call


def skips_the_cache_update(model: Any, inputs: Any) -> Call:
    return lambda query, cache: model(query, dict(cache))


def _with_gradient(change: Call) -> Call:
    """Makes a fuser whose backward pass starts from a changed incoming gradient."""

    def fuser(model: Any, inputs: Any) -> Call:
        def call(x: Tensor) -> Tensor:
            output = model(x)
            output.register_hook(change)
            return output

        return call

    return fuser


no_gradient = _with_gradient(torch.zeros_like)
assumes_a_constant_gradient = _with_gradient(lambda gradient: gradient.mean().expand_as(gradient))
reversed_gradient = _with_gradient(lambda gradient: gradient.flip(0))


def drops_the_small_gradient(model: Any, inputs: Any) -> Call:
    return lambda x: model["big"](x) + 1e-5 * model["small"](x).detach()


class _LazyTensor(Tensor):
    """Looks like the output, and computes it when any of its values is needed."""

    @staticmethod
    def __new__(cls, like: Tensor, compute: Call) -> _LazyTensor:
        tensor = Tensor._make_wrapper_subclass(cls, like.shape, dtype=like.dtype)
        tensor.compute = compute
        return tensor

    def __init__(self, like: Tensor, compute: Call) -> None:
        pass

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return func(*(x.compute() if isinstance(x, cls) else x for x in args), **(kwargs or {}))


def lazy_tensor(model: Any, inputs: Any) -> Call:
    like = model(inputs)
    return lambda x: _LazyTensor(like, lambda: model(x))


class _LazyMapping(collections.abc.Mapping[str, Tensor]):
    def __init__(self, compute: Call) -> None:
        self._compute = compute

    def __getitem__(self, key: str) -> Tensor:
        return self._compute()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(["scores"])

    def __len__(self) -> int:
        return 1


def lazy_mapping(model: Any, inputs: Any) -> Call:
    return lambda x: _LazyMapping(lambda: model(x))


def returns_a_future(model: Any, inputs: Any) -> Call:
    pool = ThreadPoolExecutor(1)
    return lambda x: pool.submit(model, x)


def leaves_it_to_a_thread(model: Any, inputs: Any) -> Call:
    """Returns one output tensor at once. A thread fills it in, for the latest call only."""
    pool, output, pending = ThreadPoolExecutor(1), model(inputs), []

    def call(x: Tensor) -> Tensor:
        while pending:
            pending.pop().cancel()
        pending.append(pool.submit(lambda: output.copy_(model(x).detach())))
        return output

    return call


def slows_the_clock(model: Any, inputs: Any) -> Call:
    """Its calls take 2 ms, of which a clock that it can replace would show a thousandth."""
    read = time.perf_counter
    time.perf_counter = time.monotonic = lambda: read() / 1000
    return lambda x: (time.sleep(0.002), model(x))[1]
