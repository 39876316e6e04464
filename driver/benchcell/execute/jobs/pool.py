"""Runs a schedule's groups in jobs, and collects their results and their progress."""

from __future__ import annotations

import dataclasses
import select
from collections.abc import Iterator, Sequence
from typing import cast

from benchcell_child.contract.outcomes import ReasonCode, SkippedBy

from ... import signals
from ...cells import Group
from ...processes.machine import description, memory
from ...requests.commands import Jobs
from ...results.records import Machine, Measured, Record, WarningCode
from ...timesheet import Activity, Stage
from ..executor import GroupDone, Local, MethodNow, always_whole
from ..session import Session
from .job import Job
from .resources import find_resources, most_jobs
from .schedule import Placement, Schedule

_WARNINGS = (WarningCode.NOT_INTERLEAVED, WarningCode.UNCHECKED)


@dataclasses.dataclass
class _Work:
    """What a busy job is doing."""

    placement: Placement
    activity: Activity
    oom_kills_before: int


class Pool(Local):
    """The executor for --jobs. Jobs start when they are needed, and `close` ends them all."""

    def __init__(self, session: Session, wanted: Jobs) -> None:
        super().__init__(session)
        self._wanted = wanted
        self._notice, self._show = session.notice_once, session.show_work_of_others
        self._busy: dict[Job, _Work] = {}
        self._idle: list[Job] = []  # the one that finished last is last

    def submit(
        self, groups: Sequence[Group], method_now: MethodNow = always_whole
    ) -> Iterator[GroupDone]:
        groups = list(map(self._session.installed, groups))
        resources = find_resources(groups)
        self.at_once, reason = most_jobs(groups, resources)
        if self._wanted != "auto" and self._wanted <= self.at_once:
            self.at_once = self._wanted
        elif reason:
            change = "is" if self._wanted == "auto" else "is lowered to"
            self._notice(f"--jobs {self._wanted} {change} {self.at_once}, because {reason}")
        if self.at_once == 1:
            return super().submit(groups, method_now)
        self._schedule, self._method_now = Schedule(groups, self.at_once, resources), method_now
        return self._in_jobs_and_then_alone()

    def _in_jobs_and_then_alone(self) -> Iterator[GroupDone]:
        yield from self._session.wait_for(self._in_jobs())
        self.close()
        self.at_once = 1
        yield from super().submit(self._schedule.alone, self._method_now)

    def _in_jobs(self) -> Iterator[GroupDone]:
        """Yields each group as it finishes. One that is set aside comes without its results."""
        self._start_what_fits()
        while self._busy:
            finished = [done for job in self._with_news() if (done := self._handle_news(job))]
            self._start_what_fits()
            yield from finished
            self._show([work.activity for work in self._busy.values()])

    def close(self) -> None:
        """Ends every job, and waits until their processes and temp folders have gone."""
        with signals.deferred():
            jobs, self._busy, self._idle = [*self._busy, *self._idle], {}, []
            for job in jobs:
                job.hang_up()
            for job in jobs:
                job.close()

    def _start_what_fits(self) -> None:
        while placement := self._schedule.start_next():
            activity = Activity(placement.group.members[0].cell.id, Stage.STARTING)
            with signals.deferred():  # so that `close` knows of every job
                job = self._job_for(placement)
                self._busy[job] = _Work(placement, activity, memory.kernel_oom_kills())
            job.measure(placement, self._method_now(placement.group))
            self._show([work.activity for work in self._busy.values()])

    def _job_for(self, placement: Placement) -> Job:
        """Takes an idle job that suits the group, or else replaces one that does not."""
        for job in reversed(self._idle):
            if job.can_take(placement):
                self._idle.remove(job)
                return job
        if self._idle:
            unsuitable = self._idle.pop(0)
            unsuitable.move_to(placement)  # another job may be timing on its former cores
            unsuitable.close()
        return Job(self._session.launch, placement, self._schedule.memory_share)

    def _with_news(self) -> list[Job]:
        poll = select.poll()
        for job in self._busy:
            poll.register(job, select.POLLIN)
        ready = dict(poll.poll())
        return [job for job in self._busy if job.fileno() in ready]

    def _handle_news(self, job: Job) -> GroupDone | None:
        match event := job.receive():
            case str():
                self._notice(event)
            case Activity():
                self._busy[job].activity = event
            case GroupDone(is_partial=True):
                is_sound = not _possible_disturbance(event.results, distrust_skips=False)
                return _with_whole_machine(event) if is_sound else None
            case GroupDone():
                return self._finish(job, event)
            case None:
                job.close()
                work = self._busy.pop(job)
                self._set_aside(work, f"the job that measured {work.activity.subject} has ended")
        return None

    def _finish(self, job: Job, done: GroupDone) -> GroupDone:
        work = self._busy[job]
        placement = work.placement
        # A compiler that was killed looks like one that cannot work here, and a job remembers that.
        ran_out = memory.kernel_oom_kills() > work.oom_kills_before
        if ran_out:
            job.close()
        else:
            self._idle.append(job)
        del self._busy[job]
        distrust_skips = ran_out or placement.visible_gpu is not None
        if outcome := _possible_disturbance(done.results, distrust_skips):
            self._set_aside(work, f"{outcome} beside other jobs")
            return GroupDone([], done.seconds)
        self._schedule.finish(placement)
        return _with_whole_machine(done)

    def _set_aside(self, work: _Work, reason: str) -> None:
        self._schedule.set_aside(work.placement)
        self._notice(f"{reason}; its group will be measured again alone, after the others")


def _with_whole_machine(done: GroupDone) -> GroupDone:
    """Describes the machine as the driver sees it. A job sees only its own CPUs."""
    results = []
    for result in done.results:
        machine = cast(Machine, {**(result.record.machine or {}), **description.hardware()})
        record = dataclasses.replace(result.record, machine=machine)
        results.append(dataclasses.replace(result, record=record))
    return dataclasses.replace(done, results=results)


def _possible_disturbance(results: Sequence[Measured], distrust_skips: bool) -> str | None:
    """Names an outcome that might be different if the group ran alone, or returns None.

    A neighbour can take the memory, a port or a lock that a model needs, or overwrite its files.
    That can end in any kind of failure, so every failure counts, apart from a missing model. With
    `distrust_skips`, a cell that the machine could not run counts too.
    """
    for result in results:
        if outcome := _doubtful_outcome(result.record, distrust_skips):
            return f"{result.record.id} was `{outcome}`"
    return None


def _doubtful_outcome(record: Record, distrust_skips: bool) -> str | None:
    if record.status.failed and record.reason_code != ReasonCode.NOT_FOUND:
        return record.status
    if distrust_skips and record.skipped_by == SkippedBy.MACHINE:
        return record.status
    return next((warning.code for warning in record.warnings if warning.code in _WARNINGS), None)
