"""Finds the culprits between a good and a bad end. It measures only through `ask`."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from ..results.comparisons import Verdict
from .history import History


@dataclass(frozen=True)
class Question:
    purpose: str  # ends, candidate or confirm
    base: str
    head: str
    cells: tuple[str, ...] | None  # None for all
    threshold: float | None  # None for the manifest's


@dataclass(frozen=True)
class Reading:
    verdict: Verdict
    threshold: float
    ratio: float | None = None
    interval: tuple[float, float] | None = None
    reason: str | None = None


@dataclass(frozen=True)
class Effect:
    cell: str
    reading: Reading
    share: float | None  # of the whole gap between the ends


@dataclass(frozen=True)
class Finding:
    """A culprit, or the suspects among which the search could not tell."""

    suspects: tuple[str, ...]
    effects: tuple[Effect, ...] = ()
    against: str | None = None
    doubt: str | None = None


@dataclass
class Search:
    history: History
    ask: Callable[[Question], dict[str, Reading]]  # empty where a side is untestable
    fault: Verdict
    good: str
    bad: str
    ends: dict[str, Reading] = field(default_factory=dict)

    def run(self) -> list[Finding]:
        """Cells can have different culprits, and one cell can have several."""
        self.ends = self.ask(Question("ends", self.good, self.bad, None, None))
        findings: list[Finding] = []
        waiting: list[tuple[tuple[str, ...], dict[str, Reading]]]
        waiting = [((self.good,), self._faulty(self.ends))]
        while waiting:
            good, gaps = waiting.pop(0)
            if not gaps:
                continue
            lead = max(gaps, key=lambda cell: gaps[cell].ratio or 0)
            finding = self._find(good, lead, gaps)
            own = tuple(e for e in finding.effects if not self._is_merged_in(e, finding, findings))
            if own or finding.doubt:
                findings.append(replace(finding, effects=own))
            explained = {lead, *(effect.cell for effect in finding.effects)}
            waiting.append((good, {c: gap for c, gap in gaps.items() if c not in explained}))
            if more := self._partly_explained(finding, gaps, good[1:]):
                after = (*good, finding.suspects[0])
                rest = self.ask(Question("ends", after[-1], self.bad, more, None))
                waiting.append((after, self._faulty(rest)))
        return findings

    def _faulty(self, readings: dict[str, Reading]) -> dict[str, Reading]:
        return {cell: found for cell, found in readings.items() if found.verdict is self.fault}

    def _is_merged_in(self, effect: Effect, finding: Finding, earlier: list[Finding]) -> bool:
        """A merge is slower than one parent by the culprits that it brings in from the other."""
        brought = [
            known.reading.ratio
            for one in earlier
            for known in one.effects
            if known.cell == effect.cell and known.reading.ratio and finding.against
            if self.history.holds(finding.suspects[0], one.suspects[0])
            if not self.history.holds(finding.against, one.suspects[0])
        ]
        allowed = math.prod(brought) * (1 + self.ends[effect.cell].threshold)
        return bool(brought) and (effect.reading.ratio or 0) <= allowed

    def _partly_explained(
        self, finding: Finding, gaps: dict[str, Reading], earlier: Sequence[str]
    ) -> tuple[str, ...]:
        # The gaps start at an earlier culprit. A ratio from another branch says nothing of them.
        apart = not all(self.history.holds(finding.suspects[0], name) for name in earlier)
        return tuple(
            effect.cell
            for effect in finding.effects
            if finding.suspects != (self.bad,) and effect.reading.ratio
            if apart
            or (gaps[effect.cell].ratio or 0) / effect.reading.ratio
            > 1 + gaps[effect.cell].threshold
        )

    def _find(self, known_good: Sequence[str], lead: str, gaps: dict[str, Reading]) -> Finding:
        # Half-way to the bad end is as far as can be from both ends' times.
        line = min(gaps[lead].threshold, math.sqrt(gaps[lead].ratio or math.inf) - 1)
        good, bad, passed_over = list(known_good), self.bad, set[str]()
        while True:
            suspects = self.history.suspects(good, bad)
            untried = [name for name in suspects if name != bad and name not in passed_over]
            if not untried:
                break
            # Untestable commits come in runs, so each one sends the search farther from the middle.
            misses = len(passed_over.intersection(suspects))
            candidate = untried[(2**misses - 1) % len(untried)]
            # A culprit found earlier counts only for the commits that hold it.
            held = (name for name in reversed(known_good) if self.history.holds(candidate, name))
            question = Question("candidate", next(held, self.good), candidate, (lead,), line)
            is_bad = self._is_bad(self.ask(question).get(lead), line)
            if is_bad is None:
                passed_over.add(candidate)
            elif is_bad:
                bad = candidate
            else:
                good.append(candidate)
        if len(suspects) > 1:
            return Finding(tuple(suspects), doubt=f"untestable commits hide the culprit for {lead}")
        return self._confirm(bad, good[-1], lead, gaps, line)

    def _is_bad(self, reading: Reading | None, line: float) -> bool | None:
        if reading is None:
            return None
        if self.fault is Verdict.BROKEN and reading.verdict is Verdict.BROKEN:
            return True
        if reading.ratio is None:
            return None
        return self.fault is Verdict.SLOWER and reading.ratio > 1 + line

    def _confirm(
        self, culprit: str, last_good: str, lead: str, gaps: dict[str, Reading], line: float
    ) -> Finding:
        # The parent may lie before the good end, where nothing says that it runs.
        for against in dict.fromkeys([self.history.parent(culprit) or last_good, last_good]):
            readings = self.ask(Question("confirm", against, culprit, tuple(gaps), line / 2))
            found = readings.get(lead)
            broken_before = found and (found.verdict, self.fault) == (
                Verdict.FAILING,
                Verdict.BROKEN,
            )
            if broken_before or self._is_bad(found, line) is not None:
                break
        guilty = self._faulty(readings)
        if lead not in guilty:
            doubt = (
                f"{lead} first reads as {self.fault} here, but this step alone does not show it; "
                "the change may be gradual, or older than --good"
            )
            return Finding((culprit,), doubt=doubt)
        effects = [Effect(cell, one, self._share(cell, one)) for cell, one in guilty.items()]
        return Finding((culprit,), tuple(effects), against)

    def _share(self, cell: str, reading: Reading) -> float | None:
        whole = self.ends[cell].ratio
        return math.log(reading.ratio) / math.log(whole) if reading.ratio and whole else None
