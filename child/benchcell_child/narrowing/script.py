"""The part that every reproducer shares. It is copied into each, so it may need only torch."""

from __future__ import annotations

import ctypes
import inspect
import itertools
import os
import statistics
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from typing import Any, NamedTuple

import torch


class Case(NamedTuple):
    factory: Callable[[], Any]  # returns the function and new copies of its inputs
    finding: str
    keywords: dict[str, Any]  # of torch.compile
    threads: int
    outputs: list[str]  # their names
    kind: str = ""  # of the fault. Another kind says nothing about this one
    slower_from: float = 1.0  # the ratio of times that counts as the fault
    keeps_memory: bool = False  # if not, page faults may slow either side, by chance
    tolerance: float = 1e-4  # as a share of a result's typical size


class Fault(NamedTuple):
    kind: str
    detail: str
    tensors: tuple[str, ...] = ()  # the wrong ones


def results(case: Case, function: Any, inputs: Any) -> tuple[dict[str, Any], set[tuple[str, str]]]:
    """Returns the outputs, inputs and gradients by name, and the pairs that share their memory."""
    given = dict(zip(inspect.signature(function).parameters, inputs))
    leaves = {name: x for name, x in given.items() if x.requires_grad}
    torch.manual_seed(0)
    with torch.set_grad_enabled(bool(leaves)):
        outputs = dict(zip(case.outputs, function(*inputs)))
    if ends := [x for x in outputs.values() if x.requires_grad]:
        incoming = [torch.linspace(-1, 2, x.numel()).to(x).view(x.shape) for x in ends]
        torch.autograd.backward(ends, incoming)
    gradients = {f"{name}.grad": x.grad for name, x in leaves.items() if x.grad is not None}
    tensors = {**outputs, **given, **gradients}
    places = {k: x.untyped_storage().data_ptr() for k, x in tensors.items() if not x.is_sparse}
    pairs = itertools.product(outputs.keys() & places, given.keys() & places)
    shared = {(one, other) for one, other in pairs if 0 != places[one] == places[other]}
    return {name: x.detach().cpu().to_dense() for name, x in tensors.items()}, shared


def difference(actual: Any, expected: Any, exact: Any, tolerance: float) -> str | None:
    """Says how a result differs from eager's, by more than eager's own rounding explains."""
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return f"is {actual.dtype} {[*actual.shape]}, not {expected.dtype} {[*expected.shape]}"
    differs = actual != expected
    if expected.is_floating_point() or expected.is_complex():
        tolerance = max(tolerance, 4 * torch.finfo(expected.dtype).eps)
        actual, expected = (
            x.to(torch.promote_types(x.dtype, torch.double)) for x in (actual, expected)
        )
        size = expected.abs().nan_to_num(0, 0, 0).mean().item()
        rounding = (expected - exact).abs().nan_to_num(0, 0, 0).max().item() if size else 0
        allowed = tolerance * size + 10 * rounding
        differs = ~torch.isclose(actual, expected, tolerance, allowed, equal_nan=True)
    if not differs.any():
        return None
    values = (x[differs][0].item() for x in (actual, expected))
    first = " in place of ".join(f"{x:.6g}" if isinstance(x, float) else str(x) for x in values)
    return f"differs in {int(differs.sum())} of {differs.numel()} elements, such as {first}"


def wrong_result(case: Case) -> Fault | None:
    """Compares the compiled function with eager. It raises if eager fails."""
    function, inputs = case.factory()
    expected, expected_shared = results(case, function, inputs)
    try:
        wide = [x.detach().double() if x.is_floating_point() else x for x in case.factory()[1]]
        wide = [x.requires_grad_(like.requires_grad) for x, like in zip(wide, inputs)]
        exact = results(case, function, wide)[0]
    except RuntimeError:  # some operators cannot run in float64
        exact = expected
    try:
        actual, shared = results(case, torch.compile(function, **case.keywords), case.factory()[1])
    except Exception as error:
        traceback.print_exc()
        cause = getattr(error, "inner_exception", error)
        lines = str(cause).strip().splitlines() or [""]
        summary = next((line for line in lines if " error: " in line), lines[0])
        return Fault(type(cause).__name__, f"{type(cause).__name__}: {summary[-300:]}")
    problems = {
        name: difference(actual.get(name, torch.zeros_like(x)), x, exact[name], case.tolerance)
        for name, x in expected.items()
    }
    if wrong := tuple(name for name, problem in problems.items() if problem):
        return Fault("values", f"{wrong[0]} {problems[wrong[0]]}", wrong)
    for pair in sorted(shared ^ expected_shared):
        verb = "shares" if pair in shared else "does not share"
        return Fault("storage", f"{pair[0]} {verb} the memory of {pair[1]}, unlike eager's", pair)
    return None


def slow_down(case: Case) -> Fault | None:
    """Times eager and the compiled function in turns."""
    if case.keeps_memory and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(-1, 2**31 - 1)  # M_TRIM_THRESHOLD
        mallopt(-3, 2**25)  # M_MMAP_THRESHOLD
    function, inputs = case.factory()
    functions = (function, torch.compile(function, **case.keywords))
    leaves = [x for x in inputs if x.requires_grad]
    torch.set_grad_enabled(bool(leaves))

    def seconds(one: Any, calls: int) -> float:
        started = time.perf_counter()
        for _ in range(calls):
            if leaves:
                torch.autograd.backward([x.mean() for x in one(*inputs) if x.requires_grad])
            else:
                one(*inputs)
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        return (time.perf_counter() - started) / calls

    call_s = [seconds(one, 2) for one in functions * 2][2:]
    calls = max(1, int(0.005 / min(call_s)))
    turns = range(max(5, min(41, int(2 / (calls * sum(call_s))))))
    rounds = [[seconds(one, calls) for one in functions] for _ in turns]
    eager_s, compiled_s = map(statistics.median, zip(*rounds))
    ratio = statistics.median(compiled / eager for eager, compiled in rounds)
    text = f"{ratio:.2f} times as long: {compiled_s * 1e3:.4g} ms, against {eager_s * 1e3:.4g} ms"
    if ratio < case.slower_from:
        print(text)
        return None
    return Fault("slower", text)


def find_fault(case: Case) -> Fault | None:
    torch.set_num_threads(case.threads)
    return slow_down(case) if case.finding == "slower" else wrong_result(case)


def judge(case: Case) -> int:
    try:
        fault = find_fault(case)
    except Exception:
        traceback.print_exc()
        return 125
    print(f"torch {torch.__version__}:", fault.detail if fault else "the fault is gone", flush=True)
    return 0 if fault is None else 1 if fault.kind == case.kind else 125


def main(case: Case) -> int:
    with tempfile.TemporaryDirectory() as cache:  # so that no earlier build's code is used
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = cache
        if case.finding != "error":
            return judge(case)
        if os.fork() == 0:  # `git bisect run` would stop at a crash
            code = judge(case)
            sys.stderr.flush()
            os._exit(code)
        status = os.wait()[1]
        if os.WIFEXITED(status):
            return os.WEXITSTATUS(status)
        return 1 if case.kind == "crashed" else 125
