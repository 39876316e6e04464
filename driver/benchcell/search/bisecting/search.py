"""Finds the culprits between a good version and a bad one.

The search measures nothing itself: it calls `ask` with two versions to compare. It bisects on the
cell that changed most, and then repeats this for the cells, and the part of a change, that the
culprit does not explain.

A cell's "gap" is its reading between the good end and the bad end of the range being searched.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from ...metrics import MEAN_TIME
from ...results.bisects import Effect, Finding, Purpose, Reading, Step
from ...results.comparisons import Verdict
from .history import History
from .narrowing import Narrowing, Range, halvings
from .outcomes import Outcome, candidate_cutoffs, outcome_of, size_of
from .questions import Answers, Question


class Search:
    """One bisect, for the versions at which `metric` gets the verdict `fault`.

    `expect_later` is told about how many cells will be measured after the next question.
    """

    def __init__(
        self,
        history: History,
        ask: Callable[[Question], Step],
        fault: str,
        metric: str,
        expect_later: Callable[[int], None] = lambda cells: None,
    ) -> None:
        self._history, self._answers = history, Answers(ask)
        self._fault, self._metric, self._expect_later = fault, metric, expect_later
        self._whole_gaps: dict[str, Reading] = {}  # of the metric that is being followed
        self._findings: list[Finding] = []

    def run(self, good: str, bad: str) -> list[Finding]:
        """Returns every finding. Cells can have different culprits, and one can have several."""
        self._expect_later(halvings(self._history.suspects([good], bad)) + 1)
        readings, means = self._compare_ends(good, bad, None, self._metric)
        gaps = self._regressed(readings)
        mean_gaps = {
            cell: mean
            for cell, mean in self._regressed(means).items()
            if cell not in gaps or self._exceeds(mean, [gaps[cell]])
        }
        for metric, whole_gaps in ((self._metric, gaps), (MEAN_TIME.name, mean_gaps)):
            self._whole_gaps = whole_gaps
            self._search(Range(good, (), bad, metric, whole_gaps))
        return _one_for_each_culprit(self._findings)

    def _compare_ends(
        self, base: str, head: str, cells: tuple[str, ...] | None, metric: str
    ) -> tuple[dict[str, Reading], dict[str, Reading]]:
        """Returns the readings and the mean times. An inconclusive cell is measured further."""
        step = self._answers.latest(Question(Purpose.ENDS, base, head, cells, metric))
        readings, means = step.readings, step.means
        for attempt in (2, 3):
            unclear = tuple(
                cell
                for cell, reading in readings.items()
                if self._is_unclear([reading, means.get(cell, reading)])
            )
            has_a_gap = bool(self._regressed(readings) or self._regressed(means))
            if not unclear or (has_a_gap and attempt == 3):
                break
            question = Question(Purpose.ENDS, base, head, unclear, metric)
            step = self._answers.measure(question, least=attempt)
            readings = readings | step.readings
            means = {cell: means[cell] for cell in means if cell not in unclear} | step.means
        return readings, means

    def _is_unclear(self, readings: Sequence[Reading]) -> bool:
        outcomes = [outcome_of(reading, self._fault, None) for reading in readings]
        return Outcome.INCONCLUSIVE in outcomes and Outcome.BAD not in outcomes

    def _regressed(self, readings: dict[str, Reading]) -> dict[str, Reading]:
        return {cell: value for cell, value in readings.items() if value.verdict == self._fault}

    def _exceeds(self, whole: Reading, parts: Sequence[Reading]) -> bool:
        """Whether a change may be more than the sum of these parts, by more than its threshold."""
        size = size_of(whole, self._fault)
        if size is not None:
            explained = sum(size_of(part, self._fault) or 0 for part in parts)
            return size - explained > math.log1p(whole.threshold)
        if (increase := _increase(whole)) is not None:
            return increase > sum(_increase(part) or 0 for part in parts)
        return self._fault != Verdict.BROKEN  # outputs can change twice, but a cell breaks once

    def _search(self, searched: Range) -> None:
        while searched.gaps:
            gaps = searched.gaps
            cell = max(gaps, key=lambda name: size_of(gaps[name], self._fault) or 0)
            finding = self._find_culprit(searched, cell)
            if finding.doubt is None:
                self._add_culprit(finding)
                self._search_around(finding, searched)
            elif finding.suspects != (searched.bad,) or self._still_differs(searched, cell):
                self._findings.append(finding)
            handled = {cell, *(effect.cell for effect in finding.effects)}
            searched = replace(searched, gaps={n: gaps[n] for n in gaps if n not in handled})

    def _find_culprit(self, searched: Range, cell: str) -> Finding:
        doubts = []
        for cutoff in candidate_cutoffs(searched.gaps[cell], self._fault):
            finding = Narrowing(
                self._history,
                self._answers,
                self._fault,
                searched,
                cell,
                cutoff,
                self._expect_later,
            ).run()
            if finding.doubt is None:
                return finding
            doubts.append(finding)
        return doubts[0]

    def _still_differs(self, searched: Range, cell: str) -> bool:
        """Measures the ends again. If every version between them was good, they may be too."""
        base = searched.base_for(searched.bad, self._history)
        question = Question(Purpose.ENDS, base, searched.bad, (cell,), searched.metric)
        reading = self._answers.measure(question, least=2).readings.get(cell)
        return outcome_of(reading, self._fault, None) is not Outcome.GOOD

    def _add_culprit(self, finding: Finding) -> None:
        effects = tuple(
            replace(effect, share=self._share(effect))
            for effect in finding.effects
            if not self._is_known(effect, finding)
        )
        if effects:
            self._findings.append(replace(finding, effects=effects))

    def _share(self, effect: Effect) -> float | None:
        """Returns the effect's part of the cell's whole change; for ratios, on a log scale."""
        gap = self._whole_gaps[effect.cell]
        part, whole = size_of(effect.reading, self._fault), size_of(gap, self._fault)
        if whole is None:
            part, whole = _increase(effect.reading), _increase(gap)
        return part / whole if part and whole else None

    def _is_known(self, effect: Effect, finding: Finding) -> bool:
        """Whether the effect is no more than that of known culprits which this one brings in.

        A merge differs from its first parent by whatever the other branch brings in, and is itself
        to blame only for a change beyond that. Likewise a commit that slows every call down is
        named again for the mean only if that changed by more than the median.
        """
        known = [
            earlier_effect.reading
            for earlier in self._findings
            for earlier_effect in earlier.effects
            if earlier_effect.cell == effect.cell and self._brings_in(finding, earlier.suspects[0])
        ]
        threshold = self._whole_gaps[effect.cell].threshold
        has_size = effect.reading.interval is not None or _increase(effect.reading) is not None
        if not known or not has_size:
            return bool(known)
        return not self._exceeds(replace(effect.reading, threshold=threshold), known)

    def _brings_in(self, finding: Finding, version: str) -> bool:
        """Whether the culprit contains `version`, and the one it was confirmed against does not."""
        return (
            finding.against is not None
            and self._history.contains(finding.suspects[0], version)
            and not self._history.contains(finding.against, version)
        )

    def _search_around(self, finding: Finding, searched: Range) -> None:
        """Searches before and after a culprit, for the cells whose gap it does not explain."""
        culprit, parent, history = finding.suspects[0], finding.against, self._history
        # The gaps were measured from an earlier culprit. If this culprit is on another branch, its
        # effect is not a part of those gaps, so it cannot show that they are fully explained.
        is_on_another_branch = not all(
            history.contains(culprit, earlier) for earlier in searched.earlier_culprits
        )
        cells = tuple(
            effect.cell
            for effect in finding.effects
            if is_on_another_branch or self._exceeds(searched.gaps[effect.cell], [effect.reading])
        )
        if not cells or self._fault == Verdict.BROKEN:
            return
        known = len(self._findings)
        if parent and history.suspects([searched.good, *searched.earlier_culprits], parent):
            base = searched.base_for(parent, history)
            unsettled = tuple(c for c in cells if not self._is_unchanged(base, parent, c, searched))
            self._search_between(base, replace(searched, bad=parent), unsettled)
        found_before = [f.suspects[0] for f in self._findings[known:] if f.doubt is None]
        culprits = (*searched.earlier_culprits, *found_before, culprit)
        if culprit != searched.bad:
            self._search_between(culprit, replace(searched, earlier_culprits=culprits), cells)

    def _is_unchanged(self, base: str, head: str, cell: str, searched: Range) -> bool:
        """Whether a candidate's step has already shown that it is within the cell's threshold."""
        question = Question(Purpose.CANDIDATE, base, head, (cell,), searched.metric)
        attempts = self._answers.so_far(question)
        reading = attempts[-1].readings.get(cell) if attempts else None
        if reading is None or reading.interval is None:
            return outcome_of(reading, self._fault, None) is Outcome.GOOD
        bound = 1 + searched.gaps[cell].threshold
        return reading.interval[0] >= 1 / bound and reading.interval[1] <= bound

    def _search_between(self, base: str, searched: Range, cells: tuple[str, ...]) -> None:
        if cells:
            readings, _ = self._compare_ends(base, searched.bad, cells, searched.metric)
            self._search(replace(searched, gaps=self._regressed(readings)))


def _one_for_each_culprit(findings: Sequence[Finding]) -> list[Finding]:
    """Joins the findings of searches that ended on the same version, for other cells or metrics."""
    joined: dict[object, Finding] = {}
    for finding in findings:
        key = (finding.suspects, finding.against, finding.doubt)
        earlier_effects = joined[key].effects if key in joined else ()
        joined[key] = replace(finding, effects=earlier_effects + finding.effects)
    return list(joined.values())


def _increase(reading: Reading) -> float | None:
    """Returns by how much a count has grown, or None if the reading is not a count."""
    if reading.interval or reading.base is None or reading.head is None:
        return None
    return reading.head - reading.base
