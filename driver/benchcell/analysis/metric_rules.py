"""Gives a verdict to a metric that is sampled on both sides, and says when it has enough samples.

The rule is that of the time. A false alarm needs an error in one direction only, so the time uses
half of a comparison's risk. The other sampled metrics that are gated share the other half.

A metric's share is halved again. One part pays for all the looks that may end the sampling early,
and the other for the verdict itself. Samples are costly here and the budget often ends the
sampling, so the last look must not be left with the little that earlier ones have not used.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from ..cells import Comparing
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
    stopping: Comparing
    spread: float  # the standard deviation of an error that all the samples share, as a log ratio
    fewest: int  # how many samples there are at the first look

    @property
    def is_gated(self) -> bool:
        return self.metric is MEAN_GATE or self.stopping.gate_on(self.metric.name) is not None

    def is_decided(self, samples: Sequence[Sample]) -> bool:
        """Whether the interval is clearly over or under the threshold."""
        if not samples:
            return False
        rule = UntilDecided(self.threshold(samples), 2 * self._shares, self.spread, self.fewest)
        return rule.is_enough(self._log_ratios(samples))

    def change(self, samples: Sequence[Sample], may_drift: bool = False) -> MetricChange:
        """Returns the verdict. `may_drift` is for times that were not taken in turns."""
        # As a first look, this one gets half of the metric's share.
        rule = UntilDecided(self.threshold(samples), self._shares, self.spread, len(samples))
        reason = None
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
            share = max(share, self.stopping.threshold)
        return max(
            share, self.metric.smallest_change / min(map(geometric_mean, self._sides(samples)))
        )

    @property
    def _shares(self) -> int:
        """Among how many pairs of a cell and a metric the risk is divided."""
        names = {MEAN_GATE.name, self.metric.name, *(gate.metric for gate in self.stopping.gates)}
        return self.stopping.cells * sum(GATE_METRICS[name].threshold is not None for name in names)

    def _sides(self, samples: Sequence[Sample]) -> tuple[list[float], list[float]]:
        # A reading far below the smallest change is only noise, and may be zero.
        least = self.metric.smallest_change / 4
        return [max(base, least) for base, _ in samples], [max(head, least) for _, head in samples]

    def _log_ratios(self, samples: Sequence[Sample]) -> list[float]:
        return [math.log(head / base) for base, head in zip(*self._sides(samples))]
