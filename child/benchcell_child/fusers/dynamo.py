"""torch.compile with any backend. The private names hold for torch 2.0 to 2.14."""

from __future__ import annotations

import contextlib
import importlib
import os
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

import torch

from ..building.model import BuiltModel
from ..calls.step import Fused, Step
from ..compilers import dynamo_internals
from ..contract.workload import Fuser, Workload
from ..failures import BadModel, UnsupportedHere, causes, describe
from ..tensors import nested
from ..versions import torch_is_at_least
from . import BaseAdapter, Proof

_ONLY_ON = {"cudagraphs": "cuda", "openxla": "xla"}
_SWITCHES = ("TORCHDYNAMO_DISABLE", "TORCH_COMPILE_DISABLE")


class Adapter(BaseAdapter):
    def __init__(self, fuser: Fuser, workload: Workload) -> None:
        super().__init__(fuser, workload)
        self._backend = fuser.use.removeprefix("dynamo:")
        if _ONLY_ON.get(self._backend, self.device_kind) != self.device_kind:
            raise UnsupportedHere(
                f"{self._backend} runs only on the device {_ONLY_ON[self._backend]}"
            )
        try:
            import torch._dynamo

            torch._dynamo.optimize("eager")
        except RuntimeError as error:  # a Python that is too new for this torch
            raise UnsupportedHere(f"torch {torch.__version__}: {error}") from None
        self._limit = dynamo_internals.LimitWatch()
        self._limit.attach()
        self._fixed: dict[str, list[int]] = {}
        self._settings: dict[str, Any] = {"options": fuser.options} if fuser.options else {}
        if self._backend == "inductor":
            self._settings = _inductor_settings(fuser)
            if self.device_kind == "cpu":
                require_compiler()
        elif fuser.compile_mode:
            self._settings["mode"] = fuser.compile_mode

    def fuse(self, built: BuiltModel) -> Fused:
        self._require_backend()  # not earlier: the model's file may register it
        self._graphs_before = dynamo_internals.graphs()
        call = torch.compile(
            built.model,
            backend=self._backend,
            fullgraph=self.fuser.fullgraph,
            dynamic=self._mark_dynamic(built),
            **self._settings,
        )
        return Fused(call, built.args, built.kwargs)

    def _mark_dynamic(self, built: BuiltModel) -> bool:
        """Returns torch.compile's `dynamic`, which is True for every dimension."""
        dims = built.varying_dims()
        if not dims:
            return False
        if not torch_is_at_least(2, 2):
            raise UnsupportedHere(
                f"dynamic shapes need torch 2.2 or later, not {torch.__version__}"
            )
        # Otherwise dimensions that happen to be equal are taken to be one.
        shapes: Any = importlib.import_module("torch.fx.experimental._config")
        shapes.use_duck_shape = False
        inputs = nested.tensors(built.inputs, "input")
        if self.workload.dynamic != "batch":
            self._watch_sizes(inputs)
            return True
        for path, varying in dims.items():
            torch._dynamo.maybe_mark_dynamic(inputs[path], varying)
        return False

    def _watch_sizes(self, inputs: dict[str, torch.Tensor]) -> None:
        """Notes the dimensions that a graph has made constants of."""
        graphs: Any = importlib.import_module("torch._dynamo.output_graph").OutputGraph
        paths, compile_graph = (
            {id(x): path for path, x in inputs.items()},
            graphs.call_user_compiler,
        )

        def watched(graph: Any, *args: Any, **kwargs: Any) -> Any:
            compiled = compile_graph(graph, *args, **kwargs)
            for given in graph.graphargs:
                if path := paths.get(id(given.example)):
                    sizes = enumerate(given.fake_tensor.shape)
                    fixed = {d for d, n in sizes if isinstance(n, int) or n.node.expr.is_number}
                    self._fixed[path] = sorted({*self._fixed.get(path, ()), *fixed})
            return compiled

        graphs.call_user_compiler = watched

    def log_code(self) -> None:
        if logging := getattr(torch, "_logging", None):
            logging.set_logs(graph_code=True, aot_graphs=True)

    def _require_backend(self) -> None:
        names = torch._dynamo.list_backends(exclude_tags=())
        if self._backend not in names:
            near = get_close_matches(self._backend, names, 1)
            hint = f"; did you mean dynamo:{near[0]}?" if near else ""
            raise UnsupportedHere(
                f"torch {torch.__version__} has no backend {self._backend!r}{hint}"
            )

    @contextlib.contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            chain = list(causes(error))
            in_backend = any(type(cause).__name__ == "BackendCompilerFailed" for cause in chain)
            for cause in chain:
                if type(cause).__name__ in ("TritonMissing", "GPUTooOldForTriton") or (
                    in_backend and isinstance(cause, ModuleNotFoundError)
                ):
                    raise UnsupportedHere(
                        f"{self._backend} cannot run: {describe(cause)}"
                    ) from None
            raise

    def proof(self, step: Step) -> Proof:
        flags = {"backend": self._backend, "fullgraph": self.fuser.fullgraph, **self._settings}
        evidence = {"executor": "dynamo", "flags": flags, **dynamo_internals.evidence()}
        return Proof(evidence, self._fallback(), fixed_dims=self._fixed)

    def _fallback(self) -> str | None:
        if self._limit.reason:
            return self._limit.reason
        if torch._dynamo.config.suppress_errors and dynamo_internals.failed_frames():
            return (
                "compilation failed and dynamo ran eager instead; "
                "unset TORCHDYNAMO_SUPPRESS_ERRORS (suppress_errors) to see the error"
            )
        if dynamo_internals.graphs() == self._graphs_before:
            for name in _SWITCHES:
                if os.environ.get(name) == "1":
                    return f"{name}=1 turns torch.compile off; unset it"
            why = [
                *dynamo_internals.counter("graph_break"),
                *dynamo_internals.counter("unimplemented"),
            ]
            return "dynamo captured no graph" + (
                f": {dynamo_internals.gist(why[0])}" if why else ""
            )
        if dynamo_internals.counter("inductor").get("cudagraph_skips") and (
            self._backend == "cudagraphs"
        ):
            return "CUDA graphs were skipped for this model; the log says why"
        return None


