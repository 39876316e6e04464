"""Tries a model on each of its samples, and scores their outputs with the factory's function."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from ..cell.model import BuiltModel
from ..contract import system
from ..contract.catalogue import calibrates
from ..failures import BadModel, BadSamples, describe, is_out_of_memory
from ..preparation import PreparedCell
from ..state import nested
from .results import Kind, Results


@contextlib.contextmanager
def blaming_sample(cell: PreparedCell, number: int) -> Iterator[None]:
    """Names the sample on which eager fails, if the model has several."""
    try:
        yield
    except Exception as error:
        is_samples = len(cell.built.samples) > 1 and cell.adapter.fuser.is_plain_eager
        if not is_samples or isinstance(error, BadModel) or is_out_of_memory(error):
            raise
        tensors = nested.tensors(cell.built.samples[number], "input")
        shapes = ", ".join(f"{path} {list(x.shape)}" for path, x in list(tensors.items())[:4])
        problem = f"samples[{number}] ({shapes or 'no tensor'}) does not fit the model"
        raise BadSamples(f"{problem}: {describe(error)}") from error


class Rehearsal(NamedTuple):
    """What one call on each sample has shown."""

    compile_s: float  # of the calls that compiled
    recompiles: str | None  # says so if the fuser compiles again for each shape


def rehearse(cell: PreparedCell, needs_score: bool) -> Rehearsal:
    """Calls the model on each sample. Raises BadSamples if eager or `score` fails."""
    built, is_eager = cell.built, cell.adapter.fuser.is_plain_eager
    if needs_score and not built.score:
        raise BadSamples(
            "a bound on the score needs a `score` function in the factory's third item"
        )
    if is_eager and built.score:
        score_of(built, eager_outputs(cell))
        return Rehearsal(0.0, None)
    compile_s, compiled, shapes = 0.0, 0, {_shapes(built.inputs)}
    varying = built.varying_dims()
    for number, sample in enumerate(built.samples[1 : built.checked_samples], 1):
        before, started = cell.adapter.compilations(), system.own_clock()
        cell.inputs.restore()
        with blaming_sample(cell, number):
            cell.step.on(built.with_inputs(sample)).call()
        cell.inputs.find_changes(thorough=False)
        has_compiled = cell.adapter.compilations() != before
        compile_s += has_compiled * (system.own_clock() - started)
        # A compiler makes a constant of a size of 1, so it may need a graph for each set of those.
        if (shape := _shapes(sample)) not in shapes:
            is_special = _ones(shape, varying) not in {_ones(seen, varying) for seen in shapes}
            compiled += has_compiled and not is_special
            shapes.add(shape)
    ordinary = len(shapes) - len({_ones(shape, varying) for shape in shapes})
    problem = None
    if cell.adapter.compiles and compiled and compiled >= min(max(2, ordinary / 2), ordinary):
        problem = (
            f"it compiles again for each shape: {compiled} more times for {len(shapes)} shapes"
        )
    return Rehearsal(compile_s, problem)


_Shapes = tuple[tuple[str, tuple[int, ...]], ...]


def _shapes(inputs: Any) -> _Shapes:
    tensors = nested.tensors(inputs, "input").items()
    return tuple((path, () if x.is_nested else tuple(x.shape)) for path, x in tensors)


def _ones(shapes: _Shapes, varying: Mapping[str, list[int]]) -> tuple[bool, ...]:
    return tuple(size < 2 for path, shape in shapes if path in varying for size in shape)


def eager_outputs(cell: PreparedCell) -> list[Any]:
    outputs = []
    for number, sample in enumerate(cell.built.samples):
        cell.inputs.restore()
        with blaming_sample(cell, number):
            returned = cell.step.on(cell.built.with_inputs(sample)).checked_call()
        outputs.append(nested.map_tensors(returned, lambda x: x.detach().clone()))
        cell.inputs.find_changes(thorough=False)
    cell.inputs.restore()
    return outputs


def score_of(built: BuiltModel, outputs: list[Any]) -> float:
    assert built.score is not None
    try:
        returned = built.score(outputs)
    except Exception as error:
        given = f"the list of {len(outputs):,} outputs"
        raise BadSamples(f"`score` fails on {given}: {describe(error)}") from error
    with contextlib.suppress(TypeError, ValueError, RuntimeError):
        if not isinstance(returned, str) and math.isfinite(score := float(returned)):
            return score
    raise BadSamples(f"`score` must return one finite number, not {str(returned)[:60]}")


def candidates_score(
    built: BuiltModel,
    outputs: Sequence[Any],
    eager_score: float,
    pairs: Mapping[int, tuple[Results, Results]],
    is_calibrated: bool,
) -> float:
    """Scores a candidate from its saved results. `pairs` holds its own and eager's, by sample.

    The function always gets an output for every sample. Those that calibrated the candidate are
    eager's, and the change in the score is scaled up to make up for that.
    """
    judged = {i: pair for i, pair in pairs.items() if not (is_calibrated and calibrates(i))}
    own = [_as_output(x, *judged[i]) if i in judged else x for i, x in enumerate(outputs)]
    change = score_of(built, own) - eager_score
    rows = [next((len(x) for x in nested.tensors(one).values() if x.dim()), 1) for one in outputs]
    # The score may weigh samples or their rows, so the smaller share is the safe one.
    share = min(len(judged) / len(outputs), sum(rows[i] for i in judged) / max(sum(rows), 1))
    return eager_score + change / (share or 1)


def _as_output(output: Any, own: Results, eager: Results) -> Any:
    """Returns eager's output object with the candidate's values. Padding stays as eager has it."""
    ours, eagers = (
        {key.path: x for key, x in one.tensors().items() if key.kind is Kind.OUTPUT}
        for one in (own, eager)
    )
    replaced = {}
    for path, tensor in nested.tensors(output, "output").items():
        if path in ours and path in eagers and ours[path].shape == tensor.shape:
            values, hidden = ours[path].to(tensor), eagers[path].to(tensor)
            replaced[id(tensor)] = torch.where(values == hidden, tensor, values)
    return nested.map_tensors(output, lambda x: replaced.get(id(x), x).clone())
