"""Samples the memory that a cell needs and its compile time, in children that run one at a time.

The sides alternate, and change places from one sample to the next, so that drift affects both
alike.
"""

from __future__ import annotations

from dataclasses import dataclass

from benchcell_child.contract.messages import Finish, Prepare, Quantity, Readings

from ...analysis.metric_rules import MetricRule, Sample
from ...cells import Comparing
from ...metrics import COMPILE_GATE, MEMORY_GATE, GateMetric
from ...processes.faults import Fault, KeeperLost
from ...processes.scratch import remove_tree
from ...results.metric_changes import MetricChange, MetricVerdict
from ..member_state import MemberState
from ..sampler import Children, Sampler

_QUANTITIES = {MEMORY_GATE: Quantity.NEEDED_MEMORY, COMPILE_GATE: Quantity.COMPILE_TIME}
_SHARED_ERROR = 0.005  # as a log ratio: two trees differ a little even if their code does not
_FEWEST_SAMPLES = 3
_USUAL_COMPILE_SAMPLES = 5  # it varies more than memory, so a look after fewer seldom decides
# A child makes this many calls before its memory is read, or as many as fit in the time.
_FEWEST_CALLS, _MOST_CALLS, _CALLS_S = 3, 32, 0.5
# One compilation a side shows a change only if it is larger than both of these.
_UNMISTAKABLE_RATIO, _UNMISTAKABLE_S = 2.0, 0.5


@dataclass(frozen=True)
class _FootprintProbe:
    """Runs a child of each member to its final report, one after the other."""

    states: tuple[MemberState, ...]
    calls: int  # the same for both sides, because memory may grow with each call
    cold: bool  # whether the compile caches start empty

    def on_fault(self, children: Children, state: MemberState, fault: Fault) -> None:
        raise fault

    def measure(self, children: Children) -> dict[MemberState, Readings]:
        readings = {}
        for state in self.states:
            empty_cache = state.folder / "empty-cache"
            remove_tree(empty_cache)
            children.start(state, Prepare(first=False), empty_cache if self.cold else None)
            with children.on_claimed_cpus():
                children.warm_up(state, self.calls)
            if report := children.finish(state, Finish(weigh=True)):
                readings[state] = report.readings
            children.end()
        return readings


class Footprints:
    """Takes the samples of one cell's two sides."""

    def __init__(
        self, base: MemberState, head: MemberState, stopping: Comparing, sampler: Sampler
    ) -> None:
        self._base, self._head, self._stopping, self._sampler = base, head, stopping, sampler
        self._samples: dict[GateMetric, list[Sample]] = {metric: [] for metric in _QUANTITIES}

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
        """Samples the memory, unless the timed children show that it is the same.

        They cannot show a change, because the sides have made different numbers of calls.
        """
        so_far = self._from_timed_children(MEMORY_GATE)
        if not so_far:
            return None
        rule = MetricRule(MEMORY_GATE, self._stopping, _SHARED_ERROR, _FEWEST_SAMPLES)
        change = rule.change(so_far)
        return change if change.verdict is MetricVerdict.SAME else self._sample(rule)

    def _from_timed_children(self, metric: GateMetric) -> list[Sample]:
        quantity = _QUANTITIES[metric]
        return [
            (pairing.baseline.report.readings[quantity], pairing.own.report.readings[quantity])
            for pairing in self._head.pairings
            if all(quantity in one.report.readings for one in (pairing.baseline, pairing.own))
        ]

    def _sample(self, rule: MetricRule) -> MetricChange:
        """Takes samples until the rule has decided, or the budget is spent."""
        samples, host = self._samples[rule.metric], self._sampler.host
        budget_s, cost_s = self._stopping.budget_s if rule.is_gated else 0.0, 0.0
        try:
            while len(samples) < rule.fewest:
                started = host.now()
                self._take_sample(rule.metric)
                cost_s = host.now() - started
                budget_s -= cost_s if len(samples) > _FEWEST_SAMPLES else 0.0
            self._sampler.spend_budgets(
                [rule.metric],
                budget_s,
                lambda _: not rule.is_decided(samples),
                lambda _: self._take_sample(rule.metric),
                cost_s,
            )
        except Fault as fault:
            reason = f"a child that was to measure it failed ({fault.reason})"
        except KeeperLost:
            host.recover()
            reason = "benchcell's keeper was killed while it was measured"
        else:
            return rule.change(samples)
        return MetricChange(verdict=MetricVerdict.INCONCLUSIVE, gated=rule.is_gated, reason=reason)

    def _take_sample(self, wanted: GateMetric) -> None:
        sides, cold = (self._base, self._head), wanted is COMPILE_GATE
        order = sides[::-1] if len(self._samples[MEMORY_GATE]) % 2 else sides
        call_s = max(state.results[0].value() for state in sides)
        calls = min(max(int(_CALLS_S / call_s), _FEWEST_CALLS), _MOST_CALLS)
        readings = self._sampler.replicate(_FootprintProbe(order, calls, cold))
        base, head = readings[self._base], readings[self._head]
        for metric, quantity in _QUANTITIES.items():
            if cold or metric is not COMPILE_GATE:
                self._samples[metric].append((base.get(quantity, 0.0), head.get(quantity, 0.0)))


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
