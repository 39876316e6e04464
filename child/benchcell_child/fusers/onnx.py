"""Exports a model to ONNX, and runs it in ONNX Runtime."""

from __future__ import annotations

import collections
import contextlib
import json
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from ..cell.step import Step
from ..contract.catalogue import EXPORT_CACHE_VARIABLE, NO_TELEMETRY
from ..contract.recipe_options import Options
from ..contract.workload import Fuser, Workload
from ..extras import require
from ..failures import BadModel, UnsupportedHere, causes, describe, is_out_of_memory
from ..recipes import onnx as recipe
from ..recipes.serving import Applied
from ..state.contents import digest
from ..state.holdings import Holdings
from ..versions import torch_is_at_least
from . import BaseAdapter, Proof, fixed_dims_of

_PACKAGES = "onnxruntime onnxscript"
_IDLE_OPERATORS = ("Identity", "Constant", "MemcpyFromHost", "MemcpyToHost")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


class Adapter(BaseAdapter):
    """The fuser `onnxruntime`."""

    freezes = takes_graph = True
    quantizes = True  # torchao's weights cannot be exported, and ONNX Runtime has its own scheme

    def __init__(self, fuser: Fuser, workload: Workload) -> None:
        super().__init__(fuser, workload)
        if workload.step.grad:
            raise UnsupportedHere("onnxruntime has no backward pass, so it runs only in mode eval")
        if not torch_is_at_least(2, 6):
            raise UnsupportedHere(f"onnxruntime needs torch 2.6 or later, not {torch.__version__}")
        if self.device_kind not in recipe.PROVIDERS:
            raise UnsupportedHere(f"onnxruntime does not run on the device {self.device_kind}")
        os.environ.update(NO_TELEMETRY)  # it is read once, as the library is imported
        self._runtime = require("onnxruntime", _PACKAGES)
        require("onnxscript", _PACKAGES)
        self._provider = recipe.PROVIDERS[self.device_kind]
        if self._provider not in self._runtime.get_available_providers():
            raise UnsupportedHere(
                f"this onnxruntime has no {self._provider}; install onnxruntime-gpu in its place"
            )
        self._fixed_dims: dict[str, list[int]] = {}

    def apply(self, model: Any, samples: Sequence[Any], options: Options) -> Applied:
        # The cell's later children find the file, unless their weights are different ones. Code
        # that `fastest` writes exports in every process, and its memory figure must show that.
        cache = tempfile.mkdtemp() if self.fuser.as_written else os.environ[EXPORT_CACHE_VARIABLE]
        weights = digest(Holdings.of(model).weights().values())
        self._file = Path(cache, str(weights), recipe.MODEL_FILE)
        self._has_exported = not self._file.exists()
        with _exporting():
            applied = recipe.apply(model, samples, options._replace(folder=str(self._file.parent)))
        self._session, self._args = applied.handle, applied.graph.args
        shapes = {node.name: node.shape for node in self._session.get_inputs()}
        constant = [
            [dim for dim, n in enumerate(shapes.get(recipe.input_name(i), ())) if type(n) is int]
            for i in range(len(self._args))
        ]
        self._fixed_dims = fixed_dims_of(applied.graph, samples[0], constant)
        return applied

    def proof(self, step: Step) -> Proof:
        evidence, nodes = self._evidence(self._session), self._nodes_that_run()
        providers = collections.Counter(provider for provider, _ in nodes)
        evidence.update(providers=dict(providers), exported=self._has_exported)
        fallback = None
        if all(operator in _IDLE_OPERATORS for _, operator in nodes):
            fallback = "the exported graph has no work in it: each output is a constant or an input"
        elif not providers[self._provider]:
            fallback = f"no operator ran on {self._provider}; they ran on {', '.join(providers)}"
        if self.fuser.quantize:
            evidence["quantized"] = sum("Integer" in op or "Quantize" in op for _, op in nodes)
            if not evidence["quantized"]:
                fallback = fallback or "the model multiplies by no weight matrix to quantise"
        if any(self._fixed_dims.values()) and self.workload.dynamic == "batch":
            fallback = fallback or "it specialises: the export made the batch size a constant"
        return Proof(evidence, fallback, fixed_dims=self._fixed_dims)

    def _evidence(self, session: Any) -> dict[str, Any]:
        return {
            "executor": "onnxruntime",
            "onnxruntime": self._runtime.__version__,
            "provider": session.get_providers()[0],
            "intra_op_threads": session.get_session_options().intra_op_num_threads,
        }

    def _nodes_that_run(self) -> list[list[str]]:
        """Returns the provider and operator of each node, from a profile made once for the cell."""
        saved = self._file.with_name("nodes.json")
        if not saved.exists():
            prefix = os.path.join(tempfile.mkdtemp(), "profile")
            session = recipe.open_session(self._file, self.options, prefix)
            recipe.call_of(session, self.options)(*self._args)
            events = json.loads(Path(session.end_profiling()).read_text())
            facts = [event["args"] for event in events if "provider" in event.get("args", {})]
            saved.write_text(json.dumps([[one["provider"], one["op_name"]] for one in facts]))
        nodes: list[list[str]] = json.loads(saved.read_text())
        return nodes

    def code(self, step: Step) -> dict[str, str]:
        return {"nodes.txt": "".join(f"{op} on {on}\n" for on, op in self._nodes_that_run())}


@contextlib.contextmanager
def _exporting() -> Iterator[None]:
    """Reports a failure by its first cause, which the exporter wraps in general advice."""
    try:
        yield
    except Exception as error:
        *_, first = causes(error)
        if is_out_of_memory(first):
            raise
        if type(error).__name__ == "NotImplemented":
            raise UnsupportedHere(f"onnxruntime lacks a kernel: {describe(error)}") from None
        reason = _COLOUR.sub("", describe(first))
        raise BadModel(f"the model cannot be exported to ONNX: {reason}") from None
