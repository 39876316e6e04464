"""Writes a cell's fuser as the source of `optimize(model, inputs)`, which needs only its libraries.

`fastest` measures this text, and --output saves it.
"""

from __future__ import annotations

import re
from pathlib import Path

from benchcell_child.contract.catalogue import (
    ONNX_LEVELS,
    ONNX_PROVIDERS,
    ONNX_QUANTIZE_OPTIONS,
    USER_FUSER,
    fuser_entry,
    split_file_reference,
)
from benchcell_child.contract.workload import Fuser, Workload

from ...cells import Cell
from . import helpers

# Each import, by the text that shows that the code needs it. The standard library's come first.
_STANDARD_IMPORTS = {
    "contextlib.": "import contextlib",
    "enum.": "import enum",
    "importlib.": "import importlib",
    "inspect.": "import inspect",
    "os.": "import os",
    "sys.": "import sys",
    "sysconfig.": "import sysconfig",
    "tempfile.": "import tempfile",
    "Mapping": "from collections.abc import Mapping",
    "partial": "from functools import partial",
}
_LIBRARY_IMPORTS = {
    "torch.": "import torch",
    "torch._inductor.": "import torch._inductor.config",
    "pytree.": "import torch.utils._pytree as pytree",
    "quantization.": "from torchao import quantization",
}
_NO_NNC = "torch._C._jit_set_texpr_fuser_enabled(False)"
_TORCHSCRIPT_FLAGS = {
    "jit": [_NO_NNC],
    "onednn": [_NO_NNC, "torch.jit.enable_onednn_fusion(True)"],
    "te": ["torch._C._jit_set_texpr_fuser_enabled(True)"],
    "nvf": [_NO_NNC, "torch._C._jit_set_nvfuser_enabled(True)"],
    "old": [
        _NO_NNC,
        "torch._C._jit_set_profiling_executor(False)",
        "torch._C._jit_set_profiling_mode(False)",
        "torch._C._jit_override_can_fuse_on_cpu_legacy(True)",
    ],
}
_NNC_SETTERS = {
    "cat_wo_conditionals": "_jit_cat_wo_conditionals",
    "reductions": "_jit_set_texpr_reductions_enabled",
}
_TORCHAO_CONFIGS = {
    "int8-dynamic": "Int8DynamicActivationInt8WeightConfig(set_inductor_config=False)",
    "int8-weight-only": "Int8WeightOnlyConfig(set_inductor_config=False)",
    "int4-weight-only": "IntxWeightOnlyConfig(torch.int4, quantization.PerGroup(32))",
}
_INT4_ON_CUDA = (
    'Int4WeightOnlyConfig(32, int4_packing_format="tile_packed_to_4d", set_inductor_config=False)'
)


def runs_as_given(fuser: Fuser) -> bool:
    """Whether the callable is the model itself or the user's own, with nothing added to it."""
    return not fuser.quantize and (fuser.use == "eager" or fuser_entry(fuser.use) is USER_FUSER)


def source_of(cell: Cell) -> str:
    """Returns the text of a module that defines `optimize`."""
    return _Writer(cell).source()


