"""github-action-benchmark's customSmallerIsBetter. It has no place for a cell that is not `ok`."""

from __future__ import annotations

import json
from collections.abc import Sequence
from statistics import median

from ... import units
from ...errors import InputError
from ...results.records import Record, Status
from ...results.saved import Saved


def _entry(record: Record, time_s: float) -> dict[str, object]:
    medians = [median(one.samples_s) for one in record.processes if one.samples_s] or [time_s]
    machine = record.machine or {}
    extra = [f"torch {machine.get('torch')} on {machine.get('cpu')}"]
    if record.speedup:
        extra.append(f"{units.ratio_text(record.speedup)} over {record.baseline}")
    return {
        "name": record.id,
        "unit": "us",  # always the same, since the action compares bare numbers
        "value": time_s * 1e6,
        "range": f"± {(max(medians) - min(medians)) / 2 * 1e6:.3g}",
        "extra": "\n".join(extra),
    }


def render(saved: Sequence[Saved]) -> str:
    heads = [line.head for one in saved for line in one.comparisons or () if line.head]
    latest = {r.id: r for r in (*(record for one in saved for record in one.records), *heads)}
    entries = [_entry(r, r.time_s) for r in latest.values() if r.status is Status.OK and r.time_s]
    if not entries:
        raise InputError("no cell is ok, and github-action-benchmark refuses an empty list")
    return json.dumps(entries, indent=1) + "\n"
