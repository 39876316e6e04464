"""Finds the dimensions that are to be dynamic, and proves that one graph serves other sizes."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

from ..building import build
from ..building.model import BuiltModel
from ..compilers import dynamo_internals
from ..devices import Device
from ..failures import BadModel, describe
from ..tensors import nested

Dims = dict[str, list[int]]


def batch_of(built: BuiltModel) -> int | None:
    batch = build.full_shape(built.workload).get("batch")
    return batch if type(batch) is int else None


def other_batches(built: BuiltModel) -> list[int]:
    """Near the cell's, and never 1, on which compilers always specialise."""
    batch = batch_of(built) or 1
    return [] if batch < 2 else [batch - 1, batch - 2] if batch > 3 else [batch + 1, batch + 2]


def at_batch(built: BuiltModel, batch: int, device: Device) -> BuiltModel:
    """The same model, with the inputs that its factory makes for another batch."""
    workload = dataclasses.replace(built.workload, shape={**built.workload.shape, "batch": batch})
    return dataclasses.replace(built, inputs=build.build(workload, device).inputs)


def find_dims(built: BuiltModel, device: Device) -> Dims:
    inputs, batch = nested.tensors(built.inputs, "input"), batch_of(built)
    if built.workload.dynamic == "all":
        dims, problem = built.every_dim(), "no input has a dimension above 1"
    elif batch is None:
        raise BadModel("dynamic: batch needs a whole number under the shape key `batch`")
    elif batch < 2:
        raise BadModel("dynamic: batch needs a batch of 2 or more; compilers treat 1 as a constant")
    else:
        # Asking the factory tells the batch from another dimension of the same size.
        others = nested.tensors(at_batch(built, other_batches(built)[0], device).inputs, "input")
        dims = {
            path: [d for d, (a, b) in enumerate(zip(x.shape, others[path].shape)) if a != b]
            for path, x in inputs.items()
            if path in others
        }
        problem = f"no input has a dimension that follows the batch size of {batch}"
    if not any(dims.values()):
        raise BadModel(f"dynamic: {built.workload.dynamic} would mark nothing: {problem}")
    return {path: found for path, found in dims.items() if found}


def prove(built: BuiltModel, device: Device, run: Callable[[BuiltModel], object]) -> str | None:
    """Why one graph does not serve the other batches, if it does not."""
    for batch in other_batches(built):
        other, before = at_batch(built, batch, device), dynamo_internals.compilations()
        failure = None
        try:
            run(other)
        except Exception as error:
            failure = describe(error)
        if dynamo_internals.compilations() != before:
            guard = dynamo_internals.last_failed_guard()
            return f"it specialises, and compiled again for a batch of {batch}; the guard: {guard}"
        if failure:
            return f"it does not run at a batch of {batch}: {failure}"
    return None