def inductor_options(fuser: Fuser) -> dict[str, Any]:
    config: Any = importlib.import_module("torch._inductor.config")
    known = set(config.get_config_copy() if hasattr(config, "get_config_copy") else config._config)
    for option in fuser.options:
        if option.replace("-", "_") not in known:
            problem = f"inductor in torch {torch.__version__} has no option {option!r}"
            near = get_close_matches(option, known, 1, cutoff=0.88)
            if near:
                raise BadModel(f"{problem}; did you mean {near[0]!r}?")
            raise UnsupportedHere(problem)
    return fuser.options


def _inductor_settings(fuser: Fuser) -> dict[str, Any]:
    """torch.compile takes a mode or options, so with both the mode is spelled out as options."""
    mode, options = fuser.compile_mode, inductor_options(fuser)
    if mode in (None, "default"):
        return {"options": options} if options else {}
    try:
        torch.compile(lambda: None, mode=mode)
        if not fuser.options:
            return {"mode": mode}
        return {"options": {**torch._inductor.list_mode_options(mode), **fuser.options}}
    except (RuntimeError, AttributeError):
        beside = " beside options" if fuser.options else ""
        raise UnsupportedHere(f"torch {torch.__version__} has no mode {mode}{beside}") from None


def require_compiler() -> None:
    try:
        from torch._inductor.cpp_builder import get_cpp_compiler
    except ImportError:  # before 2.4
        from torch._inductor.codecache import (  # type: ignore[attr-defined,no-redef]
            cpp_compiler as get_cpp_compiler,
        )
    try:
        get_cpp_compiler()
    except (RuntimeError, OSError):
        tried = os.environ.get("CXX", "g++")
        raise UnsupportedHere(
            f"inductor needs a C++ compiler, and {tried} does not run; install g++ or set CXX"
        ) from None
