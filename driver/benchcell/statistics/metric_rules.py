"""Gives a verdict to a metric that is sampled on both sides, and says when it has enough samples.

The rule is that of the time. A false alarm needs an error in one direction only, so the time uses
half of a comparison's risk. The other sampled metrics that are gated share the other half.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from ..cells import Stopping
from ..metrics import GATE_METRICS, MEAN_GATE, GateMetric
from ..results.comparisons import Verdict
from ..results.metric_changes import MetricChange, MetricVerdict
from .stopping import UntilDecided
from .verdicts import by_ratio, stand_apart

Sample = tuple[float, float]  # the base's value and the head's, each from a process of its own

_METRIC_VERDICTS = {
    Verdict.SLOWER: MetricVerdict.WORSE,
    Verdict.FASTER: MetricVerdict.BETTER,
    Verdict.SAME: MetricVerdict.SAME,
    Verdict.INCONCLUSIVE: MetricVerdict.INCONCLUSIVE,
}


@dataclass(frozen=True)
class MetricRule:
    """Judges the samples of one metric of one cell."""

    metric: GateMetric
    stopping: Stopping
    spread: float  # the standard deviation of an error that all the samples share, as a log ratio
    fewest: int  # how many samples there are at the first look

    @property
    def is_gated(self) -> bool:
        return self.metric is MEAN_GATE or self.stopping.gate_on(self.metric.name) is not None

    def is_decided(self, samples: Sequence[Sample]) -> bool:
        """Whether the interval is clearly over or under the threshold."""
        return bool(samples) and self._rule(samples).is_enough(self._log_ratios(samples))

    def change(self, samples: Sequence[Sample], may_drift: bool = False) -> MetricChange:
        """Returns the verdict. `may_drift` is for times that were not taken in turns."""
        rule, reason = self._rule(samples), None
        ratio = rule.ratio(self._log_ratios(samples))
        verdict = _METRIC_VERDICTS[by_ratio(ratio.value, ratio.interval, rule.threshold)]
        base, head = self._sides(samples)
        if verdict is MetricVerdict.INCONCLUSIVE:
            reason = (
                f"the interval crosses the {rule.threshold:.0%} threshold; raise it or `budget`"
            )
        elif verdict is not MetricVerdict.SAME and may_drift and not stand_apart(base, head):
            verdict = MetricVerdict.INCONCLUSIVE
            reason = "the sides could not take turns, and the machine's drift may explain it"
        return MetricChange(
            verdict=verdict,
            gated=self.is_gated,
            base=geometric_mean(base),
            head=geometric_mean(head),
            ratio=ratio.value,
            interval=ratio.interval,
            threshold=rule.threshold,
            reason=reason,
        )

    def threshold(self, samples: Sequence[Sample]) -> float:
        """Returns the share by which the sides must differ, which is larger for small values."""
        gate, share = self.stopping.gate_on(self.metric.name), self.metric.threshold or 0.0
        if gate and gate.threshold is not None:
            share = gate.threshold
        elif self.metric is MEAN_GATE:
            share = max(share, self.stopping.threshold or 0.0)
        return max(
            share, self.metric.smallest_change / min(map(geometric_mean, self._sides(samples)))
        )

    def _rule(self, samples: Sequence[Sample]) -> UntilDecided:
        names = {MEAN_GATE.name, self.metric.name, *(gate.metric for gate in self.stopping.gates)}
        sampled = sum(GATE_METRICS[name].threshold is not None for name in names)
        shares = self.stopping.cells * sampled
        return UntilDecided(self.threshold(samples), shares, self.spread, self.fewest)

    def _sides(self, samples: Sequence[Sample]) -> tuple[list[float], list[float]]:
        # A reading far below the smallest change is only noise, and may be zero.
        least = self.metric.smallest_change / 4
        return [max(base, least) for base, _ in samples], [max(head, least) for _, head in samples]

    def _log_ratios(self, samples: Sequence[Sample]) -> list[float]:
        return [math.log(head / base) for base, head in zip(*self._sides(samples))]
