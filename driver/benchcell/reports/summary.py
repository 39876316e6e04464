"""Sums up a run's records: groups, winners, mean speed-ups and machines."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TypeVar

from ..ids import AXIS_DEFAULTS, written
from ..results.records import Record, Status, is_unchecked
from ..search.ways.choices import may_win
from .accuracy import with_random_weights
from .document import Mean

_Item = TypeVar("_Item")


def axis_labels(record: Record) -> list[str]:
    """Names the axes that are not at their default, as in `["mode=train", "threads=all"]`."""
    labels = [f"{axis}={value}" for axis, value in record.axes.items()]
    return [one for one in labels if one != "mode=call" or one in record.id]  # a test's default


def own_settings(record: Record) -> list[str]:
    """Names what a variant ran with in place of its group's axes, as in `["dtype=bfloat16"]`."""
    ran = {"dtype": record.dtype, "threads": str(record.threads)}
    of_group = {axis: record.axes.get(axis, str(AXIS_DEFAULTS[axis])) for axis in ran}
    return [f"{axis}={ran[axis]}" for axis in ran if of_group[axis] not in (ran[axis], "all")]


def heading(record: Record, shape_keys: Collection[str] | None = None) -> str:
    """Returns the title of a record's group, as in `mlp batch=8 mode=train`."""
    keys = [key for key in record.shape if shape_keys is None or key in shape_keys]
    shape = [f"{key}={written(record.shape[key])}" for key in keys]
    optimizer = [f"optimizer={record.optimizer}"] if record.optimizer != Record.optimizer else []
    return " ".join([record.benchmark, *shape, *axis_labels(record), *optimizer])


def grouped(items: Iterable[_Item], key: Callable[[_Item], str]) -> dict[str, list[_Item]]:
    """Collects the items that have the same key, in order of first appearance."""
    groups: dict[str, list[_Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def by_group(records: Iterable[Record]) -> list[list[Record]]:
    """Collects the records that differ only in fuser."""
    return list(grouped(records, lambda record: record.group).values())


def _ranked(group: Sequence[Record]) -> list[Record]:
    """Returns the baseline and the cells with a speed-up, the fastest first, if there are several.

    There are none if a cell is unchecked, because nothing shows whether that cell's time counts.
    A fragile cell is left out, and so is one that reduces the precision of random weights.
    """
    ok = [record for record in group if record.status is Status.OK]
    baselines, able = {record.baseline for record in ok}, list(filter(may_win, ok))
    is_comparable = all(record.speedup or record.id in baselines for record in able)
    if any(map(is_unchecked, ok)) or len(able) < 2 or not is_comparable:
        return []
    return sorted(able, key=lambda record: -(record.speedup or 1))


def leader(group: Sequence[Record]) -> Record | None:
    """Returns the cell that was fastest by over 2%, whether or not that is more than chance."""
    ranked = _ranked(group)
    speedups = [record.speedup or 1.0 for record in ranked]
    return ranked[0] if ranked and speedups[0] > 1.02 * max(speedups[1:], default=0.0) else None


def winner(group: Sequence[Record]) -> Record | None:
    """Returns the fastest cell, if its speed-up's interval is above that of every other cell."""
    ranked = _ranked(group)
    intervals = list(filter(None, (r.speedup_interval if r.speedup else (1, 1) for r in ranked)))
    if not ranked or len(intervals) < len(ranked):
        return None
    return ranked[0] if intervals[0][0] > max(high for _, high in intervals[1:]) else None


def means(records: Sequence[Record], winners: Collection[str]) -> list[Mean]:
    """Returns a mean, over benchmarks and shapes, for each fuser and kind of baseline.

    Baselines with another fuser, mode, dtype or other axis are different yardsticks, so speed-ups
    over them are never averaged together.
    """
    by_id, found = {record.id: record for record in records}, []
    for alike in grouped(records, lambda r: " ".join([r.fuser, *axis_labels(r)])).values():
        timed = (record for record in alike if record.speedup and record.baseline)
        kinds = grouped(timed, lambda r: baseline_label(r, by_id.get(r.baseline or "")))
        for over, own in kinds.items():
            speedups = {record.id: record.speedup or 1 for record in own}
            wins = [cell for cell in speedups if cell in winners]
            found.append(Mean(own[0].fuser, over, speedups, wins, cells=[r.id for r in alike]))
    return found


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


def conditions(records: Sequence[Record]) -> str:
    """Says what ran the cells: torch, hardware, threads and allocator. Empty if nothing ran."""
    machines = {r.id: r.machine for r in records if r.machine and r.machine.get("torch")}
    if not (ran := [record for record in records if record.id in machines]):
        return ""

    def listed(values: Iterable[object]) -> str:
        return ", ".join(distinct(values))

    def build_of(record: Record) -> str:
        return f"torch {machines[record.id]['torch']} on Python {machines[record.id].get('python')}"

    builds, hardware = grouped(ran, build_of), []
    for machine in machines.values():
        driver = machine.get("accelerator_driver")
        hardware += [machine.get("cpu"), machine.get("accelerator"), driver and f"driver {driver}"]
    parts = list(builds)
    if len(parts) > 1:
        parts = [f"{build} ({listed(r.fuser for r in own)})" for build, own in builds.items()]
    parts += [listed(hardware), f"threads: {listed(record.threads for record in ran)}"]
    if allocators := listed(record.allocator for record in ran):
        parts.append(f"allocator: {allocators}")
    if cold := listed(record.benchmark for record in ran if record.cache != "warm"):
        parts.append(f"cold caches: {cold}")
    if random := with_random_weights(ran):
        parts.append(f"random weights: {random}")
    if len(kinds := kinds_of_machine(records)) > 1:
        parts.append(f"TIMES FROM UNLIKE MACHINES ({' / '.join(kinds)}): compare only speed-ups")
    return "; ".join(parts)
