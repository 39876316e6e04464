"""Builds and compiles a cell's model, and makes the fuser's profiling calls."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import unittest
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch

from . import devices, fusers
from .cell import build
from .cell.benchmarked import Benchmarked
from .cell.flat import Layout
from .cell.inputs import Inputs
from .cell.model import BuiltModel, cast_dtype, torch_dtype
from .cell.narrowing import build_cell
from .cell.replacement import with_function
from .cell.step import Fused, Step, trainable
from .cell.unfinished import finished_call
from .contract import system
from .contract.catalogue import split_module_reference
from .contract.outcomes import Phase
from .contract.recipe_options import Options, options_of
from .contract.workload import Fuser, Workload
from .fusers.quantization import Quantizer
from .import_log import library_imports, preloading
from .recipes import cast
from .recipes.serving import Applied, Recipe, serve
from .state.holdings import Holdings
from .timing.threads import Threads
from .user_code import loading

# TorchScript profiles its first calls and CUDA graphs are recorded in them, so they count as
# compiling. The output check looks at the call after them.
PROFILING_CALLS = 3


@functools.cache
def open_machinery(threads: int, device: str) -> tuple[Threads, devices.Device]:
    """Starts the threads and opens the device. Memory is counted from the first call of this."""
    return Threads(threads), devices.open_device(device)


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
        self.test = Benchmarked.current
        self.threads, self.device = open_machinery(workload.threads, workload.device)
        self.device.reserve_scratch(workload.step.grad)
        if workload.autocasts:
            self.device.require_autocast(torch_dtype(workload.dtype))
        self.adapter = fusers.open_adapter(fuser, workload)
        scheme = None if self.adapter.quantizes else fuser.quantize
        self.quantizer = Quantizer(scheme, workload.step) if scheme else None

        start_phase(Phase.BUILD)
        preloading.WATCH.start((split_module_reference(workload.model) or ("",))[0])
        if not self.test:
            build.seed_everything(workload.seed)
        self.adapter.load()
        self._function = loading.load_function(fuser.function) if fuser.function else None
        built, self.wider_digest = build_cell(workload, self.device, is_checked, fuser.as_written)
        preloading.WATCH.finish()
        self.built = adjust(built)
        self.threads.restore_count()
        if not (self.test and workload.step.is_users_step):  # it may be inside `no_grad`
            torch.set_grad_enabled(workload.step.grad)
        trainable(self.built)
        self.inputs = Inputs(self.built)
        self.between_calls = self.test or self.inputs  # restores the state for each timed call
        self.after_fusing: list[Callable[[], None]] = []  # run before the fused model's first call
        self.after_first_call: list[Callable[[], None]] = []

    def compile(self) -> float:
        """Fuses the model and makes the fuser's profiling calls. Returns the seconds taken.

        The time of importing torch's own modules is left out, because it depends on what the
        template has imported for other cells. So is the time that other processes had the CPU.
        """
        fuser, built = self.adapter.fuser, self.built
        options = options_of(fuser, self.workload, built.varying_dims())
        if options.generates and self.adapter.takes_graph:
            raise unittest.SkipTest(f"{fuser.use} makes one graph, and a generation is a loop")
        self.inputs.restore()
        if self.quantizer and not fuser.as_written:
            self.quantizer.apply(built.model, built.samples, options)
        if self._function:
            built = with_function(built, self._function, fuser, self.device)
        imports_s = library_imports.SHARED.seconds
        start = system.own_clock()
        with built.autocast(cache=False):
            fused = (
                self._as_written(built, options) if fuser.as_written else self._bare(built, options)
            )
            seconds = system.own_clock() - start
            self.inputs.find_changes()
            if self.quantizer:
                self.inputs.restore()
                self.quantizer.count_used_layers()
                self.inputs.find_changes()
        for hook in self.after_fusing:
            hook()
        self.step, seconds = Step(self.built, fused), seconds + self.adapter.borrowed_s
        if not built.is_opaque:
            seconds += self.make_profiling_calls()
        self.step.drop_idle_finisher()
        self.call = self.step.call
        if others := list(map(self.built.with_inputs, self.built.samples[1:])):
            calls = itertools.cycle([self.call, *(self.step.on(other).call for other in others)])
            self.call = lambda: next(calls)()
        if self.test and not built.is_opaque:
            self.test.use(self.call, self._call_on)
            self.call = self.test.call
            if fused.layout:  # it returns flat tensors, which the test does not expect
                self.test.final_call = self.test.call_unfused
        return seconds - (library_imports.SHARED.seconds - imports_s)

    def _call_on(self, inputs: Any) -> Callable[[], Any]:
        if (dtype := cast_dtype(self.built.workload)) is not None:
            inputs = cast.convert_inputs(inputs, cast.casting_to(dtype))
        return self.step.on(self.built.with_inputs(inputs)).call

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

    def _apply(self, model: Any, samples: Sequence[Any], options: Options) -> Applied:
        self.applied, self.options = self.adapter.apply(model, samples, options), options
        return self.applied

    def _bare(self, built: BuiltModel, options: Options) -> Fused:
        finished = functools.partial(finished_call, built.model)
        model = finished if self.adapter.takes_graph else built.model
        applied = self._apply(model, built.samples, options)
        if applied.graph:
            return Fused(applied.call, applied.graph.args, {}, Layout(applied.graph, built.inputs))
        return Fused(applied.call, built.args, built.kwargs)

    def _as_written(self, built: BuiltModel, options: Options) -> Fused:
        recipes: list[Recipe] = [cast.apply] if options.cast else []
        recipes += [self.quantizer.apply, self._apply] if self.quantizer else [self._apply]
        return Fused(serve(built.model, built.samples, options, recipes), built.args, built.kwargs)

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
            paths.update(layout.replaced)
        return tuple(sorted(path for path in paths if not self.built.is_computed(path)))
