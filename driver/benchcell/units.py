"""Numbers with a sensible unit and no more digits than a measurement supports."""

from __future__ import annotations

import math
from collections.abc import Sequence


def _three_digits(value: float) -> str:
    value = float(f"{value:.3g}")
    return f"{value:.{max(0, 2 - math.floor(math.log10(value)))}f}" if value > 0 else "0"


def _scaled(value: float, units: Sequence[tuple[float, str]]) -> str:
    size, unit = next((u for u in units if float(f"{value:.3g}") >= u[0]), units[-1])
    return f"{_three_digits(value / size)} {unit}"


def time_text(seconds: float | None) -> str:
    units = ((1, "s"), (1e-3, "ms"), (1e-6, "us"), (1e-9, "ns"))
    return "" if seconds is None else _scaled(seconds, units)


def compile_text(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return "<0.01 s" if seconds < 0.01 else f"{seconds:.{(seconds < 10) + (seconds < 1)}f} s"


def size_text(size: float | None) -> str:
    if size is None:
        return ""
    if size < 1e6:
        return "<1 MB"
    return f"{size / 1e6:.0f} MB" if size < 999.5e6 else f"{_three_digits(size / 1e9)} GB"


def rate_text(per_second: float | None, unit: str) -> str:
    units = [(1e12, f"T{unit}/s"), (1e9, f"G{unit}/s"), (1e6, f"M{unit}/s"), (1e3, f"k{unit}/s")]
    return "" if per_second is None else _scaled(per_second, units)


def ratio_text(ratio: float | None) -> str:
    if ratio is None:
        return ""
    return f"{ratio:.2f}x" if 0.1 <= ratio < 10 else f"{_three_digits(ratio)}x"


def interval_text(interval: Sequence[float] | None) -> str:
    """Rounded outwards, so that the text never claims more than the interval."""
    if interval is None:
        return ""
    low, high = interval
    digits = min(8, max(0, 2 - math.floor(math.log10(high))))
    digits = 2 if 0.1 <= high < 10 else digits
    scale = 10**digits
    return (
        f"{math.floor(low * scale) / scale:.{digits}f}-{math.ceil(high * scale) / scale:.{digits}f}"
    )


def duration_text(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h {minutes % 60:02}m"
    return f"{minutes}m {rest:02}s" if minutes else f"{rest}s"


def count_text(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
