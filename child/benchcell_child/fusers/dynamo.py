"""Runs a model through torch.compile, with any backend."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

from ..cell.model import BuiltModel
from ..cell.step import Fused, Step
from ..compilers import dynamo_internals, inductor_internals
from ..contract.suggestions import closest_match
from ..contract.workload import Fuser, Workload
from ..devices.cuda import count_graph_replays
from ..failures import UnsupportedHere, causes, describe
from ..state import nested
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
        if self._backend == "inductor":
            self._keywords = _inductor_keywords(fuser)
            self.freezes = bool(fuser.options.get("freezing"))
            if self.freezes and not fuser.code:
                inductor_internals.enable_freezing()
            if self.device_kind == "cpu":
                require_cpp_compiler()
        else:
            self._keywords = _compile_keywords(fuser.options, fuser.compile_mode)

    def load_compiler(self) -> None:
        if self._backend == "inductor" and self.device_kind == "cuda":
            inductor_internals.load_triton()

    def fuse(self, built: BuiltModel) -> Fused:
        self._require_backend()  # only now, because the model's file may register the backend
        self._graphs_before = dynamo_internals.graphs()
        call = torch.compile(
            built.model,
            backend=self._backend,
            fullgraph=self.fuser.fullgraph,
            dynamic=self._set_up_dynamic_shapes(built),
            **self._keywords,
        )
        return Fused(call, built.args, built.kwargs)

    def fuse_by_code(self, built: BuiltModel) -> Fused:
        self._require_backend()
        self._graphs_before = dynamo_internals.graphs()
        return super().fuse_by_code(built)

    def _set_up_dynamic_shapes(self, built: BuiltModel) -> bool:
        """Prepares dynamo for the dimensions that vary, and returns torch.compile's `dynamic`.

        That argument makes every dimension dynamic, so it is False when only the batch is.
        """
        varying = built.varying_dims()
        if not varying:
            return False
        if not torch_is_at_least(2, 2):
            raise UnsupportedHere(
                f"dynamic shapes need torch 2.2 or later, not {torch.__version__}"
            )
        dynamo_internals.keep_equal_dims_independent()
        inputs = nested.tensors(built.inputs, "input")
        if self.workload.dynamic != "batch":
            self._fixed_dims = dynamo_internals.watch_specialised_dims(inputs)
            return True
        for path, dims in varying.items():
            dynamo_internals.mark_dynamic(inputs[path], dims)
        return False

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
        flags = {"backend": self._backend, "fullgraph": self.fuser.fullgraph, **self._keywords}
        evidence = {"executor": "dynamo", "flags": flags, **torch_compile_evidence()}
        if self._backend == "inductor":
            evidence["compile_threads"] = inductor_internals.compile_threads()
        if self._asks_for_cuda_graphs():
            # Counted once, because the inputs are restored only before the first proof.
            if self._graph_replays is None:
                self._graph_replays = count_graph_replays(step.call)
            evidence["cuda_graph_replays"] = self._graph_replays
        return Proof(evidence, self._fallback(), fixed_dims=self._fixed_dims)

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
        if self._graph_replays and inductor_internals.skipped_cuda_graphs():
            return "CUDA graphs were skipped for a part of this model; the log says why"
        return None


def _compile_keywords(options: dict[str, Any], mode: str | None = None) -> dict[str, Any]:
    """Returns torch.compile's `options` and `mode` keywords, leaving out those that are not set."""
    keywords: dict[str, Any] = {}
    if options:
        keywords["options"] = options
    if mode:
        keywords["mode"] = mode
    return keywords


def _inductor_keywords(fuser: Fuser) -> dict[str, Any]:
    """Checks an inductor variant's mode and options, and returns them as torch.compile keywords.

    torch.compile refuses a mode together with options. If the variant has both, the mode is
    replaced by the options that it stands for.
    """
    mode, options = fuser.compile_mode, fuser.options
    require_known_options(options)
    if mode is None or mode == "default":
        return _compile_keywords(options)
    try:
        torch.compile(lambda: None, mode=mode)  # raises if this torch lacks the mode
        if not options:
            return {"mode": mode}
        return {"options": {**inductor_internals.options_of_mode(mode), **options}}
    except (RuntimeError, AttributeError):
        problem = f"torch {torch.__version__} has no mode {mode}"
        if options:
            problem += " that can be combined with options"
        raise UnsupportedHere(problem) from None
