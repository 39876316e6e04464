"""Judges the mean and p99, which come from the replicates that time a cell's two sides."""

from __future__ import annotations

import math

from ...analysis.means import percentile
from ...analysis.metric_rules import MetricRule, Sample
from ...analysis.stopping import layout_spread
from ...cells import Comparing
from ...metrics import MEAN_GATE, P99_GATE, GateMetric
from ...results.metric_changes import MetricChange, MetricVerdict
from ...results.records import WarningCode
from .. import single_calls
from ..member_state import MemberState
from ..speedups import Speedup


class MetricsInTurns:
    """Reads the samples that the two sides have so far."""

    def __init__(self, base: MemberState, head: MemberState, stopping: Comparing) -> None:
        self._base, self._head, self._stopping = base, head, stopping
        self._speedup = Speedup.of(head, base, stopping)

    def ask_for_more(self) -> bool:
        """Returns whether a metric needs another replicate, and notes what that must hold."""
        head, stopping = self._head, self._stopping
        head.wants_long_replicate = stopping.cares_about(MEAN_GATE.name) and self._mean_is_open()
        p99_samples = self._p99_samples() if stopping.gate_on(P99_GATE.name) else []
        head.wants_single_calls = bool(p99_samples) and not self._rule(P99_GATE).is_decided(
            p99_samples
        )
        return head.wants_long_replicate or head.wants_single_calls

    def changes(self) -> dict[str, MetricChange | None]:
        may_drift = WarningCode.NOT_INTERLEAVED in self._head.warnings
        mean_samples = self._long_mean_samples() or self._mean_samples()
        p99 = None
        if p99_samples := self._p99_samples():
            p99 = self._rule(P99_GATE).change(p99_samples, may_drift)
        elif self._stopping.gate_on(P99_GATE.name):
            reason = "a call takes too long to time 1,000 of them; raise `budget` or `timeout`"
            p99 = MetricChange(verdict=MetricVerdict.INCONCLUSIVE, gated=True, reason=reason)
        return {
            MEAN_GATE.name: self._rule(MEAN_GATE).change(mean_samples, may_drift),
            P99_GATE.name: p99,
        }

    def _mean_is_open(self) -> bool:
        """Whether the mean needs another long replicate.

        A short replicate may meet a rare slow call on one side and just miss it on the other, and
        every replicate may do so alike. So a change that the median does not show
        counts only once long replicates have shown it.
        """
        rule, samples = self._rule(MEAN_GATE), self._mean_samples()
        if long_samples := self._long_mean_samples():
            return not rule.is_decided(long_samples)
        change = rule.change(samples)
        time_ratio = 1 / self._speedup.ratio.value
        beyond_the_median = abs(math.log((change.ratio or 1) / time_ratio))
        follows_the_median = beyond_the_median < math.log1p(rule.threshold(samples)) / 2
        if change.verdict is MetricVerdict.SAME:
            return False
        if not follows_the_median:
            return True
        # Where the median has changed as much, it decides the cell, unless `gate` names the mean.
        is_named = self._stopping.gate_on(MEAN_GATE.name) is not None
        median_decides = abs(math.log(time_ratio)) > math.log1p(self._stopping.threshold)
        return not rule.is_decided(samples) and (is_named or not median_decides)

    def _rule(self, metric: GateMetric) -> MetricRule:
        spread = layout_spread(self._head.member.side, self._base.member.side)
        return MetricRule(metric, self._stopping, spread, self._head.fewest_replicates)

    def _mean_samples(self, only_long: bool = False) -> list[Sample]:
        """Returns the means under the allocator by which the median is judged."""
        pairings = [one for one in self._speedup.pairings if one.own.is_long or not only_long]
        return [(pairing.baseline.mean_s, pairing.own.mean_s) for pairing in pairings]

    def _long_mean_samples(self) -> list[Sample]:
        """Returns the samples of the long replicates, or none until there are enough to judge."""
        samples = self._mean_samples(only_long=True)
        return samples if len(samples) >= self._head.fewest_replicates else []

    def _p99_samples(self) -> list[Sample]:
        """Returns each process's own p99, or nothing if the sides have too few single calls."""
        if len(self._head.single_calls_s) < single_calls.FEWEST_FOR_P99:
            return []
        times = (
            (p.baseline.single_calls.seconds, p.own.single_calls.seconds)
            for p in self._head.pairings
        )
        return [
            (percentile(base, 99), percentile(head, 99)) for base, head in times if base and head
        ]
