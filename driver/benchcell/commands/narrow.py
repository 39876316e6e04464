"""Narrows each cell that torch.compile makes slower, wrong or broken, and saves what it found."""

from __future__ import annotations

import contextlib
import functools
import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from benchcell_child.contract.catalogue import uses_torch_compile
from benchcell_child.contract.outcomes import Status
from benchcell_child.contract.subgraphs import SCRIPT, TENSORS, DescribeMachine, MachineDescribed
from benchcell_child.contract.workload import Fuser, Workload

from ..cells import Cell, Group, Member, Side, cell_ids
from ..errors import InputError, Interrupted
from ..execute.session import Session
from ..processes.faults import Fault
from ..processes.log import Log
from ..processes.scratch import remove_tree
from ..reports import narrow as narrow_report
from ..requests.commands import NarrowRequest
from ..results.folder import BISECT, NARROW, RESULTS, Folder, files_of
from ..results.narrowed import Narrowed, read_narrowed
from ..results.records import Record
from ..search.bisecting.history import Mixes
from ..search.bisecting.journal import Journal, Task
from ..search.subgraphs.search import CellSearch
from ..search.subgraphs.stages import finding_of, may_lose
from ..search.subgraphs.steps import EAGER, Steps, briefly
from .planning import Plan, make_plan
from .run import RunSweep

_REPORT, _UNFINISHED = "report.md", "its search has not finished"


@dataclass(frozen=True)
class NarrowResult:
    """What was found for each cell that has a fault. The folder has every cell's record."""

    folder: Path
    found: list[Narrowed]


