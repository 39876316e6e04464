"""Exports a model to ONNX, and runs it in ONNX Runtime."""

from __future__ import annotations

import collections
import contextlib
import json
import mmap
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch.utils.dlpack import from_dlpack

from ..cell.flat import flat_inputs, flattened
from ..cell.model import BuiltModel
from ..cell.step import Fused, Step
from ..compilers import dynamo_internals
from ..contract.catalogue import (
    EXPORT_CACHE_VARIABLE,
    NO_TELEMETRY,
    ONNX_LEVELS,
    ONNX_PROVIDERS,
    ONNX_QUANTIZE_OPTIONS,
)
from ..contract.workload import Fuser, Workload
from ..extras import require
from ..failures import BadModel, UnsupportedHere, causes, describe, is_out_of_memory
from ..state import nested
from ..state.contents import digest
from ..versions import torch_is_at_least
from . import BaseAdapter, Proof

_EXTRA = "'benchcell[onnxruntime]'"
_IDLE_OPERATORS = ("Identity", "Constant", "MemcpyFromHost", "MemcpyToHost")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")

Call = Callable[..., list[torch.Tensor]]


class Adapter(BaseAdapter):
    """The fuser `onnxruntime`."""

    freezes = True
    quantizes = True  # torchao's weights cannot be exported, and ONNX Runtime has its own scheme

    def __init__(self, fuser: Fuser, workload: Workload) -> None:
        super().__init__(fuser, workload)
        if workload.step.grad:
            raise UnsupportedHere("onnxruntime has no backward pass, so it runs only in mode eval")
        if not torch_is_at_least(2, 6):
            raise UnsupportedHere(f"onnxruntime needs torch 2.6 or later, not {torch.__version__}")
        if self.device_kind not in ONNX_PROVIDERS:
            raise UnsupportedHere(f"onnxruntime does not run on the device {self.device_kind}")
        os.environ.update(NO_TELEMETRY)  # it is read once, as the library is imported
        self._runtime = require("onnxruntime", _EXTRA)
        require("onnxscript", _EXTRA)
        self._provider = ONNX_PROVIDERS[self.device_kind]
        if self._provider not in self._runtime.get_available_providers():
            raise UnsupportedHere(
                f"this onnxruntime has no {self._provider}; install onnxruntime-gpu in its place"
            )
        self._fixed_dims: dict[str, list[int]] = {}
        self._graph: mmap.mmap

    def fuse(self, built: BuiltModel) -> Fused:
        module, layout = flattened(built)
        args = flat_inputs(built)
        # The cell's later children find the file, unless their weights are different ones.
        weights = digest(built.weights().values())
        self._file = Path(os.environ[EXPORT_CACHE_VARIABLE], str(weights), "model.onnx")
        self._has_exported = not self._file.exists()
        if self._has_exported:
            self._export(built, module, args)
        else:
            module(*args)  # fills in the layout, as exporting does
        self._session = self._open(self._options())
        self._note_fixed_dims(built, args)
        return Fused(self._call_of(self._session, args), args, {}, layout)

    def fuse_by_code(self, built: BuiltModel) -> Fused:
        if built.varying_dims():
            raise UnsupportedHere("the code that `fastest` writes exports only static shapes")
        with _exporting(), self._watching_session():
            return super().fuse_by_code(built)

    @contextlib.contextmanager
    def _watching_session(self) -> Iterator[None]:
        """Keeps the session that the block opens, and its graph, whose file the block deletes."""
        original = self._runtime.InferenceSession

        def keep(session: Any, path: str) -> None:
            self._session = session
            with open(path, "rb") as file:
                self._graph = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

        class Watched(original):  # type: ignore[misc, valid-type]
            def __init__(self, path: str, *args: Any, **kwargs: Any) -> None:
                super().__init__(path, *args, **kwargs)
                keep(self, path)

        self._runtime.InferenceSession = Watched
        try:
            yield
        finally:
            self._runtime.InferenceSession = original

    def _export(self, built: BuiltModel, module: torch.nn.Module, args: tuple[Any, ...]) -> None:
        inputs = nested.tensors(built.inputs, "input")
        dynamic = [(inputs[path], dims) for path, dims in built.varying_dims().items()]
        self._file.parent.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=self._file.parent.parent), self._file.name)
        with _exporting():
            program = dynamo_internals.export(module, args, dynamic)
            names = [_input_name(position) for position in range(len(args))]
            torch.onnx.export(program, (), draft, input_names=names, dynamo=True, verbose=False)
        if self.fuser.quantize:
            quantization = require("onnxruntime.quantization", _EXTRA)
            graph = require("onnx", _EXTRA).load(draft)
            del graph.graph.value_info[:]  # the quantiser transposes weights, and infers them again
            draft.with_suffix(".onnx.data").unlink(missing_ok=True)
            quantization.quantize_dynamic(graph, draft, **ONNX_QUANTIZE_OPTIONS)
        draft.parent.rename(self._file.parent)

    def _options(self) -> Any:
        options = self._runtime.SessionOptions()
        options.intra_op_num_threads, options.inter_op_num_threads = self.workload.threads, 1
        options.add_session_config_entry("session.force_spinning_stop", "1")  # between calls
        level = ONNX_LEVELS[self.fuser.options.get("optimization", "all")]
        options.graph_optimization_level = getattr(self._runtime.GraphOptimizationLevel, level)
        return options

    def _open(self, options: Any) -> Any:
        index = torch.device(self.workload.device).index
        provider = (self._provider, {"device_id": index} if index else {})
        try:
            session = self._runtime.InferenceSession(self._file, options, providers=[provider])
        except Exception as error:
            if type(error).__name__ == "NotImplemented":
                raise UnsupportedHere(f"onnxruntime lacks a kernel: {describe(error)}") from None
            raise
        session.disable_fallback()  # it would change providers after an error
        return session

    def _call_of(self, session: Any, args: tuple[torch.Tensor, ...]) -> Call:
        names = {node.name for node in session.get_inputs()}  # unused inputs may be missing
        used = {_input_name(i): i for i in range(len(args)) if _input_name(i) in names}
        types = [node.type for node in (*session.get_inputs(), *session.get_outputs())]
        if self.device_kind == "cpu" and "tensor(bfloat16)" not in types:
            return _call_through_numpy(session, used)
        return _call_through_dlpack(self._runtime, session, used, self.workload.device)

    def _note_fixed_dims(self, built: BuiltModel, args: tuple[torch.Tensor, ...]) -> None:
        shapes = {node.name: node.shape for node in self._session.get_inputs()}
        shape_of = {id(arg): shapes.get(_input_name(i)) for i, arg in enumerate(args)}
        inputs = nested.tensors(built.inputs, "input")
        for path, dims in built.varying_dims().items():
            if shape := shape_of[id(inputs[path])]:
                self._fixed_dims[path] = [dim for dim in dims if isinstance(shape[dim], int)]

    def proof(self, step: Step) -> Proof:
        evidence = self._evidence(self._session)
        if self.fuser.code:  # the code keeps no weights' file, so there is no profile
            graph = require("onnx", _EXTRA).load_model_from_string(self._graph[:]).graph
            nodes = [[evidence["provider"], node.op_type] for node in graph.node]
        else:
            nodes = self._nodes_that_run(step)
        providers = collections.Counter(provider for provider, _ in nodes)
        if not self.fuser.code:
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

    def _nodes_that_run(self, step: Step) -> list[list[str]]:
        """Returns the provider and operator of each node, from a profile made once for the cell."""
        saved = self._file.with_name("nodes.json")
        if not saved.exists():
            options = self._options()
            options.enable_profiling = True
            options.profile_file_prefix = os.path.join(tempfile.mkdtemp(), "profile")
            session = self._open(options)
            self._call_of(session, step.fused.args)(*step.fused.args)
            events = json.loads(Path(session.end_profiling()).read_text())
            facts = [event["args"] for event in events if "provider" in event.get("args", {})]
            saved.write_text(json.dumps([[one["provider"], one["op_name"]] for one in facts]))
        nodes: list[list[str]] = json.loads(saved.read_text())
        return nodes

    def code(self, step: Step) -> dict[str, str]:
        return {"nodes.txt": "".join(f"{op} on {on}\n" for on, op in self._nodes_that_run(step))}


