"""Writes a compiled cell as a package: the loader's code, the model's files and model.json."""

from __future__ import annotations

import contextlib
import dataclasses
import inspect
import json
import platform
import re
import shutil
import sys
import tempfile
import types
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from .. import winner
from ..cell.inputs import replaced_tensors
from ..failures import describe, is_out_of_memory
from ..fusers import CannotSave
from ..preparation import PreparedCell
from ..recipes.graph import Graph, flat_inputs
from ..state import nested, objects
from ..state.contents import digest
from ..state.layouts import shares_storage
from ..winner.calls import by_name
from ..winner.requirements import cpu_features, release_of

_SMALL_INTEGER = 4096  # the product of two is still exact in float32
_PLAIN = (type(None), bool, int, float, str)
# The features for which AOTInductor compiles, and those that keep int8 products from overflowing.
_COMPILED_FOR = re.compile(r"avx|amx|fma|f16c|sve|asimd|bf16|i8mm")
_EXACT_INT8 = re.compile(r".*vnni")


def save_package(cell: PreparedCell) -> str | None:
    """Saves the cell in its fuser's folder, unless that is done. Returns why it cannot be saved."""
    folder = Path(cell.adapter.fuser.package or "")
    refusal = folder.with_name(f"{folder.name}.refused")
    if not (folder.exists() or refusal.exists()):
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=folder.parent))
        try:
            _write(cell, draft)
            draft.rename(folder)
        except Exception as error:
            if is_out_of_memory(error) or isinstance(error, OSError):
                raise
            refusal.write_text(str(error) if isinstance(error, CannotSave) else describe(error))
    return refusal.read_text() if refusal.exists() else None


def _write(cell: PreparedCell, folder: Path) -> None:
    cell.inputs.restore()  # which also resets a model that has state
    described = cell.adapter.save(cell.applied, folder)
    options, graph = cell.options, cell.applied.graph
    described |= {
        "way": cell.adapter.fuser.name,
        "threads": cell.workload.threads,
        "device": options.device,
        "cast": options.cast,
        "autocast": None if graph else options.autocast,  # a graph holds its own casts
        "requires": _requirements(described.pop("libraries", ()), described["runtime"], cell),
    }
    if graph:
        described |= _signature(cell, graph, described["runtime"])
    (folder / winner.DESCRIPTION_FILE).write_text(json.dumps(described, indent=1), "utf-8")
    for source in Path(winner.__file__).parent.glob("*.py"):
        shutil.copyfile(source, folder / source.name)


def _requirements(libraries: Any, runtime: str, cell: PreparedCell) -> dict[str, Any]:
    """A pickle and compiled code need the same release. Other files need it or a later one."""
    name = runtime if runtime in ("onnxruntime", "openvino") else "torch"
    relation, versions = "==" if runtime in ("python", "aoti") else ">=", {}
    if runtime == "python":
        versions["python"] = "==" + ".".join(platform.python_version_tuple()[:2])
    for library in sorted({name, *libraries} - {"numpy"}):
        if release := release_of(str(getattr(sys.modules.get(library), "__version__", ""))):
            is_loose = library == "cloudpickle"
            versions[library] = (">=" if is_loose else relation) + ".".join(map(str, release))
    is_int8 = bool(cell.adapter.fuser.quantize) and cell.workload.device == "cpu"
    needed = _COMPILED_FOR if runtime == "aoti" else _EXACT_INT8 if is_int8 else None
    features = sorted(filter(needed.match, cpu_features() or ())) if needed else []
    return {
        "versions": versions,
        "architecture": platform.machine() if needed else None,
        "cpu_features": features if runtime == "aoti" else features[:1],
    }


