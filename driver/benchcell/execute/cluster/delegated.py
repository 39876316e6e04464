"""Measures a group on behalf of a driver in another process. Workers and `--jobs` both use it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from benchcell_child.contract.outcomes import Phase

from ...cells import Group
from ...measure.group import measure_group
from ...measure.runner import Host
from ...results.records import Measured
from ...timesheet import Activity, Stage, Timesheet

ShowWork = Callable[[Sequence[Activity]], None]  # takes what each busy process is doing


@dataclass(frozen=True)
class GroupDone:
    """What the driver gets back for a group: its results, and how the time was spent."""

    results: list[Measured]
    seconds: Mapping[Stage, float] = field(default_factory=dict)


def measure_for_driver(group: Group, host: Host, report: Callable[[Activity], None]) -> GroupDone:
    """Measures the group, and passes each change of cell or phase to `report`."""
    timesheet = Timesheet(host.now)

    def progress(cell_id: str, phase: Phase) -> None:
        activity = Activity.of(cell_id, phase)
        timesheet.enter(activity.stage)
        report(activity)

    results = measure_group(group, host, progress)
    return GroupDone(results, timesheet.seconds())
