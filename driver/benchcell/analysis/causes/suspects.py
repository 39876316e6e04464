"""A possible cause, with the time that it added in each replicate."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from benchcell_child.contract.profiles import Place

from ...results.causes import CauseKind
from ..ratios import t_quantile

# Many places are looked at, so one has to be surer than its printed interval says.
_SURE_LEVEL = 0.99
_MOST_NAMED = 3
CALLING_S = 1e-5  # Python needs at most about this long to call an operator, through a module


@dataclass(frozen=True)
class Suspect:
    """What becomes a `Cause` if it stands out from the noise."""

    kind: CauseKind
    name: str
    place: Place | None
    added_s: Sequence[float]
    is_changed: bool = True  # whether anything but its time differs from the base's
    detail: str | None = None
    shapes: tuple[str | None, str | None] = (None, None)  # the base's and the head's
    calls: tuple[float | None, float | None] = (None, None)
    in_kernels_s: float = 0.0  # roughly how much of its time is not spent in the interpreter

    @property
    def mean_s(self) -> float:
        return fmean(self.added_s)


def interval(samples: Sequence[float], level: float) -> tuple[float, float]:
    """Returns the t interval of the mean of two or more samples."""
    half = t_quantile(level, len(samples) - 1) * stdev(samples) / math.sqrt(len(samples))
    return fmean(samples) - half, fmean(samples) + half


def is_surely_positive(samples: Sequence[float]) -> bool:
    return interval(samples, _SURE_LEVEL)[0] > 0


def some(texts: Sequence[str]) -> str:
    """Lists the first few distinct texts, and counts the others."""
    distinct = list(dict.fromkeys(texts))
    more = len(distinct) - _MOST_NAMED
    return ", ".join(distinct[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")


def total(series: Iterable[Sequence[float]]) -> list[float]:
    """Adds several lists of samples, replicate by replicate."""
    return [sum(values) for values in zip(*series)]


def scaled(samples: Sequence[float], factor: float) -> list[float]:
    return [factor * sample for sample in samples]
