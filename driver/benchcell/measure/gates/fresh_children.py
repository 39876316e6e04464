"""Samples peak memory and compile time, in fresh children that run one at a time.

A fork has compiled nothing and starts with its parent's memory, so it can show neither. The sides
alternate, and change places from one sample to the next, so that drift affects both alike.
"""

from __future__ import annotations

import dataclasses

from benchcell_child.contract.messages import Finish, Prepare, Quantity, Readings, WarmUp

from ...cells import Stopping
from ...metrics import COMPILE_GATE, MEMORY_GATE, GateMetric
from ...processes.faults import Fault, KeeperLost
from ...processes.scratch import remove_tree
from ...results.metric_changes import MetricChange, MetricVerdict
from ...statistics.metric_rules import MetricRule, Sample
from ..member_state import MemberState
from ..memory_budget import MemoryBudget
from ..runner import Host, Progress

_QUANTITIES = {MEMORY_GATE: Quantity.PEAK_MEMORY, COMPILE_GATE: Quantity.COMPILE_TIME}
_SHARED_ERROR = 0.005  # as a log ratio: two trees differ a little even if their code does not
_FEWEST_SAMPLES = 3
_USUAL_COMPILE_SAMPLES = 5  # it varies more than memory, so a look after fewer seldom decides
# A child makes this many calls before its memory is read, or as many as fit in the time.
_FEWEST_CALLS, _MOST_CALLS, _CALLS_S = 3, 32, 0.5
# One compilation a side shows a change only if it is larger than both of these.
_UNMISTAKABLE_RATIO, _UNMISTAKABLE_S = 2.0, 0.5


class FreshChildren:
    """Takes the samples of one cell's two sides."""

    def __init__(
        self,
        base: MemberState,
        head: MemberState,
        stopping: Stopping,
        host: Host,
        progress: Progress,
    ) -> None:
        self._base, self._head, self._stopping = base, head, stopping
        self._host, self._progress = host, progress
        self._samples: dict[GateMetric, list[Sample]] = {metric: [] for metric in _QUANTITIES}
        self._head_goes_first = False

    def changes(self) -> dict[str, MetricChange | None]:
        """Returns the verdicts. Compile time comes first, since its children show memory too."""
        return {COMPILE_GATE.name: self._compile_time(), MEMORY_GATE.name: self._memory()}

    def _compile_time(self) -> MetricChange | None:
        so_far = self._from_timed_children(COMPILE_GATE)
        if not so_far:
            return None  # the fuser compiles nothing
        if not self._stopping.gate_on(COMPILE_GATE.name):
            return _if_unmistakable(*so_far[0])
        sample_s = self._base.results[0].preparing_s + self._head.results[0].preparing_s
        affordable = _FEWEST_SAMPLES + int(self._stopping.budget_s / max(sample_s, 1e-3))
        fewest = min(affordable, _USUAL_COMPILE_SAMPLES)
        return self._sample(MetricRule(COMPILE_GATE, self._stopping, _SHARED_ERROR, fewest))

    def _memory(self) -> MetricChange | None:
        """Samples the memory if it is gated, or if the timed children suggest that it changed."""
        so_far = self._from_timed_children(MEMORY_GATE)
        if not so_far or not self._stopping.cares_about(MEMORY_GATE.name):
            return None
        rule = MetricRule(MEMORY_GATE, self._stopping, _SHARED_ERROR, _FEWEST_SAMPLES)
        ratios = [rule.change([sample]).ratio or 1 for sample in so_far]
        bound = 1 + rule.threshold(so_far)
        if rule.is_gated or not all(1 / bound <= ratio <= bound for ratio in ratios):
            return self._sample(rule)
        # Two samples are too few for a t interval, so this one only spans them.
        interval = (min(ratios) * (1 - _SHARED_ERROR), max(ratios) * (1 + _SHARED_ERROR))
        return dataclasses.replace(
            rule.change(so_far), verdict=MetricVerdict.SAME, interval=interval, reason=None
        )

    def _from_timed_children(self, metric: GateMetric) -> list[Sample]:
        quantity = _QUANTITIES[metric]
        return [
            (base.report.readings[quantity], head.report.readings[quantity])
            for base, head in self._head.paired_results()
            if all(not one.forked and quantity in one.report.readings for one in (base, head))
        ]

    def _sample(self, rule: MetricRule) -> MetricChange:
        """Takes samples until the rule has decided, or the budget is spent."""
        samples = self._samples[rule.metric]
        left_s, cost_s = self._stopping.budget_s if rule.is_gated else 0.0, 0.0
        try:
            while len(samples) < rule.fewest or (left_s > cost_s and not rule.is_decided(samples)):
                started = self._host.now()
                self._take_sample(cold=rule.metric is COMPILE_GATE)
                cost_s = self._host.now() - started
                if len(samples) > _FEWEST_SAMPLES:
                    left_s -= cost_s
        except Fault as fault:
            reason = f"a child that was to measure it failed ({fault.reason})"
        except KeeperLost:
            self._host.recover()
            reason = "benchcell's keeper was killed while it was measured"
        else:
            return rule.change(samples)
        return MetricChange(verdict=MetricVerdict.INCONCLUSIVE, gated=rule.is_gated, reason=reason)

    def _take_sample(self, cold: bool) -> None:
        order = (self._head, self._base) if self._head_goes_first else (self._base, self._head)
        self._head_goes_first = not self._head_goes_first
        readings = {state: self._run_child(state, cold) for state in order}
        base, head = readings[self._base], readings[self._head]
        for metric, quantity in _QUANTITIES.items():
            if cold or metric is not COMPILE_GATE:
                self._samples[metric].append((base.get(quantity, 0.0), head.get(quantity, 0.0)))

    def _run_child(self, state: MemberState, cold: bool) -> Readings:
        """Runs one child to its final report. With `cold`, its compile caches start empty."""
        host, workload = self._host, state.member.cell.workload
        cache = state.folder / "empty-cache" if cold else state.cache
        budget = MemoryBudget(host.free_memory())
        runner = host.start_runner(state.member, cache, state.log, budget, self._progress)
        try:
            runner.prepare(Prepare(first=False, dynamic_dims=state.facts.dynamic_dims))
            with host.claim_cpus(workload.threads) as (cpus, _):
                runner.warm_up(WarmUp(tuple(cpus), self._calls()))
            report = runner.finish(Finish())
        finally:
            runner.end()
            if cold:
                remove_tree(cache)
        state.sources_seen.update(report.sources.items())
        return report.readings

    def _calls(self) -> int:
        """Returns the same number for both sides, because memory may grow with each call."""
        call_s = max(state.results[0].value() for state in (self._base, self._head))
        return min(max(int(_CALLS_S / call_s), _FEWEST_CALLS), _MOST_CALLS)


def _if_unmistakable(base_s: float, head_s: float) -> MetricChange | None:
    """Judges the one cold compilation that each side makes anyway, if the two are far apart."""
    shorter_s, longer_s = sorted((max(base_s, 0.005), max(head_s, 0.005)))
    if longer_s < max(shorter_s * _UNMISTAKABLE_RATIO, shorter_s + _UNMISTAKABLE_S):
        return None
    is_worse = head_s > base_s
    return MetricChange(
        verdict=MetricVerdict.WORSE if is_worse else MetricVerdict.BETTER,
        gated=False,
        base=base_s,
        head=head_s,
        ratio=longer_s / shorter_s if is_worse else shorter_s / longer_s,
        reason="from one compilation a side",
    )
