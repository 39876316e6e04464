"""Reads durations, sizes and percentages, such as `90s`, `2GB` and `2%`."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping

from .values import Value

_SECONDS = {"": 1, "us": 1e-6, "ms": 1e-3, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}
_BYTES = {"": 1, "b": 1} | {
    prefix + unit: base**power
    for power, prefix in enumerate("kmgt", 1)
    for unit, base in (("", 1000), ("b", 1000), ("ib", 1024), ("i", 1024))
}
_QUANTITY = re.compile(r"(?P<number>(\d+\.?\d*|\.\d+)(e[-+]?\d+)?)\s*(?P<unit>\D*)")


def _amount(value: Value, units: Mapping[str, float], example: str) -> float:
    """The number times its unit's size."""
    match = _QUANTITY.fullmatch(str(value.data).lower())
    if not match or match["unit"] not in units or not math.isfinite(float(match["number"])):
        raise value.error(f"it must be {example}, not {value.data!r}")
    return float(match["number"]) * units[match["unit"]]


def duration_or_zero(value: Value) -> float:
    """A duration in seconds, which may be zero."""
    return _amount(value, _SECONDS, "a duration such as 90s, 5m or 1.5h")


def duration(value: Value) -> float:
    """A duration in seconds, which must be above zero."""
    seconds = duration_or_zero(value)
    if not seconds:
        raise value.error("it must be longer than 0 s")
    return seconds


def duration_text(seconds: float) -> str:
    """Writes a duration as a user would type it."""
    return f"{seconds / 60:g}m" if seconds and seconds % 60 == 0 else f"{seconds:g}s"


def size(value: Value) -> int:
    """A size in bytes. Under 1 MB is refused, because the unit was probably forgotten."""
    count = _amount(value, _BYTES, "a size such as 500MB or 2GB")
    if count < 1e6:
        raise value.error(f"{value.data} is under 1 MB; write the unit, as in 2GB")
    return int(count)


def fraction(value: Value) -> float:
    """A fraction, which is written either as `2%` or as `0.02`."""
    amount = _amount(value, {"": 1, "%": 0.01}, "a percentage such as 2%")
    if not str(value.data).endswith("%") and amount >= 0.5:
        raise value.error(f"{value.data} could be a fraction or a percentage; write {value.data}%")
    if not amount:
        raise value.error("it must be more than 0%")
    return amount


def fraction_text(amount: float) -> str:
    """Writes a fraction as a percentage."""
    return f"{amount * 100:g}%"
