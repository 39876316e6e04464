"""Times two revisions or interpreters in turns, and gives each cell a verdict."""

from __future__ import annotations

import contextlib
import dataclasses
import sys
from bisect import insort
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..errors import InputError, Interrupted
from ..results.comparisons import Comparison
from ..results.folder import COMPARISON, Folder
from ..results.records import to_line
from ..results.run_info import RunInfo
from ..revisions.git import Repository
from ..revisions.side_spec import SideSpec
from . import two_sides
from .pairs import Pair
from .requests import Jobs, TwoSidedRequest, flag_words, jobs_words, switch_words
from .saving import SUMMARY, ComparisonResult, describe_start
from .session import Session


@dataclass(frozen=True, kw_only=True)
class CompareRequest(TwoSidedRequest):
    """What `benchcell compare` is asked to do. A side without a revision is the working tree."""

    base: str | None = None
    head: str | None = None
    base_python: str | None = None
    head_python: str | None = None
    profile: bool = False
    jobs: Jobs = 1
    strict: bool = False  # it changes only the exit code, but the rerun command must keep it
    typed_command: tuple[str, ...] = ()  # the user's own words, if it came from the command line

    def rerun_words(self) -> list[str]:
        """Returns the arguments that compare one cell again, once `--cell ID` is added to them."""
        return [
            "compare",
            *self.selection.targets,
            *flag_words("--base", self.base),
            *flag_words("--head", self.head),
            *flag_words("--base-python", self.base_python),
            *flag_words("--head-python", self.head_python),
            *self.build_flags(),
            *self.shared_flags(comparing=True),
            *self.selection.pattern_flags(),
            *switch_words([("--profile", self.profile), ("--strict", self.strict)]),
        ]

    def command_words(self) -> list[str]:
        """Returns the arguments that make this whole request on the command line."""
        if self.typed_command:
            return list(self.typed_command)
        cells = flag_words("--cell", *self.selection.cells)
        return [*self.rerun_words(), *cells, *jobs_words(self.jobs), *flag_words("--out", self.out)]


def compare(
    request: CompareRequest,
    session: Session,
    on_interrupt: Callable[[ComparisonResult], None] = lambda partial: None,
) -> ComparisonResult:
    """Compares the sides. If it is interrupted, `on_interrupt` gets the verdicts so far."""
    if request.base or request.head:
        repository: Repository | None = two_sides.require_repository(request)
    else:
        repository = two_sides.find_repository(request)
    base, base_title = _find_side("base", request.base, request.base_python, request, repository)
    head, head_title = _find_side("head", request.head, request.head_python, request, repository)
    if base == head:
        raise InputError("the two sides are the same; name --base REV, or --base-python EXE")
    two_sides.read_working_tree_benchmarks(request, session.listener)

    header = (f"base: {base_title}", f"head: {head_title}")
    comparisons: list[Comparison] = []
    with contextlib.closing(Folder(request.out)) as folder:
        try:
            with two_sides.open_two_sides(request, session, repository, folder) as sides:
                pairs = sides.planner.pairs(base, head)
                jobs = session.count_jobs(request.jobs, [pair.group() for pair in pairs])
                folder.write_info(_describe(request, header, pairs, jobs))
                position = {pair.id: number for number, pair in enumerate(pairs)}
                for comparison in sides.measure_and_save(pairs, request.profile, jobs):
                    insort(comparisons, comparison, key=lambda one: position[one.id])
                if jobs > 1:  # they were saved as they finished
                    folder.replace(COMPARISON, map(to_line, comparisons))
        except Interrupted:
            on_interrupt(ComparisonResult(folder.path, header, comparisons, in_turns=True))
            raise
        result = ComparisonResult(folder.path, header, comparisons, in_turns=True)
        folder.replace(SUMMARY, [result.summary()])
    return result


def _find_side(
    name: str,
    revision: str | None,
    own_python: str | None,
    request: CompareRequest,
    repository: Repository | None,
) -> tuple[SideSpec, str]:
    """Returns what the side called `name` runs, and the text that describes it in reports."""
    if own_python:
        python = two_sides.side_interpreter(own_python, f"--{name}-python")
    else:
        python = two_sides.side_interpreter(request.python)
    commit, title = None, "the working tree"
    if repository and revision is not None:
        commit = repository.commit(revision, f"--{name}")
        title = f"{revision} ({repository.title(commit)})"
    if python != sys.executable:
        title += f", with {python}"
    return SideSpec(commit, python), title


def _describe(
    request: CompareRequest, header: tuple[str, ...], pairs: Sequence[Pair], jobs: int
) -> RunInfo:
    return dataclasses.replace(
        describe_start(request.command_words()),
        header=header,
        rerun=("benchcell", *request.rerun_words()),
        jobs=jobs,
        in_turns=True,
        thresholds={pair.id: pair.stopping.threshold for pair in pairs},
    )