@contextlib.contextmanager
def _exporting() -> Iterator[None]:
    """Reports a failure by its first cause, which the exporter wraps in general advice."""
    try:
        yield
    except Exception as error:
        *_, first = causes(error)
        if is_out_of_memory(first):
            raise
        reason = _COLOUR.sub("", describe(first))
        raise BadModel(f"the model cannot be exported to ONNX: {reason}") from None


def _input_name(position: int) -> str:
    return f"input{position}"


def _call_through_numpy(session: Any, used: dict[str, int]) -> Call:
    """Returns the call with the least overhead. No tensor is copied."""
    run, outputs = session.run, [node.name for node in session.get_outputs()]

    def call(*tensors: torch.Tensor) -> list[torch.Tensor]:
        feed = {name: tensors[position].detach().numpy() for name, position in used.items()}
        return list(map(torch.from_numpy, run(outputs, feed)))

    return call


def _call_through_dlpack(runtime: Any, session: Any, used: dict[str, int], device: str) -> Call:
    """Returns a call that leaves tensors on their device, and takes dtypes that NumPy lacks."""
    place, outputs = torch.device(device), [node.name for node in session.get_outputs()]

    def call(*tensors: torch.Tensor) -> list[torch.Tensor]:
        binding = session.io_binding()
        given = {name: tensors[position].detach().contiguous() for name, position in used.items()}
        values = {name: runtime.OrtValue.from_dlpack(tensor) for name, tensor in given.items()}
        for name, value in values.items():
            binding.bind_ortvalue_input(name, value)
        for name in outputs:
            binding.bind_output(name, place.type, place.index or 0)
        binding.synchronize_inputs()
        session.run_with_iobinding(binding)
        return list(map(from_dlpack, binding.get_outputs()))

    return call
