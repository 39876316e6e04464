"""What the fusers that export a model share: their folder of files, and their dynamic sizes."""

from __future__ import annotations

import json
import os
import re
import shutil
import unittest
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from ..contract.catalogue import CALIBRATED, EXPORT_CACHE_VARIABLE
from ..contract.recipe_options import Options
from ..contract.workload import Fuser, Workload
from ..failures import BadModel, UnsupportedHere, causes, describe, is_out_of_memory
from ..recipes.exporting import FLOAT_ONNX, NOTES_FILE
from ..recipes.graph import Graph
from ..recipes.serving import Applied, Recipe
from ..state.contents import digest
from ..state.holdings import Holdings
from ..versions import torch_is_at_least
from ..winner.calls import unmet, with_names
from . import BaseAdapter

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_CONSTANT = re.compile(r"s\[(\d+)\]\[(\d+)\] == (\d+)")


class ExportingAdapter(BaseAdapter):
    """A cell's later children find its files, unless their weights are different ones."""

    freezes = takes_graph = True
    starts_from_onnx = True

    def __init__(self, fuser: Fuser, workload: Workload) -> None:
        super().__init__(fuser, workload)
        if not torch_is_at_least(2, 6):
            raise UnsupportedHere(f"{fuser.use} needs torch 2.6 or later, not {torch.__version__}")
        if workload.step.grad:
            raise UnsupportedHere(f"{fuser.use} has no backward pass, so it runs only in mode eval")
        self.fixed_dims: dict[str, list[int]] = {}
        self.specialised: str | None = None  # a dynamic size that has become a constant

    def export(
        self, recipe: Recipe, model: Any, samples: Sequence[Any], options: Options
    ) -> Applied:
        if options.quantize == CALIBRATED and len(samples) < 2:
            raise unittest.SkipTest(
                "it needs two or more samples: some calibrate it, some judge it"
            )
        weights = digest(Holdings.of(model).weights().values())
        form = repr((options.dynamic_dims, options.cast, options.autocast)).encode()
        cache = self.fuser.exports or os.environ[EXPORT_CACHE_VARIABLE]
        folder = Path(cache, f"{weights}-{zlib.crc32(form)}")
        before = set(folder.glob("*"))
        applied = recipe(model, samples, options._replace(folder=str(folder)))
        self.file: Path = applied.file
        self.has_exported = self.file.parent not in before
        if self.fuser.exports:  # the code that `fastest` writes would make them itself
            used = {self.file.parent, *[folder / FLOAT_ONNX] * self.starts_from_onnx} & before
            notes = (json.loads((one / NOTES_FILE).read_text()) for one in used)
            self.borrowed_s = sum(one["seconds"] for one in notes)
        self._look_at_sizes(applied.graph)
        return applied

    def _look_at_sizes(self, graph: Graph) -> None:
        for match in filter(None, map(_CONSTANT.fullmatch, graph.conditions)):
            position, dim, size = map(int, match.groups())
            self.fixed_dims.setdefault(graph.names[position], []).append(dim)
            self.specialised = self.specialised or f"{graph.names[position]}.size({dim}) == {size}"
        for number, tensors in enumerate(graph.tensors_of_samples()):
            if [x.dim() for x in tensors] != [x.dim() for x in graph.args]:
                raise unittest.SkipTest(f"samples[{number}] has other tensors than one graph takes")
            if condition := unmet(graph.conditions, [x.shape for x in tensors]):
                raise unittest.SkipTest(
                    f"one graph cannot serve the samples' shapes: the export needs "
                    f"{with_names(condition, graph.names)}, which samples[{number}] does not meet"
                )

    def copy_files(self, folder: Path) -> None:
        own_notes = shutil.ignore_patterns("*.json")
        shutil.copytree(self.file.parent, folder, ignore=own_notes, dirs_exist_ok=True)


def explaining(what: str, make: Callable[[], Applied]) -> Applied:
    """Reports a failure by its first cause, which the exporter wraps in general advice."""
    try:
        return make()
    except unittest.SkipTest:
        raise
    except Exception as error:
        *_, first = causes(error)
        if is_out_of_memory(first):
            raise
        if type(error).__name__ == "NotImplemented":
            raise UnsupportedHere(f"onnxruntime lacks a kernel: {describe(error)}") from None
        reason = _COLOUR.sub("", describe(first))
        raise BadModel(f"the model cannot be exported to {what}: {reason}") from None
