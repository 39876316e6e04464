"""Finds the fastest correct way to run each model and shape, and saves what it found."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from benchcell_child.contract.catalogue import FUSERS
from benchcell_child.contract.outcomes import ReasonCode

from .. import units
from ..cells import Group, Member, cell_ids
from ..errors import InputError
from ..execute.executor import Executor, GroupDone, Method
from ..execute.session import Session
from ..manifest.plan.expansion import with_real_weights
from ..requests.commands import FastestRequest
from ..results.fastest import Fastest, read_fastest, with_best_settings
from ..results.file_versions import current_digests
from ..results.fingerprint import BuildOf
from ..results.folder import FASTEST, RESULTS, Folder
from ..results.records import Measured, Record, Status
from ..results.resume import UNFINISHED, Resumption, resume, what_changed_in
from ..results.run_info import RunInfo
from ..search.ways import choices
from ..search.ways.members import as_way
from ..search.ways.search import Search, was_cut_short
from ..search.ways.settings import timed_together
from ..search.ways.table import WAY_BY_NAME, WAYS
from .handing_over import check_output_path, hand_over
from .planning import Plan, make_plan
from .run import RecordSweep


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
            check_output_path(request, plan.selected)
        executor = stack.enter_context(session.executor(request, plan.groups))
        folder = stack.enter_context(Folder(request.out, RESULTS if request.resume else None))
        sweep = _FastestSweep(request, session, folder, plan, session.now() + limit_s)
        with sweep.stopping_early(lambda: on_early_stop(sweep.result())):
            sweep.measure(executor, plan.groups, cell_ids(plan.unfiltered), plan.shard)
            sweep.choose_settings(executor)
            result = sweep.result()
            if not (request.output and plan.groups and result.has_all_winners):
                return result
            answer = next(one for one in result.answers if sweep.is_wanted(one))
            records = sweep.read()
            way = sweep.winner_of(answer, request.saves_package)
            if record := hand_over(request.output, answer, way, records, session):
                sweep.put([record])
        return replace(result, wrote_output=True)


class _FastestSweep(RecordSweep):
    """The searches in progress. Each way is saved as soon as it has had its first look."""

    def __init__(
        self, request: FastestRequest, session: Session, folder: Folder, plan: Plan, deadline: float
    ) -> None:
        super().__init__(request, session, folder, plan)
        self._deadline, self._saves = deadline, request.saves_package
        bounds: dict[str, Any] = request.bounds
        self._question = Fastest(
            benchmark="",
            shape={},
            max_p99_s=request.max_p99_s,
            only_saved_ways=self._saves,
            **bounds,
        )
        # The exports and packages are kept only if they are needed after the search.
        is_local = request.cluster is None or self._saves
        is_needed = self._saves or request.max_p99
        self._exports = str(session.host.new_folder()) if is_local and is_needed else None
        self._exports_of_searches = None if request.cluster else self._exports
        # A way that is picked by name is tried, whatever the others have shown.
        self._from_table = not ("fusers" in request.overrides.words or request.cells)
        self.answers: dict[str, Fastest] = {}  # by group
        self._earlier: dict[str, list[Measured]] = {}  # the ways to go on from, by group
        self._unfinished: dict[str, Group] = {}
        self._counted: set[str] = set()  # the ids of the ways whose progress has been shown

    def result(self) -> FastestResult:
        answers = self._answers_in_order()
        wanted = {
            self._subject(_name(one), one.members[0].cell.benchmark) for one in self.plan.groups
        }
        answered = {self._subject(x.group, x.benchmark) for x in answers if self.is_wanted(x)}
        has_all = bool(self.plan.selected) and wanted <= answered
        return FastestResult(self.folder.path, answers, has_all)

    def _subject(self, group: str, benchmark: str) -> str:
        """With a limit on the latency, one setting of each benchmark must have a winner."""
        return benchmark if self._question.max_p99_s else group

    def is_wanted(self, answer: Fastest) -> bool:
        """Whether it has a winner, and is what this command asked about."""
        if self._question.max_p99_s:
            benchmarks = (group.members[0].cell.benchmark for group in self.plan.groups)
            return answer.is_best_setting and answer.benchmark in benchmarks
        return answer.fuser is not None and answer.group in map(_name, self.plan.groups)

    def winner_of(self, answer: Fastest, saves: bool = False) -> Member:
        group = next(one for one in self.plan.unfiltered if _name(one) == answer.group)
        member = next(way for way in group.members if way.cell.fuser.name == answer.fuser)
        return as_way(member, self._exports if saves else self._exports_of_searches, saves)

    def choose_settings(self, executor: Executor) -> None:
        """Times the settings that are close to the best in turns, since the searches were not."""
        answers = self._answers_in_order()
        if self._question.max_p99_s and self.plan.groups:
            winners = {one.group: self.winner_of(one) for one in answers if one.fuser}
            timed = timed_together(answers, winners, self.plan.groups[0].stopping, executor)
            self.answers |= {answer.group: answer for answer in timed}
            self.folder.write_json(FASTEST, self._answers_in_order())

    def _answers_in_order(self) -> list[Fastest]:
        names = map(_name, self.plan.unfiltered)
        return with_best_settings([self.answers[name] for name in names if name in self.answers])

    def resume(self, saved: Mapping[str, Record], executor: Executor) -> Resumption[Record]:
        answers = read_fastest(self.folder.path, self.session.listener.notice) or ()
        # An answer counts only with its ways. A command may have been killed as it set them aside.
        recorded = {(record.group, record.fuser) for record in saved.values()}
        for answer in answers:
            named = (answer.fuser, answer.baseline_fuser, answer.lossless_fuser, *answer.ties)
            if all((answer.group, name) in recorded for name in named if name):
                self.answers[answer.group] = answer
        plan, build_of = self.plan, executor.build_of
        earlier_saves = {answer.group: answer.only_saved_ways for answer in answers}
        found = resume(plan.groups, plan.unfiltered, saved, build_of, self._reason_to_search)
        settled = {record.group for record in found.kept}
        self.answers = {name: one for name, one in self.answers.items() if name in settled}
        for group in found.to_run:
            was_saved = earlier_saves.get(_name(group), self._saves)
            if was_saved == self._saves and not what_changed_in(group, saved, build_of):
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
        if answer.max_p99_s != self._question.max_p99_s:
            return "--max-p99 has changed"
        if answer.fuser is None and not answer.too_slow:
            return "their search had no winner"
        if answer.only_saved_ways != self._saves:
            return "only some ways can be saved in a folder"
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
        earlier = self._earlier.get(_name(group), ())
        return Search(self._question, limit_s, self._from_table, earlier, self._exports_of_searches)

    def save(self, done: GroupDone) -> list[tuple[str, str]]:
        records = [result.record for result in done.results]
        name, group = records[0].group, self.group_of[records[0].id]
        if records[0].reason_code == ReasonCode.BAD_SAMPLES:
            raise InputError(f"{name}: {records[0].reason}")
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
    overrides, bounds, arrange = request.overrides, request.bounds, _with_eager_first
    if "fusers" in overrides.words:
        overrides = replace(overrides, known_variants=_ways_as_variants())
    else:
        ways, arrange = [way.manifest_entry for way in WAYS], _with_ways_that_apply
        overrides = overrides.with_values(fusers=ways)
    selection, notice = replace(request, overrides=overrides), session.listener.notice
    plan = make_plan(selection, notice, request.python, collect=session.collect)
    plan = plan.with_each_group(lambda group: with_real_weights(_checked(arrange(group), bounds)))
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


def _checked(group: Group, bounds: Mapping[str, float]) -> Group:
    """Turns on the output check, whatever the manifest says, with the command's bounds."""
    return group.with_each(lambda member: member.with_cell(check=True, **bounds))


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
