"""Reads the `gate` setting: the metrics that a comparison fails on, with their thresholds."""

from __future__ import annotations

import dataclasses
import math

from ..cells import Gate
from ..errors import nearest
from ..metrics import GATE_METRICS, GRAPH_BREAKS_GATE, OUTPUT_GATE
from .kinds import Kind, list_schema, text_schema
from .reading import quantities
from .reading.values import Value

_ALL, _NONE = "all", "none"
_DEFAULT_THRESHOLD = ("default", "true")


def _parse(setting: Value) -> tuple[Gate, ...]:
    """Returns the gates in the order of the metric table. `all` leaves a threshold as it is."""
    thresholds: dict[str, float | None] = {}
    for item in setting.listed():
        for written, threshold in _entries(item):
            name = written.strip().lower().replace("_", "-")
            if name in GATE_METRICS:
                thresholds[name] = _threshold(name, threshold) if threshold else None
            elif name == _ALL and threshold is None:
                thresholds = dict.fromkeys(GATE_METRICS) | thresholds
            elif name == "time":
                raise item.error("time is always gated; set its limit with `threshold`")
            elif name != _NONE:
                raise item.error(f"{written!r} cannot be gated; {nearest(name, GATE_METRICS)}")
            elif len(setting.listed()) > 1:
                raise item.error("none turns every gate off; give it alone, or leave it out")
    return tuple(Gate(name, thresholds[name]) for name in GATE_METRICS if name in thresholds)


def _entries(item: Value) -> list[tuple[str, Value | None]]:
    """Returns each name with its threshold, from `memory`, `memory=5%` or `{memory: 5%}`."""
    if isinstance(item.data, dict):
        return [(name, item[name]) for name in item.data]
    name, has_threshold, threshold = item.data.partition("=")
    return [(name, dataclasses.replace(item, data=threshold) if has_threshold else None)]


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


_NAME = text_schema("a metric's name, all", examples=[_ALL, *GATE_METRICS])
_THRESHOLDS = {
    "type": "object",
    "description": "a mapping such as {memory: 5%}",
    "additionalProperties": {"type": ["string", "number", "boolean"], "description": "a threshold"},
}
GATES = Kind(
    list_schema({"anyOf": [_NAME, _THRESHOLDS], "description": "a metric's name"}, 0), _parse
)
