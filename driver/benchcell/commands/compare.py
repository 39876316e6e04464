"""Times two revisions or interpreters in turns, and gives each cell a verdict."""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError, Interrupted, MachineError
from ..manifest.plan import shards
from ..manifest.requirements import read_requirements
from ..results.comparisons import Comparison
from ..results.folder import COMPARISON, Folder
from ..results.records import to_line
from ..results.run_info import RunInfo, read_info
from ..sides.revisions.git import Repository
from ..sides.revisions.side_spec import SideSpec
from ..units import count_text
from . import two_sides
from .pairs import Pair, PairPlanner
from .requests import Jobs, TwoSidedRequest, flag_words, jobs_words, switch_words
from .resuming import earlier_cell_ids, resume_comparison
from .saving import SUMMARY, ComparisonResult, describe_start
from .session import Session
from .side_versions import SideVersions, uncommitted_sources


@dataclass(frozen=True, kw_only=True)
class CompareRequest(TwoSidedRequest):
    """What `benchcell compare` is asked to do. A side without a revision is the working tree."""

    base: str | None = None
    head: str | None = None
    base_python: str | None = None
    head_python: str | None = None
    base_with: tuple[str, ...] = ()  # pip requirements, as the user wrote them
    head_with: tuple[str, ...] = ()
    against_itself: bool = False  # --self: both sides are the working tree
    profile: bool = False
    resume: bool = False
    shard: str | None = None  # as in "1/4"
    jobs: Jobs = 1
    strict: bool = False  # it changes only the exit code, but the rerun command must keep it
    typed_command: tuple[str, ...] = ()  # the user's own words, if it came from the command line

    def rerun_words(self) -> list[str]:
        """Returns the arguments that compare one cell again, once `--cell ID` is added to them."""
        return [
            "compare",
            *self.selection.target_words(),
            *switch_words([("--self", self.against_itself)]),
            *flag_words("--base", self.base),
            *flag_words("--head", self.head),
            *flag_words("--base-python", self.base_python),
            *flag_words("--head-python", self.head_python),
            *flag_words("--base-with", *self.base_with),
            *flag_words("--head-with", *self.head_with),
            *self.build_flags(),
            *self.shared_flags(comparing=True),
            *self.selection.pattern_flags(),
            *switch_words([("--profile", self.profile), ("--strict", self.strict)]),
        ]

    def command_words(self) -> list[str]:
        """Returns the arguments that make this whole request on the command line."""
        if self.typed_command:
            return list(self.typed_command)
        return [
            *self.rerun_words(),
            *flag_words("--cell", *self.selection.cells),
            *flag_words("--out", self.out),
            *flag_words("--shard", self.shard),
            *jobs_words(self.jobs),
            *switch_words([("--resume", self.resume)]),
        ]


def compare(
    request: CompareRequest,
    session: Session,
    on_early_stop: Callable[[ComparisonResult], None] = lambda partial: None,
) -> ComparisonResult:
    """Compares the sides.

    If it stops in a way that can be resumed, `on_early_stop` gets the verdicts so far before the
    exception is raised again.
    """
    index_and_count = None if request.shard is None else shards.parse(request.shard)
    if request.base or request.head:
        repository: Repository | None = two_sides.require_repository(request)
    else:
        repository = two_sides.find_repository(request)
    base, base_title = _find_side("base", request.base, request.base_python, request, repository)
    head, head_title = _find_side("head", request.head, request.head_python, request, repository)
    _require_two_sides_or_self(request, base, head)
    two_sides.read_working_tree_benchmarks(request, session.listener)

    header = (f"base: {base_title}", f"head: {head_title}")
    with Folder(request.out, COMPARISON if request.resume else None) as folder:
        sweep = _Sweep(request, header, folder)
        try:
            with two_sides.open_two_sides(request, session, repository, folder) as sides:
                pairs = sides.planner.pairs(base, head)
                selected = {pair.id for pair in pairs}
                if sweep.is_resuming:
                    pairs = _with_earlier_cells(pairs, sides.planner, base, head, folder)
                if request.against_itself:
                    pairs = [pair.against_itself() for pair in pairs]
                # A manifest's `precision` is meant for `run`, and must not prolong every gate.
                if "precision" in request.selection.overrides.words:
                    pairs = [pair.until_precise() for pair in pairs]
                versions = SideVersions(base, head, request.build, repository)
                sweep.plan(pairs, versions, index_and_count)
                sweep.measure(sides, versions, selected)
        except (Interrupted, MachineError):
            on_early_stop(sweep.result())
            raise
        result = sweep.result()
        folder.replace(SUMMARY, [result.summary()])
    return result


def _with_earlier_cells(
    pairs: list[Pair], planner: PairPlanner, base: SideSpec, head: SideSpec, folder: Folder
) -> list[Pair]:
    """Adds the cells of the saved comparison that only a filter leaves out.

    They still decide the result, and still share the risk of a false alarm.
    """
    selected = {pair.id for pair in pairs}
    left_out = earlier_cell_ids(folder) - selected
    if not left_out:
        return pairs
    still_planned = {pair.id for pair in planner.pairs(base, head, left_out)}
    return planner.pairs(base, head, selected | still_planned)


