"""Finds the dimensions that should be dynamic, and checks that one graph serves other sizes."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

from ..compilers import dynamo_internals
from ..devices import Device
from ..failures import BadModel, describe, is_out_of_memory
from ..state import layouts, nested
from . import build
from .model import BuiltModel

Dims = dict[str, list[int]]


def batch_of(built: BuiltModel) -> int | None:
    """Returns the shape's `batch`, or None if it has no whole number under that key."""
    batch = build.full_shape(built.workload).get("batch")
    return batch if type(batch) is int else None


def other_batches(built: BuiltModel) -> list[int]:
    """Returns two batch sizes near the cell's, or none if its batch is missing or below 2.

    Neither is 1, because compilers always specialise on a size of 1.
    """
    batch = batch_of(built) or 1
    if batch < 2:
        return []
    if batch > 3:
        return [batch - 1, batch - 2]
    return [batch + 1, batch + 2]


def at_batch(built: BuiltModel, batch: int, device: Device) -> BuiltModel:
    """Returns the same model, with the inputs that its factory makes for another batch size."""
    workload = dataclasses.replace(built.workload, shape={**built.workload.shape, "batch": batch})
    return built.with_inputs(build.build(workload, device).inputs)


def find_dims(built: BuiltModel, device: Device) -> Dims:
    """Returns the dimensions to mark as dynamic, by input. Raises BadModel if there are none."""
    inputs, batch = nested.tensors(built.inputs, "input"), batch_of(built)
    if built.workload.dynamic == "all":
        dims, problem = built.every_dim(), "no input has a dimension above 1"
    elif batch is None:
        raise BadModel("dynamic: batch needs a whole number under the shape key `batch`")
    elif batch < 2:
        raise BadModel("dynamic: batch needs a batch of 2 or more; compilers treat 1 as a constant")
    else:
        # Another dimension may have the same size as the batch, so see which ones change with it.
        others = nested.tensors(at_batch(built, other_batches(built)[0], device).inputs, "input")
        dims = {
            path: layouts.differing_dims(tensor, others[path])
            for path, tensor in inputs.items()
            if path in others
        }
        problem = f"no input has a dimension that follows the batch size of {batch}"
    if not any(dims.values()):
        raise BadModel(f"dynamic: {built.workload.dynamic} would mark nothing: {problem}")
    return {path: marked for path, marked in dims.items() if marked}


def prove(built: BuiltModel, device: Device, run: Callable[[BuiltModel], object]) -> str | None:
    """Runs the other batch sizes. Returns why one graph does not serve them, or None if it does."""
    for batch in other_batches(built):
        other = at_batch(built, batch, device)
        before = dynamo_internals.compilations()
        failure = None
        try:
            run(other)
        except Exception as error:
            if is_out_of_memory(error):  # that says nothing about the graph
                raise
            failure = describe(error)
        if dynamo_internals.compilations() != before:
            guard = dynamo_internals.last_failed_guard()
            return f"it specialises, and compiled again for a batch of {batch}; the guard: {guard}"
        if failure:
            return f"it does not run at a batch of {batch}: {failure}"
    return None
