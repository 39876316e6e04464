"""Times two revisions or interpreters in turns, and gives each cell a verdict."""

from __future__ import annotations

import functools
import sys
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ..cells import Group
from ..errors import InputError
from ..execute.executor import Executor, GroupDone, Method
from ..execute.session import Session
from ..execute.two_sides import TwoSides, open_two_sides
from ..manifest.plan import shards
from ..manifest.requirements import read_requirements
from ..requests.commands import CompareRequest, to_data
from ..results.comparisons import Comparison
from ..results.folder import COMPARISON, SUMMARY, Folder
from ..results.reading import read_comparisons
from ..results.resume import UNFINISHED, Resumption, reason_to_retry_skips, require_torch
from ..results.run_info import RunInfo
from ..results.saved import SavedComparison
from ..sides.pairs import Pair
from ..sides.revisions.git import Repository
from ..sides.revisions.paths import SideSpec
from ..sides.versions import SideVersions, uncommitted_sources
from ..units import count_text, time_text
from .planning import (
    find_repository,
    lock_pair,
    read_working_tree_benchmarks,
    require_repository,
    side_interpreter,
)
from .saving import ComparisonResult, describe_start, save_files, save_summary
from .sweep import Sweep
from .time_limit import TimeLimit


def compare(
    request: CompareRequest,
    session: Session,
    on_early_stop: Callable[[ComparisonResult], None] = lambda partial: None,
) -> ComparisonResult:
    """Compares the sides.

    If it stops in a way that can be resumed, `on_early_stop` gets the verdicts so far before the
    exception is raised again.
    """
    if request.base or request.head:
        repository: Repository | None = require_repository(request)
    else:
        repository = find_repository(request)
    base, base_title = _find_side("base", request.base, request.base_python, request, repository)
    head, head_title = _find_side("head", request.head, request.head_python, request, repository)
    locks = lock_pair(request, base_lock=request.base_lock, head_lock=request.head_lock)
    _require_two_sides_or_self(request, base, head)
    read_working_tree_benchmarks(request, session.listener)

    header = (f"base: {base_title}", f"head: {head_title}")
    with Folder(request.out, COMPARISON if request.resume else None) as folder:
        sweep = _CompareSweep(request, session, folder, header)
        save = functools.partial(save_files, folder)
        with (
            sweep.stopping_early(lambda: on_early_stop(sweep.result())),
            open_two_sides(request, session, repository, save) as sides,
        ):
            if request.time_limit:
                sweep.limit = TimeLimit(request.limit_s, session.now)
            if locks:
                pins = sides.pinning.of_files(base, head, locks)
            else:
                pins = sides.pinning.of_trees(base, head)
            base, head = pins.sides(base, head)
            if described := pins.describe():
                sweep.header += (f"pins: {described}",)
            pairs = sides.planner.pairs(base, head)
            selected = {pair.id for pair in pairs}
            # Saved cells that only a filter leaves out still decide the result, and still share the
            # risk of a false alarm.
            if left_out := sweep.earlier_cell_ids() - selected:
                still_planned = {pair.id for pair in sides.planner.pairs(base, head, left_out)}
                pairs = sides.planner.pairs(base, head, selected | still_planned)
            # A manifest's `precision` is meant for `run`, and must not prolong every gate.
            is_precise = "precision" in request.overrides.words
            pairs = [
                pair.measured_with(against_itself=request.against_itself, until_precise=is_precise)
                for pair in pairs
            ]
            versions = SideVersions(base, head, request.build, repository)
            sweep.compare(sides, versions, pairs, selected)
        result = sweep.result()
        save_summary(folder, result.saved)
    return result


