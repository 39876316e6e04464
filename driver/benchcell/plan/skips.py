"""Which rule, if any, skips a cell."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..manifest.benchmarks import SkipRule


def matches(rule: SkipRule, identity: Mapping[str, Any], shape: Mapping[str, Any]) -> bool:
    folded = {key.lower(): value for key, value in shape.items()}
    return all(
        any(_is(axis, identity[axis], value) for value in wanted)
        for axis, wanted in rule.axes.items()
    ) and all(
        key.lower() in folded and _holds(wanted, shape.get(key, folded[key.lower()]))
        for key, wanted in rule.shape.items()
    )


def _is(axis: str, actual: Any, wanted: Any) -> bool:
    if axis == "device" and wanted == actual.partition(":")[0]:
        return True
    return bool(actual == wanted or (isinstance(wanted, str) and actual == wanted.lower()))


def _holds(wanted: Any, actual: Any) -> bool:
    return bool(wanted == actual or (isinstance(wanted, list) and actual in wanted))
