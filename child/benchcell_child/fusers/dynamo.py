"""Runs a model through torch.compile, with any backend."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from ..cell.step import Step
from ..compilers import dynamo_internals, inductor_internals
from ..contract.recipe_options import Options
from ..contract.suggestions import closest_match
from ..contract.workload import Fuser, Workload
from ..devices.cuda import count_graph_replays
from ..failures import UnsupportedHere, causes, describe
from ..recipes import dynamo as recipe
from ..recipes.serving import Applied
from ..state import nested
from ..state.holdings import Holdings
from ..versions import torch_is_at_least
from . import BaseAdapter, Proof, torch_compile_evidence
from .inductor_checks import require_cpp_compiler, require_known_options

# The backends that work on only one kind of device.
_REQUIRED_DEVICE = {"cudagraphs": "cuda", "openxla": "xla"}
_MODES_WITH_CUDA_GRAPHS = ("reduce-overhead", "max-autotune")


class Adapter(BaseAdapter):
    """The fusers `inductor`, `aot_eager`, `cudagraphs`, `openxla` and `dynamo:NAME`."""

    def __init__(self, fuser: Fuser, workload: Workload) -> None:
        super().__init__(fuser, workload)
        self._backend = fuser.use.removeprefix("dynamo:")
        required_device = _REQUIRED_DEVICE.get(self._backend)
        if required_device and required_device != self.device_kind:
            raise UnsupportedHere(f"{self._backend} runs only on the device {required_device}")
        if problem := dynamo_internals.why_unsupported():
            raise UnsupportedHere(f"torch {torch.__version__}: {problem}")
        self._limit = dynamo_internals.RecompileLimitWatch()
        self._limit.attach()
        self._fixed_dims: dict[str, list[int]] = {}
        self._graph_replays: int | None = None  # in one call; None unless graphs were asked for
        self._graph_calls = self._copied_bytes = 0
        if self._backend == "inductor":
            require_known_options(fuser.options)
            _require_mode(self.options)
            self.freezes = bool(fuser.options.get("freezing"))
            if self.device_kind == "cpu":
                require_cpp_compiler()

    def load_compiler(self) -> None:
        if self._backend == "inductor" and self.device_kind == "cuda":
            inductor_internals.load_triton()

    def apply(self, model: Any, samples: Sequence[Any], options: Options) -> Applied:
        self._require_backend()  # only now, because the model's file may register the backend
        exec(self.fuser.prelude, {"torch": torch, "model": model})
        self._graphs_before = dynamo_internals.graphs()
        if options.dynamic_dims and not torch_is_at_least(2, 2):
            version = torch.__version__
            raise UnsupportedHere(f"dynamic shapes need torch 2.2 or later, not {version}")
        if options.dynamic_dims and options.dynamic != "batch":
            inputs = nested.tensors(samples[0], "input")
            self._fixed_dims = dynamo_internals.watch_specialised_dims(inputs)
        if self._backend == "cudagraphs" and torch_is_at_least(2, 5):  # weights are inputs there
            self._copied_bytes = sum(x.nbytes for x in Holdings.of(model).weights().values())
        if not self.fuser.as_written:  # a saved winner leaves its process's settings alone
            dynamo_internals.keep_shapes_static()
        return recipe.apply(model, samples, options)

    def log_code(self) -> None:
        dynamo_internals.log_graphs()

    def _require_backend(self) -> None:
        known = dynamo_internals.backends()
        if self._backend not in known:
            problem = f"torch {torch.__version__} has no backend {self._backend!r}"
            if match := closest_match(self._backend, known):
                problem += f"; did you mean dynamo:{match}?"
            raise UnsupportedHere(problem)

    @contextlib.contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            chain = list(causes(error))
            in_backend = any(map(dynamo_internals.is_backend_failure, chain))
            for cause in chain:
                lacks_library = in_backend and isinstance(cause, ModuleNotFoundError)
                if lacks_library or inductor_internals.is_triton_unavailable(cause):
                    reason = f"{self._backend} cannot run: {describe(cause)}"
                    raise UnsupportedHere(reason) from None
            raise

    def proof(self, step: Step) -> Proof:
        flags = recipe.compile_keywords(self.options)
        evidence = {"executor": "dynamo", "flags": flags, **torch_compile_evidence()}
        if self._backend == "inductor":
            evidence["compile_threads"] = inductor_internals.compile_threads()
        if self._asks_for_cuda_graphs():
            # Counted once, because the inputs are restored only before the first proof.
            if self._graph_replays is None:
                with inductor_internals.calling_graphs_through(self._run_and_count):
                    self._graph_replays = count_graph_replays(step.call)
            evidence["cuda_graph_replays"] = self._graph_replays
        if self._copied_bytes:
            evidence["copied_weight_bytes"] = self._copied_bytes
        return Proof(evidence, self._fallback(), fixed_dims=self._fixed_dims)

    def _run_and_count(self, run: Callable[..., Any], graph: Any, inputs: Any) -> Any:
        self._graph_calls += 1
        return run(graph, inputs)

    def _asks_for_cuda_graphs(self) -> bool:
        if self.device_kind != "cuda":
            return False
        if self._backend == "inductor":
            by_mode = self.fuser.compile_mode in _MODES_WITH_CUDA_GRAPHS
            return bool(self.fuser.options.get("triton.cudagraphs", by_mode))
        return self._backend == "cudagraphs"

    def _fallback(self) -> str | None:
        """Returns why the backend did not do the work, or None if it did."""
        if self._limit.reason:
            return self._limit.reason
        if dynamo_internals.suppressed_an_error():
            return (
                "compilation failed and dynamo ran eager instead; "
                "unset TORCHDYNAMO_SUPPRESS_ERRORS (suppress_errors) to see the error"
            )
        if dynamo_internals.graphs() == self._graphs_before:
            if variable := dynamo_internals.disabling_variable():
                return f"{variable}=1 turns torch.compile off; unset it"
            if failure := dynamo_internals.first_capture_failure():
                return f"dynamo captured no graph: {failure}"
            return "dynamo captured no graph"
        if self._graph_replays == 0:
            return (
                "CUDA graphs were asked for, but a call replays none; torch skips them for a model "
                "that writes to its inputs or computes on the CPU, and the log may say more"
            )
        is_short = (self._graph_replays or 0) < self._graph_calls  # not every skip is counted
        if self._graph_replays and (is_short or inductor_internals.skipped_cuda_graphs()):
            return (
                "CUDA graphs were skipped for a part of this model; TORCH_LOGS=perf_hints says why"
            )
        return None


def _require_mode(options: Options) -> None:
    if options.compile_mode in (None, "default"):
        return
    try:
        torch.compile(lambda: None, mode=options.compile_mode)  # raises if this torch lacks it
        recipe.compile_keywords(options)
    except (RuntimeError, AttributeError):
        problem = f"torch {torch.__version__} has no mode {options.compile_mode}"
        if options.options:
            problem += " that can be combined with options"
        raise UnsupportedHere(problem) from None
