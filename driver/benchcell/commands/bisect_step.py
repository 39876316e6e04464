"""Compares the commit that `git bisect run` has checked out with a good commit."""

from __future__ import annotations

import contextlib
import re
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import ExitCode, InputError
from ..execute.session import Session
from ..execute.two_sides import TwoSides, open_two_sides
from ..requests.commands import BisectStepRequest
from ..results.comparisons import Comparison
from ..results.folder import COMPARISON, Folder, new_subfolder
from ..results.records import Measured, Record, Status, to_line
from ..results.run_info import RunInfo
from ..results.saved import SavedComparison
from ..search.bisecting.measurer import pair_for_step
from ..search.bisecting.outcomes import Outcome, goal_of
from ..search.bisecting.readings import outcome_of_cell
from ..sides.pairs import Pair
from ..sides.revisions.checkouts import Untestable
from ..sides.revisions.paths import SideSpec
from .planning import require_repository, side_interpreter
from .saving import save_files


@dataclass(frozen=True)
class BisectStepResult:
    """The comparisons of one commit with the good one."""

    saved: SavedComparison
    regression: str
    outcomes: frozenset[Outcome | None] = frozenset()  # None for a cell that cannot show the change
    why_untestable: str | None = None  # set if this commit could not be built, and so not timed

    def exit_code(self) -> ExitCode:
        """Tells git whether the commit is good. Raises if no commit could be judged.

        A commit is good only if every cell that could have shown the change did not show it.
        """
        bases = [comparison.base for comparison in self.saved.comparisons]
        if not any(base is not None and base.status is Status.OK for base in bases):
            raise InputError("no cell is ok at --good, so no commit can be judged against it")
        if Outcome.BAD in self.outcomes:
            return ExitCode.FAILED
        if self.outcomes & {Outcome.INCONCLUSIVE, Outcome.UNTESTABLE}:
            return ExitCode.CANNOT_JUDGE
        if Outcome.GOOD not in self.outcomes:
            raise InputError(f"--for {self.regression}: no selected cell has that metric")
        return ExitCode.OK


def bisect_step(request: BisectStepRequest, session: Session) -> BisectStepResult:
    """Times the working tree against the good commit. Raises if the good one cannot be built."""
    repository = require_repository(request)
    start = repository.bisect_start()
    # git moves HEAD at every step. In `--good HEAD~10`, the user means the one they started from.
    revision = re.sub(r"^(HEAD|@)(?=$|[~^])", start or "HEAD", request.good)
    good, current = repository.commit(revision, "--good"), repository.commit("HEAD", "HEAD")
    python = side_interpreter(request.python)
    base, head = SideSpec(good, python), SideSpec(None, python)
    if repository.has_stale_submodules():  # git bisect does not update them
        session.listener.notice(
            "the submodules are not at this commit's versions; timing a checkout of it"
        )
        head = SideSpec(current, python)
    header = (f"base: {repository.title(good)}", f"head: {repository.title(current)}")

    with contextlib.ExitStack() as stack:
        folder, path = None, Path()
        if request.out:  # git runs one command line many times, so each step gets a subfolder
            path = new_subfolder(request.out, current[:12])
            folder = stack.enter_context(Folder(path))

        def save(name: str, result: Measured) -> Record:
            return save_files(folder, name, result) if folder else result.record

        sides = stack.enter_context(
            open_two_sides(request, session, repository, save, manifest_commit=start)
        )
        saved = SavedComparison(path, RunInfo(header=header, in_turns=True), ())
        sides.planner.require_testable(base)
        try:
            pairs = sides.planner.pairs(*sides.pinning.sides(base, head))
        except Untestable as error:
            return BisectStepResult(saved, request.regression, why_untestable=str(error))
        comparisons, outcomes = _measure(sides, pairs, request.regression)
        if folder:
            folder.append(COMPARISON, map(to_line, comparisons))
        return BisectStepResult(
            replace(saved, comparisons=comparisons), request.regression, outcomes
        )


def _measure(
    sides: TwoSides, pairs: list[Pair], regression: str
) -> tuple[list[Comparison], frozenset[Outcome | None]]:
    """Measures every pair, and the inconclusive ones further if the answer depends on them."""
    fault, metric = goal_of(regression)
    listener, comparisons, outcomes = sides.session.listener, {}, {}
    for effort in (1, 2):
        listener.start(len(pairs))
        for pair in pairs:
            ((_, comparison),) = sides.measure([pair_for_step(pair, fault, metric, effort)])
            comparisons[pair.id] = comparison
            outcomes[pair.id] = outcome_of_cell(comparison, regression, pair.threshold)
            listener.finished([(pair.id, comparison.verdict.value)])
        pairs = [pair for pair in pairs if outcomes[pair.id] is Outcome.INCONCLUSIVE]
        if not pairs or Outcome.BAD in outcomes.values():
            break
    return list(comparisons.values()), frozenset(outcomes.values())
