"""The interface to the place where groups are measured, and the executor for this process."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Protocol

from benchcell_child.contract.messages import Build
from benchcell_child.contract.outcomes import Phase

from ..cells import Group, Member
from ..measure.group import measure_group
from ..measure.head_starts import HeadStarts
from ..measure.member_state import MemberState
from ..measure.runner import Host, Progress
from ..measure.sampler import Sampler
from ..results.fastest import Fastest
from ..results.records import Measured
from ..results.run_info import WorkerFacts
from ..timesheet import Activity, Stage, Timesheet
from .jobs.resources import idle_cores_hint, is_long

if TYPE_CHECKING:
    from .session import Session


@dataclass(frozen=True)
class GroupDone:
    """What the driver gets back for a group."""

    results: list[Measured]
    seconds: Mapping[Stage, float] = field(default_factory=dict)  # if another process spent them
    answer: Fastest | None = None  # if the group was searched
    is_partial: bool = False  # it is worth saving, but more will follow and replace it


# Does a group's work. It is sent to the process that has the host, so it must be picklable.
Method = Callable[[Group, Host, Progress], Iterator[GroupDone]]
# Returns the method for a group that starts now.
MethodNow = Callable[[Group], Method]


def measure_whole(
    group: Group, host: Host, progress: Progress, begun: list[MemberState] | None = None
) -> Iterator[GroupDone]:
    """The usual method: all the members take turns."""
    yield GroupDone(measure_group(group, host, progress, begun))


def always_whole(group: Group) -> Method:
    return measure_whole


def work_for_driver(
    method: Method, group: Group, host: Host, report: Callable[[Activity], None]
) -> Iterator[GroupDone]:
    """Does a group's work in a job or a worker, and reports each change of cell or phase."""
    timesheet = Timesheet(host.now)

    def progress(cell_id: str, phase: Phase) -> None:
        activity = Activity.of(cell_id, phase)
        timesheet.enter(activity.stage)
        report(activity)

    for done in method(group, host, progress):
        yield done if done.is_partial else replace(done, seconds=timesheet.seconds())


class Executor(Protocol):
    """Measures groups. `Local`, `Pool` and `Dask` implement it; `Session.executor` picks one."""

    @property
    def at_once(self) -> int:
        """How many of the submitted groups can be measured at the same time."""

    @property
    def workers(self) -> dict[str, WorkerFacts]:
        """Every worker of a cluster that has been seen so far, by its address."""

    def submit(
        self, groups: Sequence[Group], method_now: MethodNow = always_whole
    ) -> Iterator[GroupDone]:
        """Yields each group's results as they come, which need not be in order."""

    def build_of(self, member: Member) -> Build | None:
        """Returns the versions of Python and torch that a member would be measured with."""


class Local:
    """Measures groups one after another, in this process."""

    def __init__(self, session: Session, may_suggest_jobs: bool = False) -> None:
        self._session, self._may_suggest_jobs = session, may_suggest_jobs
        self.at_once = 1
        self.workers: dict[str, WorkerFacts] = {}

    def build_of(self, member: Member) -> Build | None:
        self._session.progress(member.cell.id, Phase.START)
        return self._session.host.find_build(self._session.installed(Group((member,))).members[0])

    def submit(
        self, groups: Sequence[Group], method_now: MethodNow = always_whole
    ) -> Iterator[GroupDone]:
        session, host = self._session, self._session.host
        started_at = host.now()
        head_starts = HeadStarts(groups, session.installed, Sampler(host, session.progress))
        for finished, group in enumerate(groups, 1):
            session.most_at_once = max(session.most_at_once, 1)
            if (method := method_now(group)) is measure_whole:
                method = functools.partial(measure_whole, begun=head_starts.take(finished - 1))
            for done in method(session.installed(group), host, session.progress):
                session.timesheet.enter(Stage.STARTING)
                yield done
            spent_s = host.now() - started_at
            if self._may_suggest_jobs and is_long(spent_s, finished, len(groups) - finished):
                self._may_suggest_jobs = False
                if hint := idle_cores_hint(groups[finished:]):
                    session.listener.notice(hint)
