"""Finds the culprits between a good version and a bad one.

The search measures nothing itself: it calls `ask` with two versions to compare. It bisects on the
cell that regressed most, and confirms the culprit against its parent. It then repeats this for
the cells, and the part of a slow-down, that the culprit does not explain.

A cell's "gap" is its reading between the good end and the bad end of the range being searched.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from benchcell_child.contract.outcomes import Word

from ..results.comparisons import Verdict
from .history import History


class Purpose(Word):
    """Why two versions are compared."""

    ENDS = "ends"  # to see which cells differ between the two ends of a range
    CANDIDATE = "candidate"  # to see whether a version inside the range is good or bad
    CONFIRM = "confirm"  # to see whether a culprit differs from the version before it


@dataclass(frozen=True)
class Question:
    """Two versions to compare."""

    purpose: Purpose
    base: str
    head: str
    cells: tuple[str, ...] | None  # None for all that are selected
    threshold: float | None  # None for the manifest's


@dataclass(frozen=True)
class Reading:
    """The answer to a question, for one cell."""

    verdict: Verdict
    threshold: float
    ratio: float | None = None  # the head's time over the base's
    interval: tuple[float, float] | None = None
    reason: str | None = None


@dataclass(frozen=True)
class Effect:
    """What a culprit did to one cell."""

    cell: str
    reading: Reading
    share: float | None  # the fraction of the cell's whole slow-down that this accounts for


@dataclass(frozen=True)
class Finding:
    """A culprit or, if `doubt` is set, the suspects that the search could not narrow down."""

    suspects: tuple[str, ...]
    effects: tuple[Effect, ...] = ()
    against: str | None = None  # the version that the culprit was confirmed against
    doubt: str | None = None  # why no culprit is named


@dataclass(frozen=True)
class _Range:
    """A part of the search that remains to be done. It always runs up to the bad end."""

    earlier_culprits: tuple[str, ...]  # these count as good, as their effect is already known
    gaps: dict[str, Reading]  # of the cells that have regressed in this range


@dataclass
class Search:
    """One bisect. `fault` is the verdict to look for: `slower` or `broken`."""

    history: History
    ask: Callable[[Question], dict[str, Reading]]  # gives no readings if a side is untestable
    fault: Verdict
    good: str
    bad: str
    # Is told about how many cells will be measured after the next question, to find one culprit.
    expect_later: Callable[[int], None] = lambda cells: None
    ends: dict[str, Reading] = field(default_factory=dict)  # each cell, from `good` to `bad`

    def run(self) -> list[Finding]:
        """Returns every finding. Cells can have different culprits, and one can have several."""
        self.expect_later(_halvings(self.history.suspects([self.good], self.bad)) + 1)
        self.ends = self.ask(Question(Purpose.ENDS, self.good, self.bad, None, None))
        findings: list[Finding] = []
        remaining = deque([_Range((), self._regressed(self.ends))])
        while remaining:
            current = remaining.popleft()
            if not current.gaps:
                continue
            worst_cell = _worst_cell(current.gaps)
            finding = self._find_culprit(current, worst_cell)
            new_effects = tuple(
                effect
                for effect in finding.effects
                if not self._was_only_merged_in(effect, finding, findings)
            )
            if new_effects or finding.doubt:
                findings.append(replace(finding, effects=new_effects))
            remaining += self._ranges_left_after(finding, current, worst_cell)
        return findings

    def _regressed(self, readings: dict[str, Reading]) -> dict[str, Reading]:
        return {
            cell: reading for cell, reading in readings.items() if reading.verdict is self.fault
        }

    def _was_only_merged_in(self, effect: Effect, finding: Finding, known: list[Finding]) -> bool:
        """Whether the effect is no more than that of known culprits on a merged branch.

        A merge is slower than its first parent by whatever the other branch brings in. The merge
        itself is to blame only for a slow-down beyond that.
        """
        merged_ratios = []
        for earlier in known:
            for earlier_effect in earlier.effects:
                ratio = earlier_effect.reading.ratio
                is_same_cell = earlier_effect.cell == effect.cell
                if ratio and is_same_cell and self._brings_in(finding, earlier.suspects[0]):
                    merged_ratios.append(ratio)
        if not merged_ratios:
            return False
        explained_ratio = math.prod(merged_ratios) * (1 + self.ends[effect.cell].threshold)
        return (effect.reading.ratio or 0) <= explained_ratio

    def _brings_in(self, finding: Finding, version: str) -> bool:
        """Whether the culprit contains `version`, and the one it was confirmed against does not."""
        return (
            finding.against is not None
            and self.history.contains(finding.suspects[0], version)
            and not self.history.contains(finding.against, version)
        )

    def _ranges_left_after(self, finding: Finding, searched: _Range, cell: str) -> list[_Range]:
        """Returns what must still be searched, after a search on `cell` has given `finding`."""
        handled = {cell, *(effect.cell for effect in finding.effects)}
        other_gaps = {name: gap for name, gap in searched.gaps.items() if name not in handled}
        ranges = [_Range(searched.earlier_culprits, other_gaps)]
        if cells := self._cells_that_may_have_another_culprit(finding, searched):
            culprit = finding.suspects[0]
            readings = self.ask(Question(Purpose.ENDS, culprit, self.bad, cells, None))
            ranges.append(_Range((*searched.earlier_culprits, culprit), self._regressed(readings)))
        return ranges

    def _cells_that_may_have_another_culprit(
        self, finding: Finding, searched: _Range
    ) -> tuple[str, ...]:
        if finding.suspects == (self.bad,):
            return ()
        # The gaps were measured from an earlier culprit. If this culprit is on another branch, its
        # ratio is not a part of those gaps, so it cannot show that they are fully explained.
        is_on_another_branch = not all(
            self.history.contains(finding.suspects[0], earlier)
            for earlier in searched.earlier_culprits
        )
        cells = []
        for effect in finding.effects:
            if not effect.reading.ratio:
                continue
            gap = searched.gaps[effect.cell]
            unexplained_ratio = (gap.ratio or 0) / effect.reading.ratio
            if is_on_another_branch or unexplained_ratio > 1 + gap.threshold:
                cells.append(effect.cell)
        return tuple(cells)

    def _find_culprit(self, searched: _Range, cell: str) -> Finding:
        """Bisects the range on one cell, and confirms the version that this ends on."""
        cutoff = _cutoff(searched.gaps[cell])
        good, bad = [self.good, *searched.earlier_culprits], self.bad
        untestable: set[str] = set()
        while True:
            suspects = self.history.suspects(good, bad)
            candidate = _next_candidate(suspects, bad, untestable)
            if candidate is None:
                break
            base = self._base_for(candidate, searched)
            self.expect_later(_halvings(suspects) - 1 + len(searched.gaps))
            readings = self.ask(Question(Purpose.CANDIDATE, base, candidate, (cell,), cutoff))
            is_bad = self._is_bad(readings.get(cell), cutoff)
            if is_bad is None:
                untestable.add(candidate)
            elif is_bad:
                bad = candidate
            else:
                good.append(candidate)
        self.expect_later(0)
        if len(suspects) > 1:
            return Finding(tuple(suspects), doubt=f"untestable commits hide the culprit for {cell}")
        return self._confirm(bad, good[-1], cell, tuple(searched.gaps), cutoff)

    def _base_for(self, candidate: str, searched: _Range) -> str:
        """Returns the latest known culprit that the candidate contains, or else the good end."""
        for culprit in reversed(searched.earlier_culprits):
            if self.history.contains(candidate, culprit):
                return culprit
        return self.good

    def _is_bad(self, reading: Reading | None, cutoff: float) -> bool | None:
        """Whether the head has the regression. None means that the reading cannot tell."""
        if reading is None:
            return None
        if self.fault is Verdict.BROKEN and reading.verdict is Verdict.BROKEN:
            return True
        if reading.ratio is None:
            return None
        return self.fault is Verdict.SLOWER and reading.ratio > 1 + cutoff

    def _confirm(
        self, culprit: str, last_good: str, cell: str, cells: tuple[str, ...], cutoff: float
    ) -> Finding:
        """Compares the culprit with its parent, on all of the regressed `cells`."""
        against = self.history.parent(culprit) or last_good
        readings = self.ask(Question(Purpose.CONFIRM, against, culprit, cells, cutoff / 2))
        # The parent may be older than the good end, and so may never have been tested.
        if against != last_good and not self._is_conclusive(readings.get(cell), cutoff):
            against = last_good
            readings = self.ask(Question(Purpose.CONFIRM, against, culprit, cells, cutoff / 2))
        regressed = self._regressed(readings)
        if cell not in regressed:
            doubt = (
                f"{cell} first measures as {self.fault} here, but this step alone does not show "
                "it; the change may be gradual, or older than --good"
            )
            return Finding((culprit,), doubt=doubt)
        effects = tuple(
            Effect(name, reading, self._share(name, reading)) for name, reading in regressed.items()
        )
        return Finding((culprit,), effects, against)

    def _is_conclusive(self, reading: Reading | None, cutoff: float) -> bool:
        """Whether a comparison with the culprit's parent either confirms or clears the culprit."""
        if reading and self.fault is Verdict.BROKEN and reading.verdict is Verdict.FAILING:
            return True  # the parent was already broken
        return self._is_bad(reading, cutoff) is not None

    def _share(self, cell: str, reading: Reading) -> float | None:
        """Returns the reading's part of the cell's whole slow-down, on a logarithmic scale."""
        whole_ratio = self.ends[cell].ratio
        if not reading.ratio or not whole_ratio:
            return None
        return math.log(reading.ratio) / math.log(whole_ratio)


def _halvings(suspects: Sequence[str]) -> int:
    """Returns how many candidates it takes to narrow the suspects down to one."""
    return (len(suspects) - 1).bit_length()


def _worst_cell(gaps: dict[str, Reading]) -> str:
    return max(gaps, key=lambda cell: gaps[cell].ratio or 0)


def _cutoff(gap: Reading) -> float:
    """Returns the slow-down above which a candidate counts as bad.

    It is the threshold, or half of the gap if that is less. Half-way is as far as possible from
    the times of both ends, so noise is least likely to put a candidate on the wrong side.
    """
    if not gap.ratio:
        return gap.threshold
    return min(gap.threshold, math.sqrt(gap.ratio) - 1)


def _next_candidate(suspects: Sequence[str], bad: str, untestable: set[str]) -> str | None:
    """Returns the suspect to try next, or None if none is left to try."""
    untried = [name for name in suspects if name != bad and name not in untestable]
    if not untried:
        return None
    # Untestable commits tend to be neighbours, so each one doubles the distance from the middle.
    misses = len(untestable.intersection(suspects))
    distance: int = 2**misses - 1
    return untried[distance % len(untried)]
