"""Reads the `gate` setting: the metrics that a comparison fails on, with their thresholds."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from ..cells import Gate
from ..errors import nearest
from ..metrics import GATE_METRICS, GRAPH_BREAKS_GATE, MEMORY_GATE, OUTPUT_GATE
from .kinds import Kind, list_schema, text_schema
from .reading import quantities
from .reading.values import Value

_ALL, _NONE = "all", "none"
_DEFAULT_THRESHOLD = ("default", "true")
DEFAULT_GATES = (Gate(MEMORY_GATE.name, is_named=False), Gate(OUTPUT_GATE.name, is_named=False))


def _parse(setting: Value) -> Callable[[tuple[Gate, ...]], tuple[Gate, ...]]:
    """Returns a function from the gates that would apply without this setting to those that do.

    A list adjusts them if every name in it has a sign, and otherwise replaces them.
    """
    entries = [_read(item, *entry) for item in setting.listed() for entry in _entries(item)]
    if len(entries) > 1 and not all(entry.metrics for entry in entries):
        raise setting.error("none turns every gate off; give it alone, or leave it out")
    adjusts = bool(entries) and all(entry.sign for entry in entries)

    def applied_to(inherited: tuple[Gate, ...]) -> tuple[Gate, ...]:
        gates = {gate.metric: gate for gate in inherited if adjusts}
        for entry in entries:
            for name in entry.metrics:
                old = gates.pop(name, Gate(name))
                if entry.sign != "-":
                    gates[name] = entry.with_threshold or Gate(name, old.threshold)
        return tuple(gates[name] for name in GATE_METRICS if name in gates)

    return applied_to


class _Entry(NamedTuple):
    """One name in the setting."""

    sign: str  # +, - or nothing
    metrics: tuple[str, ...]
    with_threshold: Gate | None = None  # the gate, if the entry gives its threshold


def _read(item: Value, written: str, threshold: Value | None) -> _Entry:
    text = written.strip().lower()
    sign = text[0] if text.startswith(("+", "-")) else ""
    name = text.removeprefix(sign).replace("_", "-")
    if name == "time":
        raise item.error("time is always gated; set its limit with `threshold`")
    if threshold and sign == "-":
        raise item.error(f"{written} turns that gate off, so it takes no threshold")
    if name in GATE_METRICS:
        return _Entry(sign, (name,), Gate(name, _threshold(name, threshold)) if threshold else None)
    if name == _ALL and threshold is None:
        return _Entry(sign, tuple(GATE_METRICS))
    if text == _NONE:
        return _Entry(sign, ())
    raise item.error(f"{written!r} cannot be gated; {nearest(name, GATE_METRICS)}")


def _entries(item: Value) -> list[tuple[str, Value | None]]:
    """Returns each name with its threshold, from `memory`, `memory=5%` or `{memory: 5%}`."""
    if isinstance(item.data, dict):
        return [(name, item[name]) for name in item.data]
    name, has_threshold, threshold = item.data.partition("=")
    return [(name, replace(item, data=threshold) if has_threshold else None)]


def _threshold(name: str, value: Value) -> float | None:
    text = str(value.data).strip().lower()
    if text in _DEFAULT_THRESHOLD:
        return None
    if name == GRAPH_BREAKS_GATE.name:
        if not text.isdecimal():
            raise value.error(f"it must be a number of new graph breaks to allow, not {text!r}")
        return int(text)
    if name == OUTPUT_GATE.name and not text.endswith("%"):
        try:
            tolerance = float(text)
        except ValueError:
            tolerance = math.nan
        if not 0 <= tolerance < math.inf:
            raise value.error(f"it must be a tolerance such as 1e-3, not {text!r}")
        return tolerance
    return quantities.fraction(value)


_NAME = text_schema(
    "a metric's name, all", examples=[_ALL, _NONE, *GATE_METRICS, "+compile", "-memory"]
)
_THRESHOLDS = {
    "type": "object",
    "description": "a mapping such as {memory: 5%}",
    "additionalProperties": {"type": ["string", "number", "boolean"], "description": "a threshold"},
}
GATES = Kind(
    list_schema({"anyOf": [_NAME, _THRESHOLDS], "description": "a metric's name"}, 0),
    _parse,
    lambda gates: ",".join(gate.metric for gate in gates),
)
