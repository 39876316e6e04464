"""Turns parsed JSON into records and comparisons, and checks the type of every value.

Unknown fields are ignored, because a later release may add some. The text itself is parsed by the
standard library: msgspec's parser refuses lone surrogates, which a reason or a path can hold.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from ..masking import masked_data
from . import upgrade
from .comparisons import Comparison
from .records import FORMAT, Record

_Line = TypeVar("_Line", Record, Comparison)

# Reports divide by these fields, or take their logarithms. Other numbers may be zero.
_ABOVE_ZERO = (
    "time_s",
    "speedup",
    "speedup_interval",
    "time_ratio",
    "time_ratio_interval",
)


@dataclass(frozen=True)
class _Versioned:
    """The one field that a line has in every format."""

    format: int


def record_from_json(data: object) -> Record:
    """Returns the record in a line of results.jsonl. Raises ValueError if there is none."""
    line = masked_data(upgrade.record(data))
    return _completed(_converted(line, Record), line)


def comparison_from_json(data: object) -> Comparison:
    """Returns the comparison in a line of comparison.jsonl. Raises ValueError if there is none."""
    line = masked_data(upgrade.comparison(data))
    comparison = _converted(line, Comparison)
    _require_possible_numbers(comparison)
    for change in comparison.metrics.values():
        _require_possible_numbers(change)
    return replace(
        comparison,
        base=comparison.base and _completed(comparison.base, line["base"]),
        head=comparison.head and _completed(comparison.head, line["head"]),
    )


def _converted(data: object, kind: type[_Line]) -> _Line:
    import msgspec  # here, so that commands that read no results do not wait for the import

    try:
        return _of_known_format(data, kind)
    except msgspec.ValidationError:
        pass  # pandas writes 12 as 12.0 in a column that has gaps
    try:
        return _of_known_format(_with_whole_numbers(data), kind)
    except msgspec.ValidationError as error:
        raise ValueError(f"it is not a {kind.__name__.lower()} ({error})") from None


def _of_known_format(data: object, kind: type[_Line]) -> _Line:
    import msgspec

    version = msgspec.convert(data, _Versioned).format
    if version > FORMAT:
        raise ValueError(f"it has format {version}; upgrade benchcell to read it")
    return msgspec.convert(data, kind)


def _with_whole_numbers(data: object) -> object:
    if isinstance(data, dict):
        return {
            key: item if key == "shape" else _with_whole_numbers(item) for key, item in data.items()
        }
    if isinstance(data, list):
        return [_with_whole_numbers(item) for item in data]
    return int(data) if isinstance(data, float) and data.is_integer() else data


def _completed(record: Record, line: dict[str, Any]) -> Record:
    """Puts back the keys that no type names. Raises ValueError for a value that no run saves."""
    _require_possible_numbers(record)
    if "\0" in (record.log or ""):
        raise ValueError("its log is not a path")
    names = [name for name in ("accuracy", "evidence", "machine") if line.get(name)]
    whole = {name: line[name] | getattr(record, name) for name in names}
    return replace(record, **whole)


def _require_possible_numbers(holder: object) -> None:
    for name, value in vars(holder).items():
        for number in value if isinstance(value, tuple) else (value,):
            if not isinstance(number, float):
                continue
            if not math.isfinite(number) or (name in _ABOVE_ZERO and number <= 0):
                raise ValueError(f"{name} cannot be {number:g}")
