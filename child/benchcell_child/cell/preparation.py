"""Takes a cell from nothing to the call before the checked one. Every child goes this way."""

from __future__ import annotations

import dataclasses
import itertools
import time
from collections.abc import Callable
from typing import Any

import torch

from .. import devices, fusers
from ..building import build
from ..building.model import BuiltModel, torch_dtype
from ..calls.step import Inputs, Step, trainable
from ..contract.outcomes import Phase
from ..contract.workload import Fuser, Workload
from ..tensors import nested
from ..tensors.snapshot import digest, has_denormals, snapshot
from ..timing.threads import Threads
from .quantization import Quantizer

PROFILING_CALLS = 3


class PreparedCell:
    def __init__(
        self,
        workload: Workload,
        fuser: Fuser,
        start_phase: Callable[[Phase], None],
        dtype: torch.dtype | None = None,
    ) -> None:
        self.workload = workload
        self.threads = Threads(workload.threads)
        self.device = devices.open_device(workload.device)
        if workload.dtype.startswith("amp-"):
            self.device.require_autocast(torch_dtype(workload.dtype))
        self.adapter = fusers.open_adapter(fuser, workload)
        self.quantizer = Quantizer(fuser.quantize, workload.mode) if fuser.quantize else None

        start_phase(Phase.BUILD)
        build.seed_everything(workload.seed)
        self.adapter.load()
        self.built = build.build(workload, self.device)
        self.threads.restore_count()
        if dtype is not None:
            self.built = build.cast(self.built, dtype)
        torch.set_grad_enabled(workload.mode != "eval")
        trainable(self.built)
        self.inputs = Inputs(self.built)

    def _tensors(self) -> list[torch.Tensor]:
        return [*self.built.weights().values(), *nested.tensors(self.built.inputs).values()]

    def digest(self) -> int:
        return digest(self._tensors())

    def has_denormals(self) -> bool:
        return any(map(has_denormals, self._tensors()))

    def compile(self) -> float:
        """Fuses the model and makes the fuser's profiling calls. Returns the seconds taken."""
        if self.quantizer:
            self.quantizer.apply(self.built)
        start = time.perf_counter()
        with self.built.autocast(cache=False):
            self.step = Step(self.built, self.adapter.fuse(self.built))
        seconds = time.perf_counter() - start
        self.call = self.step.call
        if self.built.more_inputs:
            others = [dataclasses.replace(self.built, inputs=x) for x in self.built.more_inputs]
            calls = itertools.cycle([self.call, *(self.step_on(other).call for other in others)])
            self.call = lambda: next(calls)()
        build.seed_everything(self.workload.seed)
        for _ in range(PROFILING_CALLS):
            self.inputs.changed()
            self.inputs.restore()
            seconds += self.device.time(self.step.call, 1)
        self.inputs.changed()
        return seconds

    def step_on(self, other: BuiltModel) -> Step:
        return Step(other, self.step.fused.on(other))

    def mark_dynamic(self, dims: dict[str, list[int]]) -> None:
        self.built = dataclasses.replace(self.built, dynamic_dims=dims)

    def checked_call(
        self, seed: int, update: bool = True, first: Callable[[], None] = lambda: None
    ) -> dict[str, Any]:
        """One call's outputs, gradients and changed inputs."""
        self.inputs.restore()
        first()
        build.seed_everything(seed)
        output = self.step.call() if update else self.step.without_update()
        self.device.synchronize()
        found = {**self.step.fused.leaves(output), **self.inputs.changed()}
        for name, tensor in self.step.trainable.items():
            gradient = torch.zeros_like(tensor) if tensor.grad is None else tensor.grad
            found[f"gradient of {name}"] = gradient
        return snapshot(found)
