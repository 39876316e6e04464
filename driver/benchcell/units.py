"""Formats numbers with a suitable unit, and with no more digits than a measurement supports.

Each function returns an empty string for None, which is how a table shows a missing value.
"""

from __future__ import annotations

import math
from collections.abc import Sequence


def _decimals_for_three_digits(value: float) -> int:
    return max(0, 2 - math.floor(math.log10(value)))


def _three_digits(value: float) -> str:
    """Writes a value with three significant digits, and without an exponent."""
    rounded = float(f"{value:.3g}")
    if rounded > 0:
        return f"{rounded:.{_decimals_for_three_digits(rounded)}f}"
    return "0"


def _scaled(value: float, units: Sequence[tuple[float, str]]) -> str:
    """Writes a value in the first unit that it reaches. `units` starts with the largest."""
    rounded = float(f"{value:.3g}")
    size, unit = next(((size, unit) for size, unit in units if rounded >= size), units[-1])
    return f"{_three_digits(value / size)} {unit}"


def time_text(seconds: float | None) -> str:
    """The time of one call, such as `117 us`."""
    units = ((1, "s"), (1e-3, "ms"), (1e-6, "us"), (1e-9, "ns"))
    return "" if seconds is None else _scaled(seconds, units)


def time_change_text(seconds: float) -> str:
    """A difference between two times, such as `+1.20 ms`."""
    return f"{'-' if seconds < 0 else '+'}{time_text(abs(seconds))}"


def size_text(size: float | None) -> str:
    """A number of bytes, such as `1.50 MB`. Less than 1 MB cannot be measured."""
    if size is None:
        return ""
    return "<1 MB" if size < 1e6 else _scaled(size, ((1e9, "GB"), (1e6, "MB")))


def rate_text(per_second: float | None, unit: str) -> str:
    """A rate such as `12.3 GB/s`."""
    units = [(1e12, f"T{unit}/s"), (1e9, f"G{unit}/s"), (1e6, f"M{unit}/s"), (1e3, f"k{unit}/s")]
    return "" if per_second is None else _scaled(per_second, units)


def throughput_text(per_second: float | None, unit: str = "items") -> str:
    """A number of items a second, such as `41.3 tokens/s` or `12.3k images/s`."""
    if per_second is None:
        return ""
    prefixes = ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"), (1, ""))
    return f"{_scaled(per_second, prefixes).replace(' ', '')} {unit}/s"


def ratio_text(ratio: float | None) -> str:
    """A speed-up such as `2.03x`."""
    if ratio is None:
        return ""
    return f"{ratio:.2f}x" if 0.1 <= ratio < 10 else f"{_three_digits(ratio)}x"


def interval_text(interval: Sequence[float] | None) -> str:
    """An interval such as `1.95-2.11`, rounded outwards so that it never looks narrower."""
    if interval is None:
        return ""
    low, high = interval
    decimals = 2 if 0.1 <= high < 10 else min(8, _decimals_for_three_digits(high))
    scale = 10**decimals
    low, high = math.floor(low * scale) / scale, math.ceil(high * scale) / scale
    return f"{low:.{decimals}f}-{high:.{decimals}f}"


def change_text(ratio: float | None, interval: Sequence[float] | None = None) -> str:
    """A ratio as a change, always in per cent: `+5.1%`, or `+241% (+230% to +252%)`."""
    if ratio is None:
        return ""
    percent = round(100 * (ratio - 1), 1) or 0.0  # which is never -0.0
    text = f"{percent:+.1f}%" if percent < 100 else f"{float(f'{percent:.3g}'):+,.0f}%"
    return f"{text} ({change_interval_text(interval)})" if interval else text


def change_interval_text(interval: Sequence[float] | None) -> str:
    """The interval of a change, such as `-0.4% to +3.4%`."""
    return " to ".join(map(change_text, interval or ()))


def duration_text(seconds: float) -> str:
    """Elapsed or remaining time, such as `3m 05s`."""
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h {minutes % 60:02}m"
    return f"{minutes}m {rest:02}s" if minutes else f"{rest}s"


def count_text(count: int, noun: str) -> str:
    """A count with its noun: `1 cell` or `1,200 cells`."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def cut(text: str, longest: int) -> str:
    """A text that ends in three dots if it was longer."""
    return text if len(text) <= longest else f"{text[:longest]}..."
