"""Measures a plan's groups, and saves each group's records as soon as it has finished."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .. import units
from ..cells import CODE, PROFILE, Group, cell_ids
from ..execute.executor import Executor, GroupDone
from ..execute.session import Session
from ..requests.commands import LongRequest, RunRequest
from ..results.file_versions import current_digests, only_code
from ..results.fingerprint import with_fingerprints
from ..results.folder import RESULTS, Folder, files_of
from ..results.reading import read_records
from ..results.records import Measured, Record
from ..results.resume import Resumption, resume
from ..results.run_info import RunInfo
from .planning import Plan, make_plan
from .saving import describe_start, save_files
from .sweep import Sweep


@dataclass(frozen=True)
class RunResult:
    """The records of a run. The complete ones, with their samples, are in the folder."""

    folder: Path
    plan: Plan
    records: list[Record]  # in the plan's order


def run(
    request: RunRequest,
    session: Session,
    on_early_stop: Callable[[RunResult], None] = lambda partial: None,
) -> RunResult:
    """Plans and measures the request's cells.

    If the run stops in a way that can be resumed, `on_early_stop` gets the records so far before
    the exception is raised again.
    """
    # The folder is made last, so that a cluster that cannot be used, or a requirement that cannot
    # be installed, leaves no folder behind.
    with (
        session.open(request.launch, request.work_dir),
        session.executor(request, (plan := _plan(request, session)).groups) as executor,
        Folder(request.out, RESULTS if request.resume else None) as folder,
    ):
        sweep = RunSweep(request, session, folder, plan)
        with sweep.stopping_early(lambda: on_early_stop(sweep.result())):
            sweep.measure(executor, plan.groups, cell_ids(plan.unfiltered), plan.shard)
        return sweep.result()


def _plan(request: RunRequest, session: Session) -> Plan:
    notice = session.listener.notice
    plan = make_plan(request, notice, request.python, request.quick, session.collect)
    passes = {CODE: request.dump_code, PROFILE: request.profile}
    wanted = tuple(kind for kind, is_wanted in passes.items() if is_wanted)
    plan = plan.with_each_group(lambda group: replace(group, extra_passes=wanted))
    return plan.for_shard(request.shard)


class RecordSweep(Sweep[Record]):
    """A sweep whose lines are the records of a plan's cells."""

    file = RESULTS

    def __init__(self, request: LongRequest, session: Session, folder: Folder, plan: Plan) -> None:
        super().__init__(request, session, folder)
        self.plan, self._start = plan, describe_start(request, plan.benchmarks)
        self.group_of = {cell: group for group in plan.unfiltered for cell in cell_ids([group])}

    def read(self) -> list[Record]:
        return read_records(self.folder.path, self.session.listener.notice)

    def start(self) -> None:
        for record in self.lines.values():
            self._note_sources(current_digests(record))

    def put_results(self, results: Sequence[Measured], replaced: Sequence[str] = ()) -> None:
        """Saves the results of one group, with their files."""
        results = with_fingerprints(self.group_of[results[0].record.id], results)
        self.put([save_files(self.folder, one.record.id, one) for one in results], replaced)
        for result in results:
            self._note_sources(result.sources)
            cell_id = result.record.id  # a large run's samples would take a lot of memory
            self.lines[cell_id] = replace(self.lines[cell_id], processes=())

    def _note_sources(self, digests: Mapping[str, str]) -> None:
        for path, digest in only_code(digests).items():
            self.sources[os.path.relpath(path)] = digest


class RunSweep(RecordSweep):
    """A run in progress."""

    def result(self) -> RunResult:
        records = [self.lines[cell] for cell in cell_ids(self.plan.groups) if cell in self.lines]
        return RunResult(self.folder.path, self.plan, records)

    def resume(self, saved: Mapping[str, Record], executor: Executor) -> Resumption[Record]:
        return resume(self.plan.groups, self.plan.unfiltered, saved, executor.build_of)

    def start(self) -> None:
        super().start()
        for kind in self.plan.groups[0].extra_passes if self.plan.groups else ():
            if lacking := sum(self._lacks_files(kind, record) for record in self.lines.values()):
                self.session.listener.notice(
                    f"{lacking:,} of them have nothing under {kind}/; for that, use a new --out"
                )

    def _lacks_files(self, kind: str, record: Record) -> bool:
        """Whether an extra pass would have saved files for this cell, but the folder has none."""
        generates_no_code = kind == CODE and record.compile_s is None
        return bool(record.time_s) and not (
            generates_no_code or files_of(self.folder.path, kind, record).is_dir()
        )

    def describe(self, groups: Sequence[Group]) -> RunInfo:
        # Resuming with a filter does not make the cells that it leaves out complete.
        wanted = {*cell_ids([*self.plan.selected, *groups]), *self.lines}
        wanted.update(self.earlier.planned or ())
        return replace(self._start, planned=tuple(filter(wanted.__contains__, self.group_of)))

    def save(self, done: GroupDone) -> list[tuple[str, str]]:
        self.put_results(done.results)
        records = (result.record for result in done.results)
        return [(one.id, f"{one.status} {units.time_text(one.time_s)}".rstrip()) for one in records]
