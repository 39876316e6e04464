"""What compare, bisect and bisect-step share: finding the sides, and measuring their pairs."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..cells import Member
from ..errors import InputError, InterpreterNeedsTree
from ..manifest.benchmarks import Benchmark
from ..manifest.reading.text import PathResolver
from ..manifest.targets import read_targets
from ..results.comparisons import Comparison
from ..results.folder import COMPARISON, Folder
from ..results.records import Measured, to_line
from ..sides.revisions.checkouts import BuildCommand, Checkouts
from ..sides.revisions.git import Repository
from .judging import judge
from .listener import Listener
from .pairs import Pair, PairPlanner
from .planning import find_interpreter
from .requests import TwoSidedRequest
from .saving import save_files
from .session import Session


def find_repository(request: TwoSidedRequest) -> Repository | None:
    """Returns the repository that holds the current folder, or else one of the targets."""
    target_folders = [Path(target).absolute().parent for target in request.selection.targets]
    return Repository.around([Path.cwd(), *target_folders])


def require_repository(request: TwoSidedRequest) -> Repository:
    """Does what `find_repository` does, and raises if there is none."""
    repository = find_repository(request)
    if repository is None:
        raise InputError("a revision needs a git repository; run this inside one")
    return repository


def side_interpreter(name: str | None, option: str = "--python") -> str:
    """Finds a side's interpreter. A path with `{tree}` is left until its side has been built."""
    if name and "{tree}" in name:
        return name
    return find_interpreter(name, option)


def read_working_tree_benchmarks(request: TwoSidedRequest, listener: Listener) -> list[Benchmark]:
    """Reads the manifest before anything is built, so that a mistake in it shows at once.

    A benchmark that cannot be read is left out and is not yet an error, because it may name a
    file that only the other side has, or that the build makes.
    """
    selection, readable = request.selection, []
    for entry in read_targets(
        selection.targets, selection.overrides, lambda _: None, PathResolver()
    ):
        if isinstance(entry, Benchmark):
            readable.append(entry)
        elif request.build and not isinstance(entry, InterpreterNeedsTree):
            listener.notice(f"before the build: {entry}")
    return readable


@dataclass(frozen=True)
class TwoSides:
    """Plans and measures pairs. `open_two_sides` makes one."""

    session: Session
    checkouts: Checkouts
    planner: PairPlanner
    folder: Folder | None  # for logs and profiles; None if nothing is to be saved

    def measure(self, pair: Pair, profile: bool = False) -> Comparison:
        """Times the two sides of one cell in turns, and judges the result."""
        (results,) = self.session.measure([pair.group(profile)])
        return self._judge(pair, results)

    def measure_and_save(
        self,
        pairs: Sequence[Pair],
        profile: bool = False,
        jobs: int = 1,
        stamp: Callable[[Pair, list[Measured]], list[Measured]] = lambda pair, results: results,
    ) -> Iterator[Comparison]:
        """Measures each pair, adds its line to comparison.jsonl, and reports the progress.

        With several jobs, the pairs finish in any order. `stamp` can add to their records.
        """
        listener, pair_of = self.session.listener, {pair.id: pair for pair in pairs}
        listener.start(len(pairs))
        for results in self.session.measure([pair.group(profile) for pair in pairs], jobs):
            pair = pair_of[results[0].record.id]
            comparison = self._judge(pair, stamp(pair, results))
            if self.folder:
                self.folder.append(COMPARISON, [to_line(comparison)])
            yield comparison
            listener.finished([(comparison.id, comparison.verdict.value)])

    def _judge(self, pair: Pair, results: Sequence[Measured]) -> Comparison:
        suffixes = ("", " again" if pair.stopping.against_itself else "")
        saved = list(map(self._save_files, pair.members, results, suffixes))
        return judge(pair, saved)

    def _save_files(self, member: Member, result: Measured, suffix: str) -> Measured:
        if self.folder is None:
            return result
        side = member.side
        assert side.tree is not None
        # Both sides have the same cell id, so the files' name also says which side this is.
        suffix = "".join(f" {text}" for text in side.requirements) + suffix
        name = f"{result.record.id} {Path(side.tree.root).name[:10]} {side.python}{suffix}"
        return dataclasses.replace(result, record=save_files(self.folder, name, result))


@contextlib.contextmanager
def open_two_sides(
    request: TwoSidedRequest,
    session: Session,
    repository: Repository | None,
    folder: Folder | None,
    manifest_commit: str | None = None,
) -> Iterator[TwoSides]:
    """Starts the session on this machine. Leaving the block removes the temporary checkouts.

    The manifest is read from `manifest_commit` if it is there, and else from the working tree.
    """
    notice = session.listener.notice
    build = BuildCommand(request.build, request.build_limit_s()) if request.build else None
    with session.on_this_machine(request.launch, request.work_dir, request.build_limit_s()):
        checkouts = Checkouts(
            repository, session.host, build, request.work_dir, notice, session.progress
        )
        manifest_roots = [checkouts.origin]
        if manifest_commit:
            manifest_roots.insert(0, checkouts.sources(manifest_commit))
        planner = PairPlanner(request.selection, checkouts, manifest_roots, notice)
        yield TwoSides(session, checkouts, planner, folder)
