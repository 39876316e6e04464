"""Suggests --jobs when a long sweep measures one group at a time while other cores are idle."""

from __future__ import annotations

from collections.abc import Sequence

from ...cells import Group
from ...processes.machine import cpus
from ...units import count_text
from .resources import find_resources, most_jobs

_SPENT_S = 30.0  # before this, the pace says little
_LEFT_S = 60.0


def is_long(spent_s: float, groups_done: int, groups_left: int) -> bool:
    """Whether a sweep has run for a while, and has enough left for --jobs to be worth a restart."""
    return spent_s >= _SPENT_S and spent_s / groups_done * groups_left >= _LEFT_S


def idle_cores_hint(groups: Sequence[Group]) -> str | None:
    """Returns the hint if several of these groups could run at once on cores that are idle now."""
    jobs, _ = most_jobs(groups, find_resources(groups))
    if jobs < 2 or (idle := cpus.idle_core_count()) < 2:
        return None
    return (
        f"this sweep measures one group at a time, and {count_text(idle, 'core')} are free; "
        f"--jobs {min(jobs, idle)} would finish sooner, but can change absolute times"
    )
