"""Compares the commit that `git bisect run` has checked out with a good commit."""

from __future__ import annotations

import contextlib
import re
from dataclasses import dataclass
from pathlib import Path

from ..results.comparisons import Comparison
from ..results.folder import Folder, new_subfolder
from ..results.records import Status
from ..revisions.checkouts import Untestable
from ..revisions.side_spec import SideSpec
from . import two_sides
from .requests import Regression, TwoSidedRequest
from .session import Session


@dataclass(frozen=True, kw_only=True)
class BisectStepRequest(TwoSidedRequest):
    """The commit to compare with, and what to look for. Without `out`, nothing is saved."""

    good: str
    regression: Regression = Regression.SLOWER


@dataclass(frozen=True)
class BisectStepResult:
    """The comparisons of one commit with the good one."""

    folder: Path | None
    header: list[str]  # the lines that name the two commits
    comparisons: list[Comparison]
    why_untestable: str | None = None  # set if this commit could not be built, and so not timed

    @property
    def good_commit_works(self) -> bool:
        """Whether any cell is `ok` at the good commit. If none is, nothing can be judged."""
        bases = [comparison.base for comparison in self.comparisons]
        return any(base is not None and base.status is Status.OK for base in bases)


def bisect_step(request: BisectStepRequest, session: Session) -> BisectStepResult:
    """Times the working tree against the good commit. Raises if the good one cannot be built."""
    repository = two_sides.require_repository(request)
    start = repository.bisect_start()
    # git moves HEAD at every step. In `--good HEAD~10`, the user means the one they started from.
    revision = re.sub(r"^(HEAD|@)(?=$|[~^])", start or "HEAD", request.good)
    good, current = repository.commit(revision, "--good"), repository.commit("HEAD", "HEAD")
    python = two_sides.side_interpreter(request.python)
    base, head = SideSpec(good, python), SideSpec(None, python)
    if repository.has_stale_submodules():  # git bisect does not update them
        session.listener.notice(
            "the submodules are not at this commit's versions; timing a checkout of it"
        )
        head = SideSpec(current, python)
    header = [f"base: {repository.title(good)}", f"head: {repository.title(current)}"]

    with contextlib.ExitStack() as stack:
        folder, path = None, None
        if request.out:  # git runs one command line many times, so each step gets a subfolder
            path = new_subfolder(request.out, current[:12])
            folder = stack.enter_context(contextlib.closing(Folder(path)))
        sides = stack.enter_context(
            two_sides.open_two_sides(request, session, repository, folder, manifest_commit=start)
        )
        sides.planner.require_testable(base)
        try:
            pairs = sides.planner.pairs(base, head)
        except Untestable as error:
            return BisectStepResult(path, header, [], why_untestable=str(error))
        pairs = [pair.looking_for(request.regression) for pair in pairs]
        return BisectStepResult(path, header, list(sides.measure_and_save(pairs)))
