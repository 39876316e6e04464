"""Gives a variant with a narrower dtype the weights and inputs of its baseline, rounded.

A factory that takes `dtype` may draw other random numbers for each dtype. The variant's outputs
could then not be compared with those of eager in the baseline's dtype.
"""

from __future__ import annotations

import dataclasses

import torch

from ..contract.workload import Workload
from ..devices import Device
from ..failures import BadModel
from ..state import layouts
from ..state.contents import digest
from .build import build
from .lazy_modules import initialise_lazy_modules
from .model import BuiltModel, torch_dtype


@dataclasses.dataclass(frozen=True)
class _WiderValues:
    """The weights and inputs of the model in the baseline's dtype."""

    tensors: list[torch.Tensor]
    digest: int

    def round_into(self, narrow: list[torch.Tensor]) -> None:
        targets, sources = (
            [part for tensor in tensors for part in layouts.parts(tensor)]
            for tensors in (narrow, self.tensors)
        )
        if [part.shape for part in targets] != [part.shape for part in sources]:
            raise BadModel(
                "the factory builds tensors of other shapes for this dtype than for the "
                "baseline's, so the outputs cannot be compared; use `dtypes`, not a variant"
            )
        for target, source in zip(targets, sources):
            if digest([target]) != digest([source.to(target.dtype)]):  # some cannot be written
                layouts.write(target, source)


def build_cell(
    workload: Workload, device: Device, is_checked: bool, as_written: bool
) -> tuple[BuiltModel, int | None]:
    """Builds a cell's model. If its dtype is the narrower, it also returns the wider one's digest.

    A fuser that runs `as_written` gets the wider model, and converts it.
    """
    wider = None
    if workload.baseline_dtype and (is_checked or as_written):
        built = initialise_lazy_modules(build(workload.in_baseline_dtype(), device))
        tensors = list(built.tensors().values())
        own, baseline = (
            _coarseness(workload.dtype, []),
            _coarseness(workload.baseline_dtype, tensors),
        )
        if own and baseline and own > baseline:
            wider = _WiderValues(tensors, digest(tensors))
            if as_written:
                return built, wider.digest
    built = initialise_lazy_modules(build(workload, device))
    if wider:
        wider.round_into(list(built.tensors().values()))
    return built, wider.digest if wider else None


def _coarseness(name: str, tensors: list[torch.Tensor]) -> tuple[float, bool] | None:
    """Ranks a cell's dtype by its rounding error. It is None for integers.

    Autocast keeps some values in float32, so it is finer than its dtype alone. `native` stands
    for the dtype that holds most of the values of `tensors`.
    """
    sizes = {} if name == "native" else {torch_dtype(name): 1}
    for tensor in tensors if name == "native" else ():
        sizes[tensor.dtype] = sizes.get(tensor.dtype, 0) + tensor.numel()
    inexact = [dtype for dtype in sizes if dtype.is_floating_point or dtype.is_complex]
    if not inexact:
        return None
    return torch.finfo(max(inexact, key=sizes.__getitem__)).eps, not name.startswith("amp-")
