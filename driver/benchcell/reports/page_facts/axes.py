"""Gives each cell its value on every axis, for the page's filter and for its labels."""

from __future__ import annotations

from collections.abc import Sequence

from ...ids import AXIS_DEFAULTS, written
from ...results.records import Record

# A shape key with one of these names is called `shape.NAME` in the filter.
_TAKEN = {"benchmark", "fuser", "status", "verdict", "warning", *AXIS_DEFAULTS}


def shape_of(record: Record) -> dict[str, str]:
    return {key: written(value) for key, value in record.shape.items()}


def _filter_name(shape_key: str) -> str:
    return f"shape.{shape_key}" if shape_key in _TAKEN else shape_key


def shape_keys(records: Sequence[Record]) -> list[str]:
    """Returns the filter's name for each shape key of the records."""
    return list(dict.fromkeys(_filter_name(key) for record in records for key in record.shape))


def values_of(record: Record) -> dict[str, str]:
    """Returns what the cell ran with, including the defaults that its id leaves out."""
    settings = {axis: str(getattr(record, axis)) for axis in AXIS_DEFAULTS}
    if record.axes.get("threads") == "all":
        settings["threads"] = "all"
    shape = {_filter_name(key): text for key, text in shape_of(record).items()}
    return {"benchmark": record.benchmark, **shape, **settings, "fuser": record.fuser}


def labelled_axes(records: Sequence[Record]) -> list[str]:
    """Returns the axes on which some group is not at the default. Every label names them."""
    return [axis for axis in AXIS_DEFAULTS if any(axis in record.axes for record in records)]


def settings_of(record: Record, axes: Sequence[str]) -> list[str]:
    """Names a group's values on these axes, as in `["mode=eval", "dtype=bfloat16"]`."""
    parts = [f"{axis}={record.axes.get(axis, AXIS_DEFAULTS[axis])}" for axis in axes]
    if record.optimizer != Record.optimizer:
        parts.append(f"optimizer={record.optimizer}")
    return parts
