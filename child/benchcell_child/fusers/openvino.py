"""Runs a model in OpenVINO, on the CPU."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..cell.step import Step
from ..contract.recipe_options import Options
from ..contract.workload import Fuser, Workload
from ..extras import require
from ..failures import UnsupportedHere
from ..recipes import openvino as recipe
from ..recipes.serving import Applied
from . import Proof
from .exports import ExportingAdapter, explaining

_PACKAGES = "openvino onnxruntime onnxscript"
_IDLE_LAYERS = ("Input", "Output", "Const", "Reorder")
_PRODUCTS = ("FullyConnected", "MatMul", "Convolution", "Deconvolution", "Subgraph")


class Adapter(ExportingAdapter):
    """The fuser `openvino`."""

    quantizes = True

    def __init__(self, fuser: Fuser, workload: Workload) -> None:
        super().__init__(fuser, workload)
        if self.device_kind != "cpu":
            raise UnsupportedHere("openvino runs only on the device cpu")
        if workload.compute_dtype not in ("native", "float32"):
            raise UnsupportedHere(f"openvino would compute in float32, not in {workload.dtype}")
        self._runtime = require("openvino", _PACKAGES)
        for module in ("onnxruntime", "onnxscript"):
            require(module, _PACKAGES)
        if fuser.quantize:
            require("nncf", "nncf")

    def apply(self, model: Any, samples: Sequence[Any], options: Options) -> Applied:
        applied = explaining("OpenVINO", lambda: self.export(recipe.apply, model, samples, options))
        self._compiled = applied.handle
        return applied

    def save(self, applied: Applied, folder: Path) -> dict[str, Any]:
        self.copy_files(folder)
        return {"runtime": "openvino"}

    def _layers(self) -> list[tuple[str, str, str]]:
        """Returns the type, the precision and the kernel of each layer that OpenVINO runs."""
        facts = (
            node.get_rt_info() for node in self._compiled.get_runtime_model().get_ordered_ops()
        )
        keys = ("layerType", "runtimePrecision", "primitiveType")
        return [(a, b, c) for a, b, c in ([one[key].astype(str) for key in keys] for one in facts)]

    def proof(self, step: Step) -> Proof:
        layers = [layer for layer in self._layers() if layer[0] not in _IDLE_LAYERS]
        evidence = {
            "executor": "openvino",
            "openvino": self._runtime.__version__,
            "layers": len(layers),
            "precisions": sorted({precision for _, precision, _ in layers}),
            "intra_op_threads": self._compiled.get_property("INFERENCE_NUM_THREADS"),
            "exported": self.has_exported,
        }
        fallback = None if layers else "the converted graph has no work in it"
        if self.fuser.quantize:
            products = [precision for kind, precision, _ in layers if kind in _PRODUCTS]
            evidence["quantized"] = sum(precision in ("i8", "u8") for precision in products)
            if not evidence["quantized"]:
                fallback = fallback or "no matrix product or convolution ran in int8"
        if self.specialised and self.workload.dynamic == "batch":
            fallback = fallback or f"it specialises; the guard: {self.specialised}"
        return Proof(evidence, fallback, fixed_dims=self.fixed_dims)

    def code(self, step: Step) -> dict[str, str]:
        return {"layers.txt": "".join(" ".join(layer) + "\n" for layer in self._layers())}
