"""Works out which cells a folder should hold, so that no report can hide the missing ones."""

from __future__ import annotations

from collections.abc import Collection

from .run_info import RunInfo


def planned_ids(info: RunInfo) -> Collection[str]:
    """Returns the ids of the planned cells. It is empty if run.json does not show them."""
    if info.planned_cases is not None:  # `fastest` leaves out the ways that cannot win
        return ()
    if info.shard:
        return info.shard.cells
    return info.planned or info.thresholds or ()


def absent_shards(info: RunInfo) -> int:
    """Counts the shards that a merged folder lacks."""
    if not info.shards:
        return 0
    count = info.shards[0].shard.partition("/")[2]
    return int(count) - len(info.shards) if count.isdecimal() else 0
