"""How one metric changed between two sides, which is an entry of a comparison's `metrics`."""

from __future__ import annotations

from dataclasses import dataclass

from benchcell_child.contract.outcomes import Word


class MetricVerdict(Word):
    """How a metric changed from the base side to the head side. Changed outputs are `worse`."""

    WORSE = "worse"
    BETTER = "better"
    SAME = "same"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True, kw_only=True)
class MetricChange:
    """One metric's verdict for one cell. A field that does not apply to the metric is None."""

    verdict: MetricVerdict
    gated: bool  # whether `worse` fails the comparison
    base: float | None = None
    head: float | None = None
    ratio: float | None = None  # head over base
    interval: tuple[float, float] | None = None
    threshold: float | None = None  # that the ratio was judged by, as a share
    reason: str | None = None  # what the numbers do not say
