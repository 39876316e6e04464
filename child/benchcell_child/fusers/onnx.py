"""Exports a model to ONNX, and runs it in ONNX Runtime."""

from __future__ import annotations

import collections
import json
import math
import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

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
_MOST_DIMENSIONS = 8


class _Node(NamedTuple):
    provider: str
    operator: str
    has_values: bool  # whether it gives more than a shape or a scalar

    @classmethod
    def of(cls, event: dict[str, Any]) -> _Node:
        outputs = (pair for output in event.get("output_type_shape", ()) for pair in output.items())
        has_values = any(
            math.prod(shape) > (_MOST_DIMENSIONS if kind in ("int64", "bool") else 1)
            for kind, shape in outputs
        )
        return cls(event["provider"], event["op_name"], has_values)


class Adapter(ExportingAdapter):
    """The fuser `onnxruntime`."""

    quantizes = True  # torchao's weights cannot be exported, and ONNX Runtime has its own schemes
    hides_device_memory = True  # its weights and activations are in an arena of its own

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
        has_dlpack = hasattr(self._runtime.OrtValue, "from_dlpack")
        if not has_dlpack and recipe.needs_dlpack(self._session, options.device):
            raise UnsupportedHere(
                f"on a GPU or with bfloat16 it needs onnxruntime 1.26 or later, not "
                f"{self._runtime.__version__}; upgrade it"
            )
        return applied

    def save(self, applied: Applied, folder: Path) -> dict[str, Any]:
        self.copy_files(folder)
        level = recipe.optimization_level(self.options)
        return {"runtime": "onnxruntime", "level": level, "tf32": recipe.may_use_tf32()}

    def proof(self, step: Step) -> Proof:
        evidence, nodes = self._evidence(self._session), self._nodes_that_run()
        providers = collections.Counter(node.provider for node in nodes)
        working = [node for node in nodes if node.operator not in _IDLE_OPERATORS]
        # A GPU's provider leaves the arithmetic on shapes to the CPU, and that is no fallback.
        elsewhere = [x.operator for x in working if x.provider != self._provider and x.has_values]
        evidence.update(providers=dict(providers), exported=self.has_exported)
        fallback = None
        if not working:
            fallback = "the exported graph has no work in it: each output is a constant or an input"
        elif elsewhere or all(node.provider != self._provider for node in working):
            names = ", ".join(sorted({*elsewhere})) or "every operator"
            fallback = f"{names} ran on the CPU, because {self._provider} has no such kernel"
        if self.device_kind == "cuda":
            evidence["allow_tf32"] = dict.fromkeys(("matmul", "cudnn"), recipe.may_use_tf32())
        if self.fuser.quantize:
            evidence["quantized"] = sum(bool(_IN_INT8.search(node.operator)) for node in nodes)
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

    def _nodes_that_run(self) -> list[_Node]:
        """Returns the nodes, from a profile made once for the cell."""
        saved = self.file.with_name(f"nodes-{recipe.optimization_level(self.options)}.json")
        if not saved.exists():
            prefix = os.path.join(tempfile.mkdtemp(), "profile")
            session = recipe.open_session(self.file, self.options, prefix)
            recipe.call_of(session, self.options)(*self._args)
            events = json.loads(Path(session.end_profiling()).read_text())
            facts = [event["args"] for event in events if "provider" in event.get("args", {})]
            saved.write_text(json.dumps(list(map(_Node.of, facts))))
        return [_Node(*fields) for fields in json.loads(saved.read_text())]

    def code(self, step: Step) -> dict[str, str]:
        lines = (f"{node.operator} on {node.provider}\n" for node in self._nodes_that_run())
        return {"nodes.txt": "".join(lines)}
