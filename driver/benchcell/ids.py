"""Builds the ids of cells and groups, such as `mlp/batch=8/inductor/mode=train`."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from benchcell_child.contract.workload import Workload

from . import masking

# The axes in the order in which an id lists them. An id leaves out an axis at its default.
AXIS_DEFAULTS = {
    "mode": Workload.mode,
    "dtype": Workload.dtype,
    "device": Workload.device,
    "threads": Workload.threads,
    "dynamic": Workload.dynamic,
}
_RESERVED_CHARACTER = re.compile(r"[/,=%\s\x00-\x1f\x7f]")


def written(value: Any) -> str:
    """Writes a shape's value as short text: `8`, `1e-5`, `relu` or `[1,2]`."""
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return re.sub(r"e([+-])0(\d)$", r"e\1\2", repr(value))
    return json.dumps(value, separators=(",", ":"), sort_keys=True, ensure_ascii=False)


def _percent_encoded(character: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in character[0].encode())


def _encoded(value: Any) -> str:
    """Writes a value without the characters that separate the parts of an id."""
    return _RESERVED_CHARACTER.sub(_percent_encoded, written(value))


def shape_id(shape: Mapping[str, Any]) -> str:
    """The shape's part of an id: `batch=8,width=64`, or `-` for the model's default shape."""
    values = {key: masking.masked_name(written(shape[key])) for key in sorted(shape)}
    return ",".join(f"{_encoded(key)}={_encoded(text)}" for key, text in values.items()) or "-"


class GroupIds:
    """The ids of one group and of its cells, which differ only in the fuser's part."""

    def __init__(
        self, benchmark: str, shape: Mapping[str, Any] | None, axes: Mapping[str, Any]
    ) -> None:
        """A test has None for a shape. Its id starts with its node id, as pytest writes that."""
        self._start, defaults = benchmark, {**AXIS_DEFAULTS, "mode": "call"}
        if shape is not None:
            self._start, defaults = f"{_encoded(benchmark)}/{shape_id(shape)}", AXIS_DEFAULTS
        self._every_axis = self._changed_axes = ""
        for axis, default in defaults.items():
            value = axes.get(axis, default)
            self._every_axis += f"/{axis}={value}"
            if value != default:
                self._changed_axes += f"/{axis}={value}"
        masking.note_name(self._start + self._every_axis)

    @property
    def group(self) -> str:
        return self._start + self._changed_axes

    def cell(self, fuser: str) -> str:
        masking.note_name(fuser)
        return f"{self._start}/{_encoded(fuser)}{self._changed_axes}"

    def cell_in_full(self, fuser: str) -> str:
        """The cell's id with every axis written out, even those at their default."""
        return f"{self._start}/{_encoded(fuser)}{self._every_axis}"
