"""Builds and compiles a cell's model, and makes the fuser's profiling calls."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Iterable

import torch

from . import devices, fusers
from .cell import build
from .cell.holdings import Holdings
from .cell.inputs import Inputs
from .cell.model import BuiltModel, torch_dtype
from .cell.narrowing import build_cell
from .cell.replacement import with_function
from .cell.step import Step, trainable
from .contract import system
from .contract.outcomes import Phase
from .contract.workload import Fuser, Workload
from .fusers.quantization import Quantizer
from .import_log import library_imports
from .timing.threads import Threads
from .user_code import loading

# TorchScript profiles its first calls and CUDA graphs are recorded in them, so they count as
# compiling. The output check looks at the call after them.
PROFILING_CALLS = 3


class PreparedCell:
    """A cell's model in a child. `step` and `call` exist once `compile` has run."""

    def __init__(
        self,
        workload: Workload,
        fuser: Fuser,
        start_phase: Callable[[Phase], None],
        adjust: Callable[[BuiltModel], BuiltModel] = lambda built: built,
        is_checked: bool = False,
    ) -> None:
        """Builds the model. `adjust` may then change it, before its inputs are saved.

        With `is_checked`, a cell with a narrower dtype than its baseline's takes the same values.
        """
        self.workload = workload
        self.threads = Threads(workload.threads)
        self.device = devices.open_device(workload.device)
        if workload.autocasts:
            self.device.require_autocast(torch_dtype(workload.dtype))
        self.adapter = fusers.open_adapter(fuser, workload)
        scheme = None if self.adapter.quantizes else fuser.quantize
        self.quantizer = Quantizer(scheme, workload.step) if scheme else None

        start_phase(Phase.BUILD)
        build.seed_everything(workload.seed)
        self.adapter.load()
        self._function = loading.load_function(fuser.function) if fuser.function else None
        built, self.wider_digest = build_cell(workload, self.device, is_checked, bool(fuser.code))
        self.built = adjust(built)
        self.threads.restore_count()
        torch.set_grad_enabled(workload.step.grad)
        trainable(self.built)
        self.inputs = Inputs(self.built)
        self.after_fusing: list[Callable[[], None]] = []  # run before the fused model's first call
        self.after_first_call: list[Callable[[], None]] = []

    def compile(self) -> float:
        """Fuses the model and makes the fuser's profiling calls. Returns the seconds taken.

        The time of importing torch's own modules is left out, because it depends on what the
        template has imported for other cells. So is the time that other processes had the CPU.
        """
        if self.quantizer and not self.adapter.fuser.code:
            self.inputs.restore()
            self.quantizer.apply(self.built)
            self.inputs.find_changes()
        self.inputs.restore()
        fused_model = self.built
        if self._function:
            fused_model = with_function(self.built, self._function, self.adapter.fuser, self.device)
        imports_s = library_imports.total().seconds
        start = system.own_clock()
        fuse = self.adapter.fuse_by_code if self.adapter.fuser.code else self.adapter.fuse
        with self._watching_code_quantise():
            with self.built.autocast(cache=False):
                fused = fuse(fused_model)
            seconds = system.own_clock() - start
        self.inputs.find_changes()
        for hook in self.after_fusing:
            hook()
        self.step = Step(self.built, fused)
        seconds += self.make_profiling_calls()
        self.step.drop_idle_finisher()
        self.call = self.step.call
        if others := list(map(self.built.with_inputs, self.built.samples[1:])):
            calls = itertools.cycle([self.call, *(self.step.on(other).call for other in others)])
            self.call = lambda: next(calls)()
        return seconds - (library_imports.total().seconds - imports_s)

    def make_profiling_calls(self) -> float:
        """Makes the calls before the first checked one, and returns the seconds that they took."""
        build.seed_everything(self.workload.seed)
        seconds = 0.0
        for _ in range(PROFILING_CALLS):
            self.inputs.restore()
            start = system.own_clock()
            self.device.time(self.step.call, 1)
            seconds += system.own_clock() - start
            self.inputs.find_changes()
            while self.after_first_call:
                self.after_first_call.pop()()
        return seconds

    def _watching_code_quantise(self) -> contextlib.AbstractContextManager[None]:
        if not self.quantizer or not self.adapter.fuser.code:
            return contextlib.nullcontext()
        dtype = self.workload.dtype
        converts = dtype != self.built.workload.dtype and not self.workload.autocasts
        return self.quantizer.watching(self.built, torch_dtype(dtype) if converts else None)

    def call_once(self) -> None:
        """Makes one untimed call on the first sample."""
        self.inputs.restore()
        self.step.call()

    def weights_to_follow(self, names: Iterable[str]) -> list[str]:
        """Returns those of these weights whose other values the fuser can be expected to follow.

        A built-in fuser that makes constants of them would have to compile again. A function with
        weights of its own can follow only those that it shares with the model.
        """
        if self.adapter.freezes or self.adapter.fuser.quantize:
            return []
        of_function = Holdings.of(self._function)
        if not of_function.without(self.built.holdings).weights():
            return list(names)
        weights, shared = self.built.weights(), set(map(id, of_function.weights().values()))
        return [name for name in names if id(weights.get(name)) in shared]

    def mark_dynamic(self, dims: dict[str, list[int]]) -> None:
        self.built = dataclasses.replace(self.built, dynamic_dims=dims)

    def mutated_inputs(self) -> tuple[str, ...]:
        """Returns the paths of the inputs that the model changes, or would outside a trace.

        A built-in model's cache is left out, since the user did not choose to pass it.
        """
        layout = self.step.fused.layout
        paths = set(self.inputs.mutated)
        if layout:
            paths.update(layout.replaced_paths)
        return tuple(sorted(path for path in paths if not self.built.is_computed(path)))
