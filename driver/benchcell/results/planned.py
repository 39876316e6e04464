"""Works out which cells a folder should hold, so that no report can hide the missing ones."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ..ids import AXIS_DEFAULTS, GroupIds
from .run_info import RunInfo

_FILTERS = ("-k", "-x", "--cell")
_AXIS_KEYS = ("modes", "dtypes", "devices", "threads", "dynamic")  # in the order of AXIS_DEFAULTS


def planned_ids(info: RunInfo, finished: Collection[str]) -> Collection[str]:
    """Returns the ids of the planned cells. It is empty if run.json does not show them."""
    if info.shard:
        return info.shard.cells
    if info.planned is not None:
        return info.planned
    if info.thresholds is not None:
        return info.thresholds
    return _planned_by_first_release(info, finished)


def absent_shards(info: RunInfo) -> int:
    """Counts the shards that a merged folder lacks."""
    if not info.shards:
        return 0
    count = info.shards[0].shard.partition("/")[2]
    return int(count) - len(info.shards) if count.isdecimal() else 0


def _planned_by_first_release(info: RunInfo, finished: Collection[str]) -> list[str]:
    """Expands the saved manifest, since benchcell 0.1.0 did not list a run's cells."""
    words = info.command or ()
    if words[:1] != ("run",) or any(word.startswith(_FILTERS) for word in words):
        return []
    try:
        ids = [cell_id for benchmark in info.benchmarks or () for cell_id in _ids_of(benchmark)]
    except (LookupError, TypeError):
        return []
    return ids if set(ids).issuperset(finished) else []


def _ids_of(benchmark: Mapping[str, Any]) -> Iterator[str]:
    axes = [benchmark[key] for key in _AXIS_KEYS]
    for shape, *values in itertools.product(benchmark["shapes"], *axes):
        ids = GroupIds(benchmark["name"], shape, dict(zip(AXIS_DEFAULTS, values)))
        yield from (ids.cell(variant["fuser"]["name"]) for variant in benchmark["variants"])