class _Sweep:
    """A comparison in progress."""

    def __init__(self, request: CompareRequest, header: tuple[str, ...], folder: Folder) -> None:
        self._request, self._header, self._folder = request, header, folder
        self.is_resuming = request.resume and (folder.path / COMPARISON).exists()
        self._pairs: dict[str, Pair] = {}  # by id, in the plan's order
        self._thresholds: dict[str, float | None] = {}  # of the cells of every shard
        self._shard: shards.Shard | None = None
        self._other_shards_can_answer = False
        self._saved: dict[str, Comparison] = {}  # by id, in the order of the saved lines

    def result(self) -> ComparisonResult:
        return ComparisonResult(
            self._folder.path,
            self._header,
            [self._saved[cell_id] for cell_id in self._pairs if cell_id in self._saved],
            in_turns=True,
            other_shards_can_answer=self._other_shards_can_answer,
            missing=len(self._pairs) - len(self._saved),
            rerun=("benchcell", *self._request.rerun_words()),
        )

    def plan(
        self, pairs: Sequence[Pair], versions: SideVersions, index_and_count: tuple[int, int] | None
    ) -> None:
        """Takes all the pairs, or those of one shard."""
        self._thresholds = {pair.id: pair.stopping.threshold for pair in pairs}
        taken = pairs
        if index_and_count:
            self._shard, taken = versions.take_shard(pairs, *index_and_count)
            self._header += (self._shard.header_line,)
        self._pairs = {pair.id: pair for pair in taken}
        self._other_shards_can_answer = any(
            pair.id not in self._pairs and [member.skip for member in pair.members] == [None, None]
            for pair in pairs
        )

    def measure(
        self, sides: two_sides.TwoSides, versions: SideVersions, selected: Collection[str]
    ) -> None:
        """Compares those of the `selected` cells that have no valid verdict."""
        request, folder, session = self._request, self._folder, sides.session
        session.with_overlays([pair.group() for pair in self._pairs.values()])  # to fail early
        earlier_jobs = 1  # of the run whose verdicts are kept
        if self.is_resuming:
            self._resume(session, versions, selected)
            if self._saved:
                earlier_jobs = read_info(folder.path).jobs or 1
        unjudged = [pair for pair in self._pairs.values() if pair.id not in self._saved]
        to_run = [pair for pair in unjudged if pair.id in selected]
        jobs = session.count_jobs(request.jobs, [pair.group() for pair in to_run])
        info = self._describe(max(jobs, earlier_jobs), versions)
        folder.write_info(info)
        folder.append(COMPARISON, [])  # so that the file exists even if the shard is empty
        for comparison in sides.measure_and_save(to_run, request.profile, jobs, versions.stamped):
            self._saved[comparison.id] = comparison
            if (sources := self._sources([comparison], info)) != info.sources:
                info = dataclasses.replace(info, sources=sources)
                folder.write_info(info)
        if list(self._saved) != list(self._pairs):  # jobs or a resume changed the order
            folder.replace(COMPARISON, map(to_line, self.result().comparisons))

    def _resume(self, session: Session, versions: SideVersions, selected: Collection[str]) -> None:
        pairs = list(self._pairs.values())
        kept, outdated = resume_comparison(
            self._folder, pairs, selected, self._shard, versions, session
        )
        if outdated:
            verdicts = count_text(outdated, "verdict")
            self._header += (f"out of date: {verdicts} outside the filter; resume without it",)
        (self._folder.path / SUMMARY).unlink(missing_ok=True)
        self._saved = {comparison.id: comparison for comparison in kept}
        if self._request.profile and kept:
            session.listener.notice("the cells that are kept are not profiled again")

    def _describe(self, jobs: int, versions: SideVersions) -> RunInfo:
        base, head = versions.saved_sides
        info = dataclasses.replace(
            describe_start(self._request.command_words()),
            header=self._header,
            rerun=("benchcell", *self._request.rerun_words()),
            jobs=jobs,
            in_turns=True,
            base=base,
            head=head,
            strict=self._request.strict,
            thresholds=self._thresholds,
            shard=self._shard,
        )
        return dataclasses.replace(info, sources=self._sources(list(self._saved.values()), info))

    def _sources(self, comparisons: Sequence[Comparison], info: RunInfo) -> dict[str, str] | None:
        """Adds the files that these cells imported to those that `merge` will compare."""
        if self._shard is None:
            return None
        sources = dict(info.sources or {})
        for comparison in comparisons:
            sources |= uncommitted_sources(self._pairs[comparison.id], comparison)
        return sources


def _require_two_sides_or_self(request: CompareRequest, base: SideSpec, head: SideSpec) -> None:
    if not request.against_itself and base == head:
        raise InputError(
            "the two sides are the same; name --base REV, --base-python EXE or --base-with "
            "REQUIREMENT, or pass --self"
        )
    named = (request.base, request.head, request.base_python, request.head_python)
    if request.against_itself and (any(named) or request.base_with or request.head_with):
        raise InputError(
            "--self times the working tree against itself; leave out the options that name a side"
        )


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
    wanted = request.base_with if name == "base" else request.head_with
    requirements = read_requirements(wanted, Path.cwd(), f"--{name}-with")
    additions = requirements if python == sys.executable else (python, *requirements)
    if additions:
        title += f", with {' and '.join(additions)}"
    return SideSpec(commit, python, requirements), title
