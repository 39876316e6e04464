"""Sums up a run's records: groups, winners, mean speed-ups and machines."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from ..ids import AXIS_DEFAULTS, written
from ..results.records import Record, Status
from ..results.warning_codes import WarningCode
from ..search.ways.choices import may_win


def axis_labels(record: Record) -> list[str]:
    """Names the axes that are not at their default, as in `["mode=train", "threads=all"]`."""
    return [f"{axis}={value}" for axis, value in record.axes.items()]


def own_settings(record: Record) -> list[str]:
    """Names what a variant ran with in place of its group's axes, as in `["dtype=bfloat16"]`."""
    ran = {"dtype": record.dtype, "threads": str(record.threads)}
    of_group = {axis: record.axes.get(axis, str(AXIS_DEFAULTS[axis])) for axis in ran}
    return [f"{axis}={ran[axis]}" for axis in ran if of_group[axis] not in (ran[axis], "all")]


def heading(record: Record) -> str:
    """Returns the title of a record's group, as in `mlp batch=8 mode=train`."""
    shape = [f"{key}={written(value)}" for key, value in record.shape.items()]
    optimizer = [f"optimizer={record.optimizer}"] if record.optimizer != Record.optimizer else []
    return " ".join([record.benchmark, *shape, *axis_labels(record), *optimizer])


def by_group(records: Iterable[Record]) -> list[list[Record]]:
    """Collects the records that differ only in fuser, in order of first appearance."""
    groups: dict[str, list[Record]] = {}
    for record in records:
        groups.setdefault(record.group, []).append(record)
    return list(groups.values())


def is_unchecked(record: Record) -> bool:
    return any(warning.code == WarningCode.UNCHECKED for warning in record.warnings)


def winner(group: Sequence[Record]) -> Record | None:
    """Returns the fastest cell, if its speed-up's interval is above that of every other cell.

    There is none if a cell is unchecked, because nothing shows whether that cell's time counts.
    A fragile cell is left out, and so is one that reduces the precision of random weights.
    """
    ok = [record for record in group if record.status is Status.OK]
    if any(map(is_unchecked, ok)):
        return None
    baseline_ids = {record.baseline for record in ok}
    ranked = []
    for record in filter(may_win, ok):
        interval = (1.0, 1.0) if record.id in baseline_ids else record.speedup_interval
        if interval is None:
            return None
        ranked.append((interval, record))
    if len(ranked) < 2:
        return None
    ranked.sort(key=lambda entry: entry[0], reverse=True)
    (best_low, _), best = ranked[0]
    highest_of_others = max(high for (_, high), _ in ranked[1:])
    return best if best_low > highest_of_others else None


@dataclass(frozen=True)
class Mean:
    """The geometric mean of one fuser's speed-ups over one kind of baseline."""

    fuser: str
    baseline: str  # its fuser, and the axes that are not at their default
    speedup: float
    cells: int  # that have a speed-up
    planned: int  # all of the fuser's cells on those axes, whatever their status


def means(records: Sequence[Record]) -> list[Mean]:
    """Returns a mean, over benchmarks and shapes, for each fuser and kind of baseline.

    Baselines with another fuser, mode, dtype or other axis are different yardsticks, so speed-ups
    over them are never averaged together.
    """
    by_id = {record.id: record for record in records}
    planned = Counter((record.fuser, *axis_labels(record)) for record in by_id.values())
    planned_for: dict[tuple[str, str], int] = {}
    speedups: dict[tuple[str, str], list[float]] = {}
    for record in records:
        if record.speedup and record.baseline:
            key = record.fuser, baseline_label(record, by_id.get(record.baseline))
            speedups.setdefault(key, []).append(record.speedup)
            planned_for[key] = planned[(record.fuser, *axis_labels(record))]
    return [
        Mean(fuser, baseline, geometric_mean(values), len(values), planned_for[fuser, baseline])
        for (fuser, baseline), values in speedups.items()
    ]


def baseline_label(record: Record, baseline: Record | None) -> str:
    """Names a record's kind of baseline, as in `eager dtype=bfloat16`."""
    fuser = record.baseline_fuser or (baseline.fuser if baseline else record.baseline)
    own = own_settings(baseline) if baseline else []
    return " ".join([str(fuser), *axis_labels(record), *([f"({', '.join(own)})"] if own else [])])


def status_counts(records: Sequence[Record]) -> str:
    """Counts the records by status, as in `6 ok, 1 skipped`."""
    counts = Counter(record.status for record in records)
    return ", ".join(f"{counts[status]:,} {status}" for status in Status if counts[status])


def distinct(values: Iterable[object]) -> list[str]:
    """Returns each value once, as text, in order of first appearance. Empty ones are left out."""
    return list(dict.fromkeys(str(value) for value in values if value))


def kinds_of_machine(records: Iterable[Record]) -> list[str]:
    """Lists the hardware that timed the records. More than one entry means that it differs.

    Two hosts with the same CPU are one kind. Accelerators are listed only if there are several.
    """
    machines = [record.machine for record in records if record.machine and record.time_s]
    cpus = distinct(f"{machine.get('cpu')}, {machine.get('cpus')} CPUs" for machine in machines)
    accelerators = distinct(machine.get("accelerator") for machine in machines)
    return cpus + accelerators if len(accelerators) > 1 else cpus
