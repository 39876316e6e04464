"""What a run's records add up to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from ..ids import written
from ..results.records import Record, Status


def heading(record: Record) -> str:
    """A cell's identity without its fuser."""
    shape = [f"{key}={written(value)}" for key, value in record.shape.items()]
    return " ".join([record.benchmark, *shape, *record.id.split("/")[3:]])


def by_group(records: Iterable[Record]) -> list[list[Record]]:
    groups: dict[tuple[str, ...], list[Record]] = {}
    for record in records:
        parts = record.id.split("/")
        groups.setdefault((*parts[:2], *parts[3:]), []).append(record)
    return list(groups.values())


def winner(group: Sequence[Record]) -> Record | None:
    """The fastest cell, if its interval lies clear above every other one's."""
    sound = [record for record in group if record.status is Status.OK]
    baselines = {record.baseline for record in sound}
    spans = [(1.0, 1.0) if r.id in baselines else r.speedup_interval for r in sound]
    known = sorted(((span, i) for i, span in enumerate(spans) if span), reverse=True)
    if len(sound) < 2 or len(known) < len(sound):
        return None
    (low, _), best = known[0]
    return sound[best] if all(low > high for (_, high), _ in known[1:]) else None


@dataclass(frozen=True)
class Mean:
    fuser: str
    baseline: str
    speedup: float
    cells: int
    planned: int


def means(records: Sequence[Record]) -> list[Mean]:
    fusers = {record.id: record.fuser for record in records}
    planned = Counter(fusers.values())
    speedups: dict[tuple[str, str], list[float]] = {}
    for record in records:
        if record.speedup and record.baseline:
            baseline = fusers.get(record.baseline) or record.baseline.split("/")[2]
            speedups.setdefault((record.fuser, baseline), []).append(record.speedup)
    return [
        Mean(fuser, baseline, geometric_mean(values), len(values), planned[fuser])
        for (fuser, baseline), values in speedups.items()
    ]


def status_counts(records: Sequence[Record]) -> str:
    counts = Counter(record.status for record in records)
    return ", ".join(f"{counts[status]:,} {status}" for status in Status if counts[status])


def kinds_of_machine(records: Iterable[Record]) -> list[str]:
    """The hardware behind the records that have a time. Two hosts alike are one kind."""
    machines = [record.machine for record in records if record.machine and record.time_s]
    kinds = {f"{one.get('cpu')}, {one.get('cpus')} CPUs": None for one in machines}
    accelerators = {str(one["accelerator"]): None for one in machines if one.get("accelerator")}
    return [*kinds, *(accelerators if len(accelerators) > 1 else ())]