def narrow(
    request: NarrowRequest,
    session: Session,
    on_early_stop: Callable[[NarrowResult], None] = lambda partial: None,
) -> NarrowResult:
    """Measures the cells, and narrows those with a fault. An early stop calls `on_early_stop`."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(session.open(request.launch, request.work_dir))
        deadline, plan = session.host.now() + request.limit_s, _plan(request, session)
        caches = str(session.host.new_folder())
        kept = None if request.cluster else caches
        brief = plan.with_each_group(
            lambda x: replace(x, stopping=briefly(x.stopping), kept_caches=kept)
        )
        with session.executor(request, brief.groups) as executor:
            folder = stack.enter_context(Folder(request.out, RESULTS if request.resume else None))
            sweep = RunSweep(request, session, folder, brief)
            narrower = _Narrower(session, folder, caches)
            stack.enter_context(sweep.stopping_early(lambda: on_early_stop(narrower.result())))
            sweep.measure(executor, brief.groups, cell_ids(plan.unfiltered), None)
        waiting = [
            (member, group)
            for group in map(session.installed, plan.groups)
            for member in group.members
            if _may_have_fault(
                member, sweep.lines[member.cell.id], sweep.lines[cell_ids([group])[0]]
            )
        ]
        narrower.keep_only(
            [sweep.lines[member.cell.id] for member, _ in waiting], list(sweep.lines), plan
        )
        session.listener.start(len(waiting))
        for done, (member, group) in enumerate(waiting):
            share_s = (deadline - session.now()) / (len(waiting) - done)
            narrower.narrow(member, group, sweep.lines[member.cell.id], session.now() + share_s)
            session.listener.advance(1)
        return narrower.result()


def _plan(request: NarrowRequest, session: Session) -> Plan:
    """Plans the cells under torch.compile, each with its baseline."""
    if not request.targets:
        raise InputError("name a TARGET: a model, a manifest, or a shipped manifest's name")
    plan = make_plan(request, session.listener.notice, request.python, collect=session.collect)
    groups = []
    for group in plan.groups:
        compiled = [one for one in group.members if uses_torch_compile(one.cell.fuser.use)]
        members = (one for one in group.members if one is group.members[0] or one in compiled)
        groups += [replace(group, members=tuple(members))] * bool(compiled)
    if not groups:
        raise InputError("no selected cell uses torch.compile; add --fusers eager,inductor")
    return replace(plan, groups=groups, selected=groups)


def _may_have_fault(member: Member, record: Record, baseline: Record) -> bool:
    is_the_models_own = baseline.status.failed and baseline.fuser == EAGER
    if is_the_models_own or not uses_torch_compile(member.cell.fuser.use):
        return False
    if record.status is Status.OK:  # one without a speed-up has yet to be compared with eager
        return record.speedup is None or may_lose(record.speedup_interval)
    return finding_of(record.status, None, None) is not None


class _Narrower:
    """Narrows cells one by one, and keeps narrow.json up to date."""

    def __init__(self, session: Session, folder: Folder, caches: str) -> None:
        self._session, self._folder, self._caches = session, folder, caches
        self._found = {x.id: x for x in read_narrowed(folder.path, session.listener.notice) or ()}
        self._versions = functools.cache(self._describe)
        self._save()

    def result(self) -> NarrowResult:
        return NarrowResult(self._folder.path, list(self._found.values()))

    def keep_only(self, waiting: list[Record], recorded: list[str], plan: Plan) -> None:
        """Drops the earlier findings that are out of date. One that a filter leaves out stays."""
        left_out = {*recorded} - {*cell_ids(plan.groups)}
        earlier = self._found
        self._found = {cell_id: one for cell_id, one in earlier.items() if cell_id in left_out}
        for record in waiting:
            known = earlier.get(record.id)
            if known and known.report == str(self._place(record) / _REPORT):
                self._found[record.id] = known
            elif finding := finding_of(record.status, record.speedup, record.speedup_interval):
                self._found[record.id] = Narrowed(
                    id=record.id, finding=finding, speedup=record.speedup, doubt=_UNFINISHED
                )
        self._save()

    def narrow(self, member: Member, group: Group, record: Record, deadline: float) -> None:
        place, notice = self._place(record), self._session.listener.notice
        earlier = self._found.get(record.id)
        names = [earlier.report, earlier.reproducer] if earlier and earlier.finished else []
        is_done = names and all((self._folder.path / name).exists() for name in names if name)
        task = Task(
            good=EAGER,
            bad=record.id,
            regression="slower",
            manifest_digests=[],
            model_digests=[],
            shapes=[],
            options={},
        )
        with Folder(self._folder.path / place, BISECT) as own:
            journal = Journal(own, task, Mixes([task.good, task.bad]), notice)
            if is_done and journal.record.steps:  # it drops them if a file has changed
                return
            steps = Steps(self._session, journal, group.stopping, deadline)
            search = CellSearch(steps, member, record, self._caches)
            try:
                found = search.run()
            except Interrupted:
                if search.found.stage:
                    self._found[record.id] = replace(search.found, doubt=_UNFINISHED)
                    self._save()
                raise
            if found:
                self._found[record.id] = self._with_files(found, search, own, member, record)
            else:
                self._found.pop(record.id, None)
        self._save()

    def _place(self, record: Record) -> Path:
        """Returns a cell's folder. Its name changes with anything that the findings depend on."""
        path = files_of(Path(), "narrow", record)
        digest = hashlib.sha256(f"{record.fingerprint} {record.status}".encode()).hexdigest()
        return path.with_name(f"{path.name.rpartition('-')[0]}-{digest[:8]}")

    def _with_files(
        self, found: Narrowed, search: CellSearch, own: Folder, member: Member, record: Record
    ) -> Narrowed:
        """Saves the reproducer and the report."""
        place, script = self._place(record), ""
        found = replace(found, report=str(place / _REPORT))
        if found.subgraph:
            script = (search.folder / SCRIPT).read_text(encoding="utf-8")
            own.copy_binary(search.folder / TENSORS)
            own.replace(SCRIPT, [script])
            found = replace(found, reproducer=str(place / SCRIPT))
        log, versions = search.log.text(), self._versions(replace(member.side, suite=None))
        if not log and record.log:
            log = (self._folder.path / record.log).read_text(encoding="utf-8", errors="replace")
        own.replace(_REPORT, [narrow_report.for_pytorch(found, member.cell, script, log, versions)])
        remove_tree(search.folder)
        return found

    def _describe(self, side: Side) -> str:
        member = Member(Cell("", "", "", Workload("pointwise"), Fuser(EAGER, EAGER)), side)
        try:
            return self._session.host.run_job(
                member, Log(), DescribeMachine(), MachineDescribed
            ).text
        except Fault as fault:
            return fault.reason

    def _save(self) -> None:
        self._folder.write_json(NARROW, list(self._found.values()))
