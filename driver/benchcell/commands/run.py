"""Measures a plan's groups, and saves each group's records as soon as it has finished."""

from __future__ import annotations

import contextlib
import dataclasses
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from .. import signals, units
from ..cells import CODE, PROFILE
from ..errors import InputError, Interrupted, MachineError
from ..results.file_versions import current_digests, only_code
from ..results.folder import RESULTS, Folder
from ..results.records import Measured, Record, to_line
from ..results.run_info import RunInfo, read_info
from .planning import Plan, make_plan
from .requests import Jobs, MeasureRequest, flag_words, jobs_words, switch_words
from .resuming import resume_folder
from .saving import describe_start, save_files
from .session import Session


@dataclass(frozen=True, kw_only=True)
class RunRequest(MeasureRequest):
    """What `benchcell run` is asked to do. Each field is the option of that name."""

    quick: bool = False
    resume: bool = False
    profile: bool = False
    dump_code: bool = False
    shard: str | None = None  # as in "1/4"
    cluster: str | None = None
    jobs: Jobs = 1
    work_dir: Path | None = None  # where variants' requirements are kept
    strict: bool = False  # it changes only the exit code
    typed_command: tuple[str, ...] = ()  # the user's own words, if it came from the command line

    @property
    def extra_passes(self) -> tuple[str, ...]:
        passes = {CODE: self.dump_code, PROFILE: self.profile}
        return tuple(kind for kind, is_wanted in passes.items() if is_wanted)

    def rerun_words(self) -> list[str]:
        """Returns the arguments that run one cell again, once `--cell ID` is added to them."""
        quick = switch_words([("--quick", self.quick)])
        work_dir = flag_words("--work-dir", self.work_dir)
        return ["run", *self.selection.target_words(), *self.shared_flags(), *work_dir, *quick]

    def command_words(self) -> list[str]:
        """Returns the arguments that make this whole request on the command line."""
        if self.typed_command:
            return list(self.typed_command)
        switches = [
            ("--resume", self.resume),
            ("--profile", self.profile),
            ("--dump-code", self.dump_code),
            ("--strict", self.strict),
        ]
        return [
            *self.rerun_words(),
            *self.selection.pattern_flags(),
            *flag_words("--cell", *self.selection.cells),
            *flag_words("--out", self.out),
            *flag_words("--shard", self.shard),
            *flag_words("--cluster", self.cluster),
            *jobs_words(self.jobs),
            *switch_words(switches),
        ]


@dataclass(frozen=True)
class RunResult:
    """The records of a run. The complete ones, with their samples, are in the folder."""

    folder: Path
    plan: Plan
    records: list[Record]  # in the plan's order

    @property
    def missing(self) -> int:
        """How many planned cells have no record, because the run stopped early."""
        return len(self.plan.members) - len(self.records)


def run(
    request: RunRequest,
    session: Session,
    on_early_stop: Callable[[RunResult], None] = lambda partial: None,
) -> RunResult:
    """Plans and measures the request's cells.

    If the run stops in a way that can be resumed, `on_early_stop` gets the records so far before
    the exception is raised again.
    """
    if request.cluster is not None and request.jobs != 1:
        raise InputError(
            "--jobs cannot be used with --cluster, where each worker measures one group at a time; "
            "start more workers instead"
        )
    plan = make_plan(
        request.selection,
        session.listener.notice,
        python=request.python,
        shard=request.shard,
        quick=request.quick,
    )
    if request.cluster is None:
        place = session.on_this_machine(request.launch, request.work_dir)
    else:
        place = session.on_cluster(request.cluster, request.launch, plan.groups)
    with place, contextlib.ExitStack() as stack:
        # The folder is made last, so that a cluster that cannot be used, or a requirement that
        # cannot be installed, leaves no folder behind.
        session.with_overlays(plan.groups)
        folder = stack.enter_context(Folder(request.out, RESULTS if request.resume else None))
        sweep = _Sweep(request, plan, session, folder)
        try:
            sweep.measure()
        except (Interrupted, MachineError):
            on_early_stop(sweep.result())
            raise
        except InputError:
            # This can come in the middle of a run, when an unsuitable worker joins the cluster.
            if sweep.result().records:
                on_early_stop(sweep.result())
            raise
        return sweep.result()


