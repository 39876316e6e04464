"""Exports a model to ONNX, and runs it in ONNX Runtime."""

from __future__ import annotations

import collections
import json
import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..cell.step import Step
from ..contract.recipe_options import Options
from ..contract.workload import Fuser, Workload
from ..extras import require
from ..failures import UnsupportedHere
from ..recipes import onnx as recipe
from ..recipes.serving import Applied
from ..winner.runtimes import PROVIDERS
from . import Proof
from .exports import ExportingAdapter, explaining

_PACKAGES = "onnxruntime onnxscript"
_IN_INT8 = re.compile("Integer|QuantizeMatMul|^Q(Linear|Gemm|Attention)")
_IDLE_OPERATORS = ("Identity", "Constant", "MemcpyFromHost", "MemcpyToHost")


class Adapter(ExportingAdapter):
    """The fuser `onnxruntime`."""

    quantizes = True  # torchao's weights cannot be exported, and ONNX Runtime has its own schemes

    def __init__(self, fuser: Fuser, workload: Workload) -> None:
        super().__init__(fuser, workload)
        if self.device_kind not in PROVIDERS:
            raise UnsupportedHere(f"onnxruntime does not run on the device {self.device_kind}")
        self._runtime = require("onnxruntime", _PACKAGES)
        require("onnxscript", _PACKAGES)
        self._provider = PROVIDERS[self.device_kind]
        if self._provider not in self._runtime.get_available_providers():
            raise UnsupportedHere(
                f"this onnxruntime has no {self._provider}; install onnxruntime-gpu in its place"
            )

    def apply(self, model: Any, samples: Sequence[Any], options: Options) -> Applied:
        applied = explaining("ONNX", lambda: self.export(recipe.apply, model, samples, options))
        self._session, self._args = applied.handle, applied.graph.args
        return applied

    def save(self, applied: Applied, folder: Path) -> dict[str, Any]:
        self.copy_files(folder)
        return {"runtime": "onnxruntime", "level": recipe.optimization_level(self.options)}

    def proof(self, step: Step) -> Proof:
        evidence, nodes = self._evidence(self._session), self._nodes_that_run()
        providers = collections.Counter(provider for provider, _ in nodes)
        evidence.update(providers=dict(providers), exported=self.has_exported)
        fallback = None
        if all(operator in _IDLE_OPERATORS for _, operator in nodes):
            fallback = "the exported graph has no work in it: each output is a constant or an input"
        elif not providers[self._provider]:
            fallback = f"no operator ran on {self._provider}; they ran on {', '.join(providers)}"
        if self.fuser.quantize:
            evidence["quantized"] = sum(bool(_IN_INT8.search(op)) for _, op in nodes)
            if not evidence["quantized"]:
                fallback = fallback or "the model multiplies by no weight matrix to quantise"
        if self.specialised and self.workload.dynamic == "batch":
            fallback = fallback or "it specialises: the export made the batch size a constant"
        return Proof(evidence, fallback, fixed_dims=self.fixed_dims)

    def _evidence(self, session: Any) -> dict[str, Any]:
        return {
            "executor": "onnxruntime",
            "onnxruntime": self._runtime.__version__,
            "provider": session.get_providers()[0],
            "intra_op_threads": session.get_session_options().intra_op_num_threads,
        }

    def _nodes_that_run(self) -> list[list[str]]:
        """Returns the provider and operator of each node, from a profile made once for the cell."""
        saved = self.file.with_name(f"nodes-{recipe.optimization_level(self.options)}.json")
        if not saved.exists():
            prefix = os.path.join(tempfile.mkdtemp(), "profile")
            session = recipe.open_session(self.file, self.options, prefix)
            recipe.call_of(session, self.options)(*self._args)
            events = json.loads(Path(session.end_profiling()).read_text())
            facts = [event["args"] for event in events if "provider" in event.get("args", {})]
            saved.write_text(json.dumps([[one["provider"], one["op_name"]] for one in facts]))
        nodes: list[list[str]] = json.loads(saved.read_text())
        return nodes

    def code(self, step: Step) -> dict[str, str]:
        return {"nodes.txt": "".join(f"{op} on {on}\n" for on, op in self._nodes_that_run())}