def _signature(cell: PreparedCell, graph: Graph, runtime: str) -> dict[str, Any]:
    """Describes the model's arguments and result, as `winner/calls.py` reads them."""
    names, defaults = _parameters(cell.built.model)
    (args, kwargs), met = graph.copy_of_inputs()
    before = nested.tensors((args, kwargs), "input")
    returned = [torch.empty(0) for _ in range(graph.output_count)]
    positions = {id(tensor): i for i, tensor in enumerate((*graph.args, *returned))}
    arguments = {name: _form(x, positions) for name, x in by_name(args, kwargs, names).items()}
    result = _form(graph.output(returned, met), positions)
    if cell.inputs.mutated or replaced_tensors((args, kwargs), before):
        raise CannotSave("the model writes to its inputs, which a saved graph would not do")
    ranges = _value_ranges(graph, _rehearse(cell, graph), runtime)
    labels = {form: name for name, form in arguments.items() if type(form) is int}
    inputs = [
        {
            "name": labels.get(position, graph.names[position]),
            "dtype": str(tensor.dtype).removeprefix("torch."),
            "shape": [None if dim in dims else size for dim, size in enumerate(tensor.shape)],
            "values": ranges.get(position),
        }
        for position, (tensor, dims) in enumerate(
            zip(flat_inputs(cell.built.inputs), graph.dynamic_dims)
        )
    ]
    return {
        "parameters": names,
        "defaults": defaults,
        "arguments": arguments,
        "inputs": inputs,
        "conditions": graph.conditions,
        "result": result,
    }


def _rehearse(cell: PreparedCell, graph: Graph) -> dict[int, int]:
    """Calls the model in eager. Returns the rows of the table in which each input is looked up."""
    rows: dict[int, int] = {}

    def note(table: torch.nn.Embedding, args: tuple[Any, ...]) -> None:
        for position, given in enumerate(graph.args):
            if args and args[0].numel() == given.numel() and shares_storage(args[0], given):
                rows[position] = min(table.num_embeddings, rows.get(position, sys.maxsize))

    before = digest(cell.built.weights().values())
    with contextlib.ExitStack() as hooks:
        for layer in graph.module.modules():
            if type(layer).forward is torch.nn.Embedding.forward:
                hooks.callback(layer.register_forward_pre_hook(note).remove)
        graph.module(*graph.args)
    if cell.built.reset or digest(cell.built.weights().values()) != before:
        raise CannotSave("the model keeps state between calls, which a saved graph would not do")
    return rows


def _value_ranges(graph: Graph, rows: Mapping[int, int], runtime: str) -> dict[int, list[int]]:
    """Returns the integers that each input may hold, where the runtime would not refuse others.

    Neither runtime checks every index. OpenVINO also computes on integers with fewer bits.
    """
    ranges = {}
    for position, tensors in enumerate(zip(*graph.tensors_of_samples())):
        if runtime == "openvino" and tensors[0].dtype in (torch.int32, torch.int64):
            seen = max((int(x.abs().max()) for x in tensors if x.numel()), default=0)
            most = max(2 * seen, _SMALL_INTEGER)
            ranges[position] = [-most, most]
        if runtime in ("openvino", "onnxruntime") and position in rows:
            ranges[position] = [0, rows[position] - 1]
    return ranges


def _parameters(model: Any) -> tuple[list[str], dict[str, Any]]:
    """Returns the names of the parameters that can be given by position, and the plain defaults."""
    try:
        parameters = inspect.signature(getattr(model, "forward", model)).parameters.values()
    except (TypeError, ValueError):  # a built-in function may have no signature
        return [], {}
    names = [one.name for one in parameters if one.kind <= one.POSITIONAL_OR_KEYWORD]
    return names, {one.name: one.default for one in parameters if type(one.default) in _PLAIN}


def _form(value: Any, positions: Mapping[int, int]) -> Any:
    if isinstance(value, torch.Tensor):
        return positions[id(value)]
    if type(value) in _PLAIN:
        return {"constant": value}
    if isinstance(value, (tuple, list)):
        items = [_form(item, positions) for item in value]
        fields = getattr(value, "_fields", None) or getattr(value, "__match_args__", ())
        return {"list": items} if isinstance(value, list) else {"tuple": items, "fields": fields}
    if isinstance(value, Mapping):
        contents = {key: item for _, key, item in objects.items(value)}
    elif dataclasses.is_dataclass(value) or isinstance(value, types.SimpleNamespace):
        contents = objects.attributes(value)
    else:
        raise CannotSave(f"a saved graph cannot take or return a {type(value).__name__}")
    if not all(type(key) in _PLAIN for key in contents):
        raise CannotSave("a saved graph's dicts can have only texts and numbers as keys")
    return {"dict": [[key, _form(item, positions)] for key, item in contents.items()]}