class _Sweep:
    """A run in progress."""

    def __init__(self, request: RunRequest, plan: Plan, session: Session, folder: Folder) -> None:
        self._request, self._plan, self._session, self._folder = request, plan, session, folder
        self._saved: dict[str, Record] = {}  # by id, in the order of the lines of results.jsonl
        self._sources: dict[str, str] = {}  # a digest of each of the user's files that was imported

    def result(self) -> RunResult:
        planned_ids = (member.cell.id for member in self._plan.members)
        records = [self._saved[cell_id] for cell_id in planned_ids if cell_id in self._saved]
        return RunResult(self._folder.path, self._plan, records)

    def measure(self) -> None:
        request, folder, groups = self._request, self._folder, self._plan.groups
        earlier_jobs = 1  # of the run whose records are kept
        wanted = {member.cell.id for group in self._plan.selected for member in group.members}
        if request.resume and (folder.path / RESULTS).exists():
            resumption = resume_folder(folder, self._plan, request.extra_passes, self._session)
            self._saved = {record.id: record for record in resumption.kept}
            for record in resumption.kept:
                self._sources.update(only_code(current_digests(record)))
            groups = resumption.to_run
            earlier = read_info(folder.path)
            if resumption.kept:
                earlier_jobs = earlier.jobs or 1
            # Resuming with a filter does not make the cells that it leaves out complete.
            wanted.update(self._saved, earlier.planned or ())
            wanted.update(member.cell.id for group in groups for member in group.members)
        groups = [dataclasses.replace(group, extra_passes=request.extra_passes) for group in groups]

        jobs = self._session.count_jobs(request.jobs, groups)
        info = self._with_latest_facts(self._initial_info(max(jobs, earlier_jobs), wanted))
        folder.write_info(info)
        folder.append(RESULTS, [])  # so that the file exists even if no cell is measured
        self._session.listener.start(sum(len(group.members) for group in groups))
        for results in self._session.measure(groups, jobs):
            for result in results:
                self._sources.update(only_code(result.sources))
            latest_info = self._with_latest_facts(info)
            if latest_info != info:
                info = latest_info
                folder.write_info(info)
            self._save(results)
        self._sort_saved_lines()

    def _initial_info(self, jobs: int, wanted: set[str]) -> RunInfo:
        all_ids = (member.cell.id for member in self._plan.unfiltered_members)
        return dataclasses.replace(
            describe_start(self._request.command_words(), self._plan.benchmarks),
            rerun=("benchcell", *self._request.rerun_words()),
            planned=tuple(cell_id for cell_id in all_ids if cell_id in wanted),
            shard=self._plan.shard,
            jobs=jobs,
        )

    def _with_latest_facts(self, info: RunInfo) -> RunInfo:
        """Adds what is learnt only while measuring: the workers, and the imported files."""
        sources = None
        if self._plan.shard:
            # `merge` compares these. Each shard's checkout may be in another place.
            sources = {os.path.relpath(path): digest for path, digest in self._sources.items()}
        return dataclasses.replace(info, workers=self._session.workers or None, sources=sources)

    def _save(self, results: Sequence[Measured]) -> None:
        with signals.deferred():  # a group is saved completely or not at all
            records = [save_files(self._folder, result.record.id, result) for result in results]
            self._folder.append(RESULTS, map(to_line, records))
            for record in records:  # a large run's samples would take a lot of memory
                self._saved[record.id] = dataclasses.replace(record, processes=())
        self._session.listener.finished([(record.id, _outcome_text(record)) for record in records])

    def _sort_saved_lines(self) -> None:
        """Puts results.jsonl in the plan's order, which jobs or a resume may have changed."""
        self._folder.require_intact()
        planned_ids = (member.cell.id for member in self._plan.unfiltered_members)
        ordered_ids = [cell_id for cell_id in planned_ids if cell_id in self._saved]
        if ordered_ids != list(self._saved):
            lines = (self._folder.path / RESULTS).read_text().splitlines(keepends=True)
            line_of = dict(zip(self._saved, lines))
            self._folder.replace(RESULTS, (line_of[cell_id] for cell_id in ordered_ids))


def _outcome_text(record: Record) -> str:
    return f"{record.status} {units.time_text(record.time_s)}".rstrip()
