"""Finds the fastest correct way to run each model and shape, and saves what it found."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from benchcell_child.contract.catalogue import FUSERS, split_file_reference

from .. import units
from ..cells import Group, cell_ids
from ..errors import InputError
from ..execute.executor import Executor, GroupDone, Method
from ..execute.session import Session
from ..manifest.plan.expansion import with_real_weights
from ..reports.fastest import file_header
from ..requests.commands import FastestRequest
from ..results.fastest import Fastest, read_fastest
from ..results.file_versions import current_digests
from ..results.fingerprint import BuildOf
from ..results.folder import FASTEST, RESULTS, Folder
from ..results.outputs import CODE, check_output, write_output
from ..results.records import Measured, Record, Status
from ..results.resume import UNFINISHED, Resumption, resume, what_changed_in
from ..results.run_info import RunInfo
from ..search.ways import choices
from ..search.ways.search import Search, as_way, code_of, was_cut_short
from ..search.ways.table import WAY_BY_NAME, WAYS
from .planning import Plan, make_plan
from .run import RecordSweep

_IMPORTED_LIBRARIES = ("numpy", "onnx", "onnxruntime", "onnxscript", "torch", "torchao")


@dataclass(frozen=True)
class FastestResult:
    """The answer for each group that has been searched. The folder has the record of each way."""

    folder: Path
    answers: list[Fastest]
    has_all_winners: bool  # also true for a shard that has nothing to search
    wrote_output: bool = False


def fastest(
    request: FastestRequest,
    session: Session,
    on_early_stop: Callable[[FastestResult], None] = lambda partial: None,
) -> FastestResult:
    """Searches each group. If it stops in a way that can be resumed, `on_early_stop` is called."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(session.open(request.launch, request.work_dir))
        limit_s, plan = request.limit_s, _plan(request, session)
        if request.output:
            _check_output(request.output, plan.selected)
        executor = stack.enter_context(session.executor(request, plan.groups))
        folder = stack.enter_context(Folder(request.out, RESULTS if request.resume else None))
        sweep = _FastestSweep(request, session, folder, plan, session.now() + limit_s)
        with sweep.stopping_early(lambda: on_early_stop(sweep.result())):
            sweep.measure(executor, plan.groups, cell_ids(plan.unfiltered), plan.shard)
        result = sweep.result()
    if not (request.output and plan.groups and result.has_all_winners):
        return result
    answer = sweep.answers[_name(plan.groups[0])]
    ways = sweep.group_of[plan.groups[0].members[0].cell.id].members
    winner = as_way(next(way for way in ways if way.cell.fuser.name == answer.fuser))
    header = file_header(answer, list(sweep.lines.values()), winner)
    write_output(request.output, header + code_of(winner, sweep.lines[winner.cell.id]), CODE)
    return replace(result, wrote_output=True)


