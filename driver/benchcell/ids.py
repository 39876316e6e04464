"""The id of a cell."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

AXIS_DEFAULTS = {
    "mode": "eval",
    "dtype": "native",
    "device": "cpu",
    "threads": 1,
    "dynamic": "static",
}
_RESERVED = re.compile(r"[/,=%\s\x00-\x1f\x7f]")


def written(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return re.sub(r"e([+-])0(\d)$", r"e\1\2", repr(value))
    return json.dumps(value, separators=(",", ":"), sort_keys=True, ensure_ascii=False)


def _encoded(value: Any) -> str:
    return _RESERVED.sub(lambda m: "".join(f"%{b:02X}" for b in m[0].encode()), written(value))


def shape_id(shape: Mapping[str, Any]) -> str:
    return ",".join(f"{_encoded(key)}={_encoded(shape[key])}" for key in sorted(shape)) or "-"


def cell_ids(
    benchmark: str, shape: Mapping[str, Any], fuser: str, axes: Mapping[str, Any]
) -> tuple[str, str]:
    """The id, and the same with every axis written out."""
    short = full = f"{_encoded(benchmark)}/{shape_id(shape)}/{_encoded(fuser)}"
    for axis, default in AXIS_DEFAULTS.items():
        value = axes.get(axis, default)
        full += f"/{axis}={value}"
        short += "" if value == default else f"/{axis}={value}"
    return short, full
