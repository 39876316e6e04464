"""Durations, sizes and percentages."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping

from .document import Value

_SECONDS = {"": 1, "ms": 1e-3, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}
_BYTES = {"": 1, "b": 1} | {
    prefix + unit: base**power
    for power, prefix in enumerate("kmgt", 1)
    for unit, base in (("", 1000), ("b", 1000), ("ib", 1024), ("i", 1024))
}


def _amount(value: Value, units: Mapping[str, float], example: str) -> float:
    found = re.fullmatch(r"(\d+\.?\d*|\.\d+)(e[-+]?\d+)?\s*(\D*)", str(value.data).lower())
    if not found or found[3] not in units or not math.isfinite(float(found[1] + (found[2] or ""))):
        raise value.error(f"it must be {example}, not {value.data!r}")
    return float(found[1] + (found[2] or "")) * units[found[3]]


def duration(value: Value, may_be_zero: bool = False) -> float:
    seconds = _amount(value, _SECONDS, "a duration such as 90s, 5m or 1.5h")
    if not seconds and not may_be_zero:
        raise value.error("it must be longer than 0 s")
    return seconds


def size(value: Value) -> int:
    count = _amount(value, _BYTES, "a size such as 500MB or 2GB")
    if count < 1e6:
        raise value.error(f"{value.data} is under 1 MB; write the unit, as in 2GB")
    return int(count)


def share(value: Value) -> float:
    fraction = _amount(value, {"": 1, "%": 0.01}, "a percentage such as 2%")
    if not str(value.data).endswith("%") and fraction >= 0.5:
        raise value.error(f"{value.data} could be a fraction or a percentage; write {value.data}%")
    if not fraction:
        raise value.error("it must be more than 0%")
    return fraction