class _Writer:
    """Collects the statements of `optimize`, each of which replaces `model`, and its helpers."""

    def __init__(self, cell: Cell) -> None:
        self._fuser: Fuser = cell.fuser
        self._workload: Workload = cell.workload
        self._has_own_threads = "threads" in dict(cell.replaced_axes)
        self._is_eval = not cell.workload.step.grad
        self._lines: list[str] = []
        self._helpers: dict[str, None] = {}
        dtype = cell.workload.dtype
        self._autocasts = cell.workload.autocasts
        self._casts = (
            bool(cell.workload.baseline_dtype) and not self._autocasts and dtype != "native"
        )

    def source(self) -> str:
        fuser, workload = self._fuser, self._workload
        entry = fuser_entry(fuser.use)
        assert entry is not None
        if self._has_own_threads:
            self._lines.append(f"torch.set_num_threads({workload.threads})")
        if fuser.function:
            self._replace_model(fuser.function)
        if self._is_eval:
            self._use(helpers.MODULES)
            self._lines.append("_modules(model).eval()")
        if self._casts:
            self._use(helpers.MODULES, helpers.CAST.format(dtype=workload.dtype))
            self._lines += [
                "inputs = _cast(inputs)",
                f"_modules(model).to(torch.{workload.dtype})",
                "for weight in filter(torch.is_tensor, _held(model)):",
                "    weight.data = _cast(weight.data)",
            ]
        if fuser.quantize and not entry.own_schemes:
            self._quantize(fuser.quantize)
        converters = {
            "eager": lambda: None,
            "dynamo": self._compile,
            "torchscript": self._trace,
            "aoti": self._compile_ahead_of_time,
            "onnx": self._export_to_onnx,
            USER_FUSER.module: self._call_users_fuser,
        }
        converters[entry.module]()
        in_order = sorted(self._helpers, key=lambda text: text is helpers.MODULES)
        definitions = [self._optimize(), *(text.strip() for text in in_order)]
        body = "\n\n\n".join(definitions)
        return f"{_imports_of(body)}\n\n\n{body}\n".lstrip()

    def _use(self, *texts: str) -> None:
        self._helpers.update(dict.fromkeys(texts))

    def _optimize(self) -> str:
        contexts = ["@torch.no_grad()"] if self._is_eval else []
        if self._autocasts:
            device, dtype = self._workload.device_kind, self._workload.compute_dtype
            contexts.append(f'@torch.autocast("{device}", torch.{dtype}, cache_enabled=False)')
        arguments = "*_cast(args), **_cast(kwargs)" if self._casts else "*args, **kwargs"
        ending = ["return model"]
        if self._casts or self._autocasts or not runs_as_given(self._fuser):
            call = ["def call(*args, **kwargs):", f"    return model({arguments})"]
            ending = ["", *contexts, *call, "", "return call"]
        docstring = '"""Returns a callable to use in place of the model, given example inputs."""'
        body = [f"    {line}".rstrip() for line in (docstring, *self._lines, *ending)]
        return "\n".join([*contexts, "def optimize(model, inputs):", *body])

    def _quantize(self, scheme: str) -> None:
        is_int4 = scheme == "int4-weight-only"
        on_cuda = self._workload.device_kind == "cuda"
        config = _INT4_ON_CUDA if is_int4 and on_cuda else _TORCHAO_CONFIGS[scheme]
        fits = " and layer.in_features % 32 == 0" if is_int4 else ""
        self._use(helpers.MODULES)
        self._lines += [
            f"config = quantization.{config}",
            "for layer in list(_modules(model).modules()):",
            f"    if type(layer) is torch.nn.Linear{fits}:",
            "        quantization.quantize_(layer, config)",
        ]

    def _compile(self) -> None:
        fuser, backend = self._fuser, self._fuser.use.removeprefix("dynamo:")
        keywords = [f"dynamic={self._workload.dynamic != 'static'}"]
        if backend != "inductor":
            keywords.append(f"backend={backend!r}")
        elif fuser.options.get("freezing"):
            self._lines.append("torch._inductor.config.freezing = True  # dynamo must see it too")
        if fuser.fullgraph:
            keywords.append("fullgraph=True")
        if fuser.compile_mode and fuser.options:  # torch.compile takes only one of the two
            of_mode = f"torch._inductor.list_mode_options({fuser.compile_mode!r})"
            self._lines.append(f"options = {of_mode} | {fuser.options!r}")
            keywords.append("options=options")
        elif fuser.compile_mode:
            keywords.append(f"mode={fuser.compile_mode!r}")
        elif fuser.options:
            keywords.append(f"options={fuser.options!r}")
        self._lines.append(f"model = torch.compile(model, {', '.join(keywords)})")

    def _convert_graph(self, convert: str) -> None:
        # Only the tensorexpr models may be called with several sizes in turn.
        size = "ndim" if self._workload.model.startswith("tensorexpr:") else "shape"
        on_tensors = helpers.ON_TENSORS.format(training=not self._is_eval, size=size)
        self._use(convert, on_tensors, helpers.FLATTEN, helpers.MODULES)
        self._lines.append("model = _on_tensors(model, inputs, _convert)")

    def _trace(self) -> None:
        options = dict(self._fuser.options)
        scripts = options.pop("capture", "trace") == "script"
        freezes = options.pop("freeze", self._fuser.use == "onednn")
        self._lines += _TORCHSCRIPT_FLAGS[self._fuser.use]
        for name, value in options.items():
            self._lines.append(f"torch._C.{_NNC_SETTERS.get(name, f'_jit_set_te_{name}')}({value})")
        if self._autocasts:  # a trace already holds the casts
            self._lines.append(f"torch._C._jit_set_autocast_mode({scripts})")
        traced = "torch.jit.trace(module, tensors, check_trace=False)"
        captured = "torch.jit.script(model)" if scripts else traced
        captured = f"torch.jit.freeze({captured})" if freezes else captured
        if scripts:
            self._lines.append(f"model = {captured}")
        else:
            self._convert_graph(helpers.TRACE.format(traced=captured))

    def _compile_ahead_of_time(self) -> None:
        self._convert_graph(helpers.AOTI.format(options=repr(self._fuser.options)))

    def _export_to_onnx(self) -> None:
        fuser, device = self._fuser, self._workload.device
        level = ""
        if name := fuser.options.get("optimization"):
            value = f"onnxruntime.GraphOptimizationLevel.{ONNX_LEVELS[name]}"
            level = f"\n    options.graph_optimization_level = {value}"
        options = "".join(f"\n{' ' * 12}{k}={v!r}," for k, v in ONNX_QUANTIZE_OPTIONS.items())
        convert = helpers.ONNX.format(
            imports=helpers.ONNX_IMPORTS if fuser.quantize else "",
            int8=helpers.ONNX_QUANTIZE.format(options=options) if fuser.quantize else "",
            level=level,
            provider=ONNX_PROVIDERS.get(device.partition(":")[0]),
            to_device="" if device == "cpu" else f".to({device!r})",
        )
        self._convert_graph(convert)

    def _call_users_fuser(self) -> None:
        fuser = self._fuser
        function, keywords = self._import(fuser.use), f", **{fuser.options!r}" * bool(fuser.options)
        self._lines.append(f"model = {function}(model, inputs{keywords})")

    def _replace_model(self, reference: str) -> None:
        function, options = self._import(reference), self._fuser.options
        if self._fuser.use == "eager" and options:
            function = f"partial({function}, **{options!r})"
        self._lines.append(f"model = {function}")

    def _import(self, reference: str) -> str:
        """Puts a file of the user's on the import path. Returns an expression for its function."""
        path, function = split_file_reference(reference) or ("", "")
        folder, names = Path(path).parent, [Path(path).stem]
        while (folder / "__init__.py").exists():
            folder, names = folder.parent, [folder.name, *names]
        self._lines.append(f"sys.path.insert(0, {str(folder)!r})")
        return f"importlib.import_module({'.'.join(names)!r}).{function}"


def _imports_of(body: str) -> str:
    def needed(imports: dict[str, str]) -> str:
        used = (sign for sign in imports if re.search(rf"(?<![\w./]){re.escape(sign)}", body))
        return "\n".join(imports[sign] for sign in used)

    return "\n\n".join(filter(None, map(needed, (_STANDARD_IMPORTS, _LIBRARY_IMPORTS))))
