"""Runs the searches of one bisect: of its range, and of the pins that a culprit changed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ...results.bisects import Finding, Step
from ...sides.locks.pins import PinChange
from ...sides.revisions.checkouts import Untestable
from ...sides.revisions.paths import SideSpec
from .history import History, Mixes
from .measurer import Measurer
from .pins import PinSearch
from .questions import Question
from .search import Search


@dataclass(frozen=True)
class Searches:
    """All of their steps go into the measurer's journal."""

    mixes: Mixes
    measurer: Measurer
    metric: str

    def of_history(self, history: History) -> list[Finding]:
        record, pinning = self.measurer.journal.record, self.measurer.sides.pinning
        self.measurer.require_same_torch()
        # Even if the ends are saved, what differs between them is pinned in every later step.
        pinning.of_trees(history.side(record.good), history.side(record.bad))
        findings = self._run(history, record.good, record.bad, None)
        return [one for found in findings for one in (found, *self._packages_of(found))]

    def of_lock_files(self, side: SideSpec, paths: Sequence[Path]) -> list[Finding]:
        journal, pinning = self.measurer.journal, self.measurer.sides.pinning
        change = pinning.of_files(side, side, paths)
        journal.note_files(str(path.resolve()) for path in pinning.paths)
        return self._of_pins(change, side).run(journal.record.good, journal.record.bad)

    def _packages_of(self, found: Finding) -> Iterator[Finding]:
        """Searches a culprit commit's own code with the pins that it has changed."""
        if found.doubt or not found.against:
            return
        commit, cells = found.suspects[0], tuple(dict.fromkeys(x.cell for x in found.effects))
        side = self.mixes.side(commit)
        try:
            change = self.measurer.sides.pinning.of_trees(self.mixes.side(found.against), side)
            if change.changed:
                findings = self._of_pins(change, side).run("old pins", "new pins", cells)
                yield from (replace(one, within=commit) for one in findings)
        except Untestable as error:
            self.measurer.sides.session.listener.notice(f"its pins are not searched: {error}")

    def _of_pins(self, change: PinChange, side: SideSpec) -> PinSearch:
        session = self.measurer.sides.session
        session.listener.notice(f"pins: {change.describe() or 'none has changed'}")
        return PinSearch(change, side, self.mixes, session.overlays, self._of_line)

    def _of_line(self, line: Sequence[str], cells: tuple[str, ...] | None) -> list[Finding]:
        self.measurer.journal.place(line)
        if cells is None:
            self.measurer.require_same_torch()
        return self._run(Mixes(line), line[0], line[-1], cells)

    def _run(
        self, history: History, good: str, bad: str, cells: tuple[str, ...] | None
    ) -> list[Finding]:
        def ask(question: Question) -> Step:
            return self.measurer.ask(replace(question, cells=question.cells or cells))

        expect_later = self.measurer.sides.session.listener.expect_later
        return Search(history, ask, self.measurer.fault, self.metric, expect_later).run(good, bad)
