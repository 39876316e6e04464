"""Checks out, builds and measures the two sides of compare, bisect and bisect-step."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..cells import Member
from ..requests.commands import TwoSidedRequest
from ..results.comparisons import Comparison
from ..results.records import Measured, Record
from ..sides.judging import judge
from ..sides.pairs import Pair, PairPlanner
from ..sides.revisions.checkouts import BuildCommand, Checkouts
from ..sides.revisions.git import Repository
from .pinning import Pinning
from .session import Session

# Saves a result's log and profile under a name, and returns its record, which points at the log.
SaveFiles = Callable[[str, Measured], Record]


@dataclass(frozen=True)
class TwoSides:
    """Plans, measures and judges pairs. `open_two_sides` makes one."""

    request: TwoSidedRequest
    session: Session
    checkouts: Checkouts
    planner: PairPlanner
    pinning: Pinning
    save_files: SaveFiles

    def measure(
        self, pairs: Sequence[Pair], profile: bool = False
    ) -> Iterator[tuple[Pair, Comparison]]:
        """Times the two sides of each cell in turns. The pairs may finish in any order."""
        pair_of, groups = {pair.id: pair for pair in pairs}, [pair.group(profile) for pair in pairs]
        with self.session.executor(self.request, groups) as executor:
            for done in executor.submit(groups):
                pair = pair_of[done.results[0].record.id]
                yield pair, self.judge(pair, done.results)

    def judge(self, pair: Pair, results: Sequence[Measured]) -> Comparison:
        """Saves the files of a measured pair, and gives it its verdict."""
        suffixes = ("", " again" if pair.stopping.against_itself else "")
        return judge(pair, list(map(self._with_saved_files, pair.members, results, suffixes)))

    def _with_saved_files(self, member: Member, result: Measured, suffix: str) -> Measured:
        side = member.side
        assert side.tree is not None
        # Both sides have the same cell id, so the files' name also says which side this is.
        suffix = "".join(f" {text}" for text in side.requirements) + suffix
        suffix += "".join(f" without {name}" for name in side.lock.absent) if side.lock else ""
        name = f"{result.record.id} {Path(side.tree.root).name[:10]} {side.python}{suffix}"
        return replace(result, record=self.save_files(name, result))


@contextlib.contextmanager
def open_two_sides(
    request: TwoSidedRequest,
    session: Session,
    repository: Repository | None,
    save_files: SaveFiles,
    manifest_commit: str | None = None,
) -> Iterator[TwoSides]:
    """Opens the session. Leaving the block removes the temporary checkouts.

    The manifest is read from `manifest_commit` if it is there, and else from the working tree.
    """
    notice = session.listener.notice
    build = BuildCommand(request.build, request.build_limit_s) if request.build else None
    with session.open(request.launch, request.work_dir, request.build_limit_s):
        checkouts = Checkouts(
            repository, session.host, build, request.work_dir, notice, session.progress
        )
        manifest_roots = [checkouts.origin]
        if manifest_commit:
            manifest_roots.insert(0, checkouts.sources(manifest_commit))
        planner = PairPlanner(request, checkouts, manifest_roots, notice, session.collect)
        pinning = Pinning(request, session, checkouts, planner)
        yield TwoSides(request, session, checkouts, planner, pinning, save_files)
