"""The `customSmallerIsBetter` input of github-action-benchmark.

That format cannot describe a failure, so only the cells that are `ok` appear.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from statistics import median

from ... import metrics, units
from ...errors import InputError
from ...results.records import Record, Status
from .. import remarks
from ..rows import Sheet, latest_records
from ..summary import status_counts


def _entry(
    record: Record, time_s: float, gap: str | None, left_out: Sequence[str]
) -> dict[str, object]:
    medians = [median(process.samples_s) for process in record.processes if process.samples_s]
    spread_s = max(medians) - min(medians) if medians else 0
    machine = record.machine or {}
    extra = [f"torch {machine.get('torch')} on {machine.get('accelerator') or machine.get('cpu')}"]
    if record.speedup:
        extra.append(f"{units.ratio_text(record.speedup)} over {record.baseline}")
    if throughput := metrics.THROUGHPUT.text_of(record):
        extra.append(throughput)
    if latency := remarks.latency_text(record):
        extra.append(f"latency {latency}")
    if gap:
        extra.append(f"its run is {gap}")
    return {
        "name": record.id,
        "unit": "us",  # never scaled, because the action compares values without their units
        "value": time_s * 1e6,
        "range": f"± {spread_s / 2 * 1e6:.3g}",
        "extra": "\n".join([*extra, *left_out]),
    }


def render(sheets: Sequence[Sheet]) -> str:
    """Renders one entry for each cell that is ok. Each entry also says what is left out."""
    latest = latest_records(sheets).values()
    lost = [record for record, _ in latest if record.status not in (Status.OK, Status.SKIPPED)]
    left_out = [f"cells that are left out: {status_counts(lost)}"] if lost else []
    entries = [
        _entry(record, record.time_s, gap, left_out)
        for record, gap in latest
        if record.status is Status.OK and record.time_s
    ]
    if not entries:
        raise InputError("no cell is ok, and github-action-benchmark refuses an empty list")
    return json.dumps(entries, indent=1) + "\n"