class _FastestSweep(RecordSweep):
    """The searches in progress. Each way is saved as soon as it has had its first look."""

    def __init__(
        self, request: FastestRequest, session: Session, folder: Folder, plan: Plan, deadline: float
    ) -> None:
        super().__init__(request, session, folder, plan)
        self._floor_db, self._deadline = request.floor_db, deadline
        # A way that is picked by name is tried, whatever the others have shown.
        self._from_table = not ("fusers" in request.overrides.words or request.cells)
        self.answers: dict[str, Fastest] = {}  # by group
        self._earlier: dict[str, list[Measured]] = {}  # the ways to go on from, by group
        self._unfinished: dict[str, Group] = {}
        self._counted: set[str] = set()  # the ids of the ways whose progress has been shown

    def result(self) -> FastestResult:
        own = [self.answers.get(_name(group)) for group in self.plan.groups]
        has_all = bool(self.plan.selected) and all(answer and answer.fuser for answer in own)
        return FastestResult(self.folder.path, self._answers_in_order(), has_all)

    def _answers_in_order(self) -> list[Fastest]:
        names = map(_name, self.plan.unfiltered)
        return [self.answers[name] for name in names if name in self.answers]

    def resume(self, saved: Mapping[str, Record], executor: Executor) -> Resumption[Record]:
        answers = read_fastest(self.folder.path, self.session.listener.notice) or ()
        # An answer counts only with its ways. A command may have been killed as it set them aside.
        recorded = {(record.group, record.fuser) for record in saved.values()}
        for answer in answers:
            named = (answer.fuser, answer.baseline_fuser, answer.lossless_fuser, *answer.ties)
            if all((answer.group, name) in recorded for name in named if name):
                self.answers[answer.group] = answer
        plan, build_of = self.plan, executor.build_of
        found = resume(plan.groups, plan.unfiltered, saved, build_of, self._reason_to_search)
        settled = {record.group for record in found.kept}
        self.answers = {name: one for name, one in self.answers.items() if name in settled}
        for group in found.to_run:
            if not what_changed_in(group, saved, build_of):
                ways = self._earlier[_name(group)] = self._finished_ways(group, saved, build_of)
                found.kept.extend(way.record for way in ways)
        return found

    def _reason_to_search(
        self, group: Group, saved: Mapping[str, Record], build_of: BuildOf
    ) -> str | None:
        answer = self.answers.get(_name(group))
        if answer is None:
            return UNFINISHED
        untried = {way.cell.fuser.name for way in group.members if way.cell.id not in saved}
        if was_cut_short(answer):
            return "--time-limit had cut their search short"
        if untried - set(answer.not_tried if self._from_table else ()):
            return UNFINISHED
        planned = {way.cell.fuser.name for way in self.group_of[group.members[0].cell.id].members}
        if any(one.group == answer.group and one.fuser not in planned for one in saved.values()):
            return "their search had other ways"
        if answer.fuser is None:
            return "their search had no winner"
        return what_changed_in(group, saved, build_of)

    def _finished_ways(
        self, group: Group, saved: Mapping[str, Record], build_of: BuildOf
    ) -> list[Measured]:
        """Returns the saved ways that were timed, or found wrong, beside the group's first way."""
        first, ways = group.members[0], []
        for member in group.members:
            record = saved.get(member.cell.id)
            is_timed = record and record.time_s and record.status is Status.OK
            if member is first and not is_timed:
                return []
            if record and (
                member is first
                or (is_timed and record.baseline == first.cell.id)
                or record.status is Status.WRONG
            ):
                log = self.folder.path / (record.log or "")
                is_own = log.is_file() and log.resolve().is_relative_to(self.folder.path.resolve())
                text = log.read_text(encoding="utf-8", errors="replace") if is_own else ""
                sources = current_digests(record)
                ways.append(Measured(record, text, build=build_of(member), sources=sources))
        return ways

    def start(self) -> None:
        super().start()
        self._counted.update(self.lines)
        self.folder.write_json(FASTEST, self._answers_in_order())

    def describe(self, groups: Sequence[Group]) -> RunInfo:
        self._unfinished = {_name(group): group for group in groups}
        # Resuming with a filter does not finish the searches that it leaves out.
        cases = {*self._unfinished, *self.answers, *(one.group for one in self.lines.values())}
        earlier = min(self.earlier.planned_cases or 0, len(self.plan.unfiltered))
        return replace(self._start, planned_cases=max(len(cases), earlier))

    def count_cells(self, group: Group) -> int:
        return len(set(cell_ids([group])) - self._counted)

    def method_now(self, group: Group, executor: Executor) -> Method:
        """Gives the search an equal share of the time that is left."""
        rounds = max(math.ceil(len(self._unfinished) / executor.at_once), 1)
        limit_s = (self._deadline - self.session.now()) / rounds
        return Search(
            self._floor_db, limit_s, self._from_table, self._earlier.get(_name(group), ())
        )

    def save(self, done: GroupDone) -> list[tuple[str, str]]:
        records = [result.record for result in done.results]
        name, group = records[0].group, self.group_of[records[0].id]
        if done.answer or done.is_partial:
            self.put_results(done.results, replaced=cell_ids([group]) if done.answer else ())
        elif unsaved := [one for one in done.results if one.record.id not in self.lines]:
            self.put_results(unsaved)  # its workers were lost, which says nothing of earlier ways
        outcomes = [(one.id, _outcome(one)) for one in records if one.id not in self._counted]
        self._counted.update(record.id for record in records)
        if done.answer:
            self.answers[name] = done.answer
            self.folder.write_json(FASTEST, self._answers_in_order())
        if not done.is_partial and (untried := self.count_cells(self._unfinished.pop(name))):
            self.session.listener.advance(untried)
        return outcomes


