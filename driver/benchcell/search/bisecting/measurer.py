"""Answers a search's questions, from the journal if it can and otherwise by measuring."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import dataclass

from benchcell_child.contract.messages import Build
from benchcell_child.contract.paths import is_inside

from ...cells import Cutoff, Group, Side
from ...execute.two_sides import TwoSides
from ...metrics import TIME
from ...results.bisects import Purpose, Step
from ...results.comparisons import Verdict
from ...sides.pairs import Pair
from ...sides.revisions.checkouts import Untestable
from ...sides.versions import uncommitted_paths
from .history import History
from .journal import Journal
from .questions import Question
from .readings import judged, mean_beside_the_time, reading_of

# A candidate whose interval may be this many times as wide as the cut-off starts with fewer
# replicates. With less room, looking at so few would only delay the decision.
_WIDE_MARGIN, _EFFORT_WITH_A_WIDE_MARGIN = 3, 0.6


def pair_for_step(
    pair: Pair, fault: str, metric: str, effort: int = 1, cutoff: Cutoff | None = None
) -> Pair:
    """Returns the pair as a step measures it. `effort` multiplies its budget and replicates."""
    threshold, is_wide = None, False
    if cutoff:
        is_wide = effort == 1 and cutoff.widest_threshold > _WIDE_MARGIN * cutoff.threshold
        threshold = cutoff.widest_threshold if is_wide else cutoff.threshold
    pair = pair.only_for(metric, threshold)
    return pair.measured_with(
        quick=pair.stopping.quick or fault == Verdict.BROKEN,  # one replicate shows if it works
        budget_s=pair.stopping.budget_s * effort,
        effort=_EFFORT_WITH_A_WIDE_MARGIN if is_wide else effort,
        cutoff=cutoff if metric == TIME.name else None,
    )


@dataclass(frozen=True)
class Measurer:
    """Takes the steps of a search for the verdict `fault`."""

    history: History
    sides: TwoSides
    journal: Journal
    fault: str
    on_step: Callable[[Step, bool], None]  # also gets whether the step was saved earlier

    def require_same_torch(self) -> None:
        """Raises if a saved step ran with another torch than it would now."""
        for version in self.journal.record.torch:
            self.journal.require_same_torch(version, self._torch_of(version, self._first_step))

    def ask(self, question: Question) -> Step:
        """Returns the answer to a question."""
        step = saved = self.journal.recall(question)
        if step is None:
            step = self._take_step(question)
        self.on_step(step, bool(saved))
        return step

    def _take_step(self, question: Question) -> Step:
        torch = {}
        try:
            step = self._measure(question)
            for version in filter(self._needs_its_torch_noted, (step.base, step.head)):
                torch[version] = self._torch_of(version, self._first_step or step)
        except Untestable as error:
            if question.cells is None:  # the good and bad ends themselves must be testable
                raise
            step = question.answered({}, untestable=str(error))
        self.journal.add(step, torch)
        head = self.history.side(question.head)
        if question.purpose is Purpose.CANDIDATE and question.attempt == 1:
            if head.commit and not head.lock:
                self.sides.checkouts.retire(head.commit)
            if head.requirements:
                self.sides.session.overlays.retire(head.python, head.requirements, head.lock)
        return step

    def _measure(self, question: Question) -> Step:
        base, head = self.history.side(question.base), self.history.side(question.head)
        pairs = self.sides.planner.pairs(*self.sides.pinning.sides(base, head), question.cells)
        listener, metric, cutoff = self.sides.session.listener, question.metric, question.cutoff
        wants_means = question.purpose is Purpose.ENDS and metric == TIME.name
        comparisons = {}
        listener.start(len(pairs))
        pairs = [pair_for_step(pair, self.fault, metric, question.effort, cutoff) for pair in pairs]
        for pair, comparison in self.sides.measure(pairs):
            comparisons[pair.id] = comparison
            self.journal.note_files(uncommitted_paths(pair, comparison))
            listener.advance(1)
        readings, means = {}, {}
        for pair in pairs:
            reading = reading_of(comparisons[pair.id], metric, pair.threshold)
            readings[pair.id] = judged(reading, self.fault, cutoff)
            if wants_means and (mean := mean_beside_the_time(comparisons[pair.id])):
                means[pair.id] = mean
        return question.answered(readings, means)

    @property
    def _first_step(self) -> Step | None:
        return next(iter(self.journal.record.steps), None)

    def _needs_its_torch_noted(self, version: str) -> bool:
        """Each interpreter has a torch of its own. Otherwise the good end stands for all."""
        record = self.journal.record
        has_its_own = version == record.good or record.noun == "interpreter"
        return has_its_own and version not in record.torch

    def _torch_of(self, version: str, first_step: Step | None) -> str:
        """Describes what runs the cells of the first step at this version."""
        spec, cells = self.history.side(version), first_step.readings if first_step else ()
        members = {
            member.side.template: member
            for pair in self.sides.planner.pairs(spec, spec, cells)
            for member in pair.members
            if not member.skip
        }
        groups = [Group((member,)) for member in members.values()]
        with self.sides.session.executor(self.sides.request, groups) as executor:
            texts = {_build_text(executor.build_of(one), one.side) for one in members.values()}
        return " and ".join(sorted(texts))


def _build_text(build: Build | None, side: Side) -> str:
    """Names the versions of torch, Python and the libraries that a side imports."""
    if build is None:
        return "no working torch"
    # A torch that --build compiles need not come out the same size twice.
    is_rebuilt = side.tree_holds_torch or bool(side.tree and is_inside(side.python, side.tree.root))
    identity = f"{build.torch_commit} {0 if is_rebuilt else build.torch_built}"
    details = [
        f"build {hashlib.sha256(identity.encode()).hexdigest()[:8]}",
        f"Python {build.python}",
    ]
    details += [f"{name} {version}" for name, version in sorted(build.libraries.items())]
    return f"torch {build.torch} ({', '.join(details)})"
