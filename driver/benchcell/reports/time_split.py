"""Writes the closing line, which says where a command's wall time went."""

from __future__ import annotations

import math
from collections.abc import Mapping

from ..timesheet import Stage
from ..units import duration_text

_TENTHS_BELOW_S = 60.0


def time_split_text(seconds: Mapping[Stage, float], at_once: int = 1) -> str:
    """Returns the total and its parts, rounded so that the parts as shown add up to the total.

    `at_once` is the most groups that were measured at the same time.
    """
    in_tenths = sum(seconds.values()) < _TENTHS_BELOW_S
    parts = _rounded({stage: value * (10 if in_tenths else 1) for stage, value in seconds.items()})

    def text(count: int) -> str:
        if in_tenths:
            return f"{count / 10:.1f}s"
        # Hours are not used, because they are shown without seconds.
        return duration_text(count) if count < 3600 else f"{count // 60}m {count % 60:02}s"

    jobs = f" with {at_once} groups at once" if at_once > 1 else ""
    listed = ", ".join(f"{stage} {text(count)}" for stage, count in parts.items())
    return f"took {text(sum(parts.values()))}{jobs}: {listed}"


def _rounded(values: Mapping[Stage, float]) -> dict[Stage, int]:
    """Rounds down, and then rounds up those with the largest remainders until the sum is right."""
    whole = {stage: math.floor(value) for stage, value in values.items()}
    missing = round(sum(values.values())) - sum(whole.values())
    for stage in sorted(values, key=lambda stage: whole[stage] - values[stage])[:missing]:
        whole[stage] += 1
    return whole