def _name(group: Group) -> str:
    return group.members[0].cell.group


def _outcome(record: Record) -> str:
    figure = units.ratio_text(record.speedup) or units.time_text(record.time_s)
    return f"{record.status} {figure}".rstrip()


def _plan(request: FastestRequest, session: Session) -> Plan:
    """Plans a cell for each way. Every way's precision is judged against plain eager's."""
    if not request.targets:
        raise InputError("name a TARGET: a model, a manifest, or a shipped manifest's name")
    overrides, floor_db, arrange = request.overrides, request.floor_db, _with_eager_first
    if "fusers" in overrides.words:
        overrides = replace(overrides, known_variants=_ways_as_variants())
    else:
        ways, arrange = [way.manifest_entry for way in WAYS], _with_ways_that_apply
        overrides = overrides.with_values(fusers=ways)
    selection, notice = replace(request, overrides=overrides), session.listener.notice
    plan = make_plan(selection, notice, request.python, collect=session.collect)
    plan = plan.with_each_group(lambda group: with_real_weights(_checked(arrange(group), floor_db)))
    # A filter may have left out eager, which then is not the baseline.
    selected = {_name(group): group for group in plan.selected}
    unfiltered = [_led_like(group, selected.get(_name(group))) for group in plan.unfiltered]
    # A case that the manifest skips as a whole is not a case without a winner.
    groups = [group for group in plan.groups if not all(member.skip for member in group.members)]
    return replace(plan, groups=groups, selected=groups, unfiltered=unfiltered).for_shard(
        request.shard
    )


def _led_like(group: Group, selected: Group | None) -> Group:
    first = (selected or group).members[0].cell.id
    return replace(group, members=tuple(sorted(group.members, key=lambda m: m.cell.id != first)))


def _checked(group: Group, floor_db: float | None) -> Group:
    """Turns on the output check, whatever the manifest says, with --min-snr-db as its floor."""
    floor = {} if floor_db is None else {"min_snr_db": floor_db}
    return group.with_each(lambda member: member.with_cell(check=True, **floor))


def _ways_as_variants() -> tuple[dict[str, object], ...]:
    return tuple(way.manifest_entry for way in WAYS if way.name not in FUSERS)


def _with_ways_that_apply(group: Group) -> Group:
    workload = group.members[0].cell.workload
    members = (
        m for m in group.members if choices.applies(WAY_BY_NAME[m.cell.fuser.name], workload)
    )
    return replace(group, members=tuple(members))


def _with_eager_first(group: Group) -> Group:
    """Makes eager the baseline if it is listed, and the group's dtype the one to compare with."""
    members = [
        member.with_workload(baseline_dtype=dict(member.cell.replaced_axes).get("dtype"))
        for member in group.members
    ]
    members.sort(key=lambda member: member.cell.fuser.name != "eager")
    return replace(group, members=tuple(members))


def _check_output(output: Path, groups: Sequence[Group]) -> None:
    """Raises now for an --output that could not be written after the search, or must not be."""
    if len(groups) != 1:
        raise InputError(
            f"--output needs one model and shape, and there are {len(groups)}; choose one with "
            "--shape or -k"
        )
    if output.suffix != ".py" or output.is_dir():
        raise InputError(f"--output must name a Python file, such as fast.py, not {output}")
    if output.stem in _IMPORTED_LIBRARIES:
        raise InputError(f"--output: {output} would hide the library {output.stem}; rename it")
    for cell in (member.cell for member in groups[0].members):
        for in_file in map(split_file_reference, (cell.workload.model, *cell.fuser.references)):
            if in_file and Path(in_file[0]).resolve() == output.resolve():
                raise InputError(f"--output: {output} is being measured; choose another name")
    check_output(output, CODE)
