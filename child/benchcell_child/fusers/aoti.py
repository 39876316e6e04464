"""Runs a model through torch.export and AOTInductor."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..cell.step import Step
from ..compilers import inductor_internals
from ..contract.recipe_options import Options
from ..contract.workload import Fuser, Workload
from ..recipes import aoti as recipe
from ..recipes.serving import Applied
from . import Proof
from .exports import ExportingAdapter
from .inductor_checks import require_cpp_compiler, require_cuda_toolkit, require_known_options


class Adapter(ExportingAdapter):
    """The fuser `aoti`."""

    starts_from_onnx = False

    hides_device_memory = True  # it allocates its weights itself

    def __init__(self, fuser: Fuser, workload: Workload) -> None:
        super().__init__(fuser, workload)
        require_known_options(fuser.options)
        require_cpp_compiler()
        if self.device_kind == "cuda":
            require_cuda_toolkit()

    def load_compiler(self) -> None:
        if self.device_kind == "cuda":
            inductor_internals.load_triton()

    def apply(self, model: Any, samples: Sequence[Any], options: Options) -> Applied:
        applied = self.export(recipe.apply, model, samples, options)
        self._program = applied.handle
        return applied

    def save(self, applied: Applied, folder: Path) -> dict[str, Any]:
        self.copy_files(folder)
        return {"runtime": "aoti"}

    def proof(self, step: Step) -> Proof:
        evidence: dict[str, Any] = {
            "executor": "aoti",
            "flags": {"options": self.fuser.options},
            "graphs": 1,
        }
        evidence["compile_threads"] = inductor_internals.compile_threads()
        fallback = None
        if self.specialised and self.workload.dynamic == "batch":
            fallback = f"it specialises; the guard: {self.specialised}"
        return Proof(evidence, fallback, fixed_dims=self.fixed_dims)

    def code(self, step: Step) -> dict[str, str]:
        return {"graph.txt": str(self._program)}