class _CompareSweep(Sweep[Comparison]):
    """A comparison in progress."""

    file = COMPARISON

    def __init__(
        self, request: CompareRequest, session: Session, folder: Folder, header: tuple[str, ...]
    ) -> None:
        super().__init__(request, session, folder)
        self._request, self.header = request, header
        self._all_pairs: Sequence[Pair] = ()  # of every shard
        self._pairs: dict[str, Pair] = {}  # by id, in the plan's order
        self._shard: shards.Shard | None = None
        self.limit: TimeLimit | None = None
        self._measured: list[str] = []

    def result(self) -> ComparisonResult:
        of_other_shards = (pair for pair in self._all_pairs if pair.id not in self._pairs)
        can_answer = any([m.skip for m in pair.members] == [None, None] for pair in of_other_shards)
        request, planned = to_data(self._request), tuple(self._pairs)
        info = RunInfo(request=request, header=self.header, in_turns=True, planned=planned)
        lines = [self.lines[cell_id] for cell_id in planned if cell_id in self.lines]
        return ComparisonResult(SavedComparison(self.folder.path, info, lines), can_answer)

    def earlier_cell_ids(self) -> set[str]:
        """Returns the cells that the saved comparison set out to judge, in all of its shards."""
        lines = read_comparisons(self.folder.path, lambda _: None) if self.is_resuming else []
        return {*(self.earlier.thresholds or ()), *(line.id for line in lines)}

    def compare(
        self, sides: TwoSides, versions: SideVersions, pairs: list[Pair], selected: Collection[str]
    ) -> None:
        """Compares the shard's `selected` cells that have no valid verdict."""
        self._sides, self._versions, self._selected = sides, versions, selected
        self._all_pairs = pairs
        if self._request.shard:
            self._shard, pairs = versions.take_shard(pairs, *shards.parse(self._request.shard))
            self.header += (self._shard.header_line,)
        self._pairs = {pair.id: pair for pair in pairs}
        groups = [pair.group(self._request.profile) for pair in pairs]
        with self.session.executor(self._request, groups) as executor:
            self.measure(executor, groups, self._pairs, self._shard)
            if self.limit:
                self._look_again(self.limit, executor)

    def _look_again(self, limit: TimeLimit, executor: Executor) -> None:
        notice, lines = self.session.listener.notice, [self.lines[one] for one in self._measured]
        if limit.left_s < 0:
            notice(f"a first look at every cell took {time_text(-limit.left_s)} over --time-limit")
        if ids := limit.start_second_looks(lines, executor.at_once):
            notice(f"spending the rest of --time-limit on {count_text(len(ids), 'undecided cell')}")
            groups = [self._pairs[cell_id].group(self._request.profile) for cell_id in ids]
            self.measure_again(executor, groups, self._pairs)

    def method_now(self, group: Group, executor: Executor) -> Method:
        if self.limit is None:
            return super().method_now(group, executor)
        return self.limit.method_now(group, executor.at_once)

    def count_cells(self, group: Group) -> int:
        return 1

    def read(self) -> list[Comparison]:
        if self.earlier.in_turns is False:
            raise InputError(f"{self.folder.path} holds the result of a `diff`; use another --out")
        return read_comparisons(self.folder.path, self.session.listener.notice)

    def resume(self, saved: Mapping[str, Comparison], executor: Executor) -> Resumption[Comparison]:
        """Keeps a valid verdict, whatever it is.

        Measuring it again would be a second chance, which the rate of false alarms does not allow.
        """
        kept, to_run, reasons, outdated = [], [], Counter[str](), 0
        for pair in self._pairs.values():
            line = saved.get(pair.id)
            if pair.id not in self._selected:
                is_outdated = bool(
                    line and self._versions.what_changed(pair, line, executor.build_of)
                )
                if line and not (is_outdated and self._shard):  # `merge` would take it as current
                    kept.append(line)
                    outdated += is_outdated
            elif reason := self._reason_to_compare(pair, line, executor):
                reasons[reason] += 1
                to_run.append(pair.group(self._request.profile))
            elif line:
                kept.append(line)
        if outdated:
            verdicts = count_text(outdated, "verdict")
            self.header += (f"out of date: {verdicts} outside the filter; resume without it",)
        return Resumption(kept, to_run, reasons)

    def _reason_to_compare(
        self, pair: Pair, line: Comparison | None, executor: Executor
    ) -> str | None:
        if line is None:
            return UNFINISHED
        for member, record in ((pair.base, line.base), (pair.head, line.head)):
            require_torch(member, record, executor.build_of)
        records = [record for record in (line.base, line.head) if record]
        if any(record.status.failed for record in records):
            return "they had failed on a side"
        changed = self._versions.what_changed(pair, line, executor.build_of)
        return changed or reason_to_retry_skips(records)

    def start(self) -> None:
        if self.is_resuming:
            (self.folder.path / SUMMARY).unlink(missing_ok=True)
        if self._request.profile and self.lines:
            self.session.listener.notice("the cells that are kept are not profiled again")
        for line in self.lines.values():
            self._note_sources(line)

    def describe(self, groups: Sequence[Group]) -> RunInfo:
        if self.limit:
            self.limit.start_first_looks(len(groups))
        base, head = self._versions.saved_sides
        return replace(
            describe_start(self._request),
            header=self.header,
            in_turns=True,
            base=base,
            head=head,
            strict=self._request.strict,
            thresholds={pair.id: pair.stopping.threshold for pair in self._all_pairs},
        )

    def save(self, done: GroupDone) -> list[tuple[str, str]]:
        pair = self._pairs[done.results[0].record.id]
        line = self._sides.judge(pair, self._versions.stamped(pair, done.results))
        self.put([line])
        self._measured.append(line.id)
        self._note_sources(line)
        return [(line.id, line.verdict.value)]

    def _note_sources(self, line: Comparison) -> None:
        if self._shard:
            self.sources |= uncommitted_sources(self._pairs[line.id], line)


def _require_two_sides_or_self(request: CompareRequest, base: SideSpec, head: SideSpec) -> None:
    if not (request.against_itself or request.base_lock) and base == head:
        raise InputError(
            "the two sides are the same; name --base REV, --base-python EXE, --base-with "
            "REQUIREMENT or --base-lock FILE, or pass --self"
        )
    named = (
        request.base,
        request.head,
        request.base_python,
        request.head_python,
        request.base_lock,
    )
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
        python = side_interpreter(own_python, f"--{name}-python")
    else:
        python = side_interpreter(request.python)
    commit, title = None, "the working tree"
    if repository and revision is not None:
        commit = repository.commit(revision, f"--{name}")
        title = f"{revision} ({repository.title(commit)})"
    wanted = request.base_with if name == "base" else request.head_with
    requirements = read_requirements(wanted, Path.cwd(), f"--{name}-with")
    additions = requirements if python == sys.executable else (python, *requirements)
    if additions:
        title += f", with {' and '.join(additions)}"
    if lock := request.base_lock if name == "base" else request.head_lock:
        title += f", with {lock}"
    return SideSpec(commit, python, requirements), title
