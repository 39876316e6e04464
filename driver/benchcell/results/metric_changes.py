"""How one metric changed between two sides, which is an entry of a comparison's `metrics`."""

from __future__ import annotations

from dataclasses import dataclass

from benchcell_child.contract.outcomes import Word

from ..metrics import GATE_METRICS, OUTPUT_GATE
from ..units import change_text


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

    @property
    def is_clear(self) -> bool:
        """Whether the metric is known to have changed, in either direction."""
        return self.verdict in (MetricVerdict.WORSE, MetricVerdict.BETTER)

    def text(self, name: str) -> str:
        """Describes the change, as in `graph breaks: worse, 0 -> 1`."""
        metric, facts = GATE_METRICS[name], []
        state = f"{metric.label}: {self.verdict}"
        if metric is OUTPUT_GATE and self.verdict is MetricVerdict.WORSE:
            state = "outputs changed"
        if self.verdict is MetricVerdict.WORSE and not self.gated:
            state += " (not gated)"
        if self.base is not None:
            facts.append(f"{metric.text(self.base)} -> {metric.text(self.head)}")
        if self.ratio is not None:
            facts.append(change_text(self.ratio, self.interval))
        if self.reason:
            facts.append(self.reason)
        return ", ".join([state, *facts])
