"""The file that pytest-benchmark's `--benchmark-json` writes, for the dashboards that read it.

That format cannot describe a failure, so its list has only the cells that are `ok`. A round is one
turn of one process.
"""

from __future__ import annotations

import json
import statistics
from collections.abc import Sequence
from typing import Any

from ...errors import InputError
from ...results.records import Record, Status
from ...results.run_info import RunInfo
from ...version import __version__
from ..rows import Sheet, latest_records

_LAYOUT_OF = "5.1.0"  # the version of pytest-benchmark whose layout this is
_OPTIONS = {
    "disable_gc": False, "timer": "perf_counter", "min_rounds": 5, "max_time": 1.0,
    "min_time": 5e-6, "warmup": False,
}  # fmt: skip


def render(sheets: Sequence[Sheet]) -> str:
    latest = latest_records(sheets).values()
    timed = [record for record, _ in latest if record.status is Status.OK and record.time_s]
    if not timed:
        raise InputError("no cell is ok, and pytest-benchmark's format has no place for a failure")
    infos = [sheet.info for sheet in sorted(sheets, key=lambda one: one.is_comparison)]
    info, machine = next(filter(None, reversed(infos)), RunInfo()), timed[0].machine or {}
    commit = info.head.commit if info.head else info.git_commit
    report = {
        "benchcell": {
            "version": __version__,
            "left_out": {one.id: one.status for one, _ in latest if one.status is not Status.OK},
            "gaps": sorted({gap for _, gap in latest if gap}),
        },
        "machine_info": {
            "node": machine.get("host"),
            "system": machine.get("system"),
            "python_version": machine.get("python"),
            "cpu": {"brand_raw": machine.get("cpu"), "count": machine.get("cpus")},
        },
        "commit_info": {"id": commit or "unversioned"},
        "benchmarks": list(map(_benchmark, timed)),
        "datetime": info.started,
        "version": _LAYOUT_OF,
    }
    return json.dumps(report, indent=1) + "\n"


def _benchmark(record: Record) -> dict[str, Any]:
    """A test that runs as it is written keeps its name, so that its history continues."""
    test: dict[str, Any] = (record.evidence or {}).get("pytest", {})
    fullname = record.id.removesuffix("/eager") if test else record.id
    name = f"{test['name']}{fullname.removeprefix(record.benchmark)}" if test else fullname
    return {
        "group": test.get("group") if test else record.group,
        "name": name,
        "fullname": fullname,
        "params": test.get("params") if test else record.shape,
        "param": test.get("param"),
        "extra_info": test.get("extra_info") or {},
        "options": _OPTIONS,
        "stats": _statistics(record),
    }


def _statistics(record: Record) -> dict[str, Any]:
    """The median and the mean are the record's. The turns are scaled to that, and give the rest."""
    assert record.time_s
    turns = sorted(seconds for one in record.processes for seconds in one.samples_s)
    scale = record.time_s / statistics.median(turns or [1.0])
    times = [seconds * scale for seconds in turns or [1.0]]
    q1, _, q3 = statistics.quantiles(times * (2 if len(times) == 1 else 1), method="inclusive")
    mean, stddev = record.mean_s or record.time_s, statistics.stdev(times) if times[1:] else 0.0
    usual = [one for one in times if q1 - 1.5 * (q3 - q1) <= one <= q3 + 1.5 * (q3 - q1)] or times
    by_stddev, by_iqr = sum(abs(one - mean) > stddev for one in times), len(times) - len(usual)
    return {
        "min": min(times[0], mean),
        "max": max(times[-1], mean),
        "mean": mean,
        "stddev": stddev,
        "rounds": len(times),
        "median": record.time_s,
        "iqr": q3 - q1,
        "q1": q1,
        "q3": q3,
        "iqr_outliers": by_iqr,
        "stddev_outliers": by_stddev,
        "outliers": f"{by_stddev};{by_iqr}",
        "ld15iqr": usual[0],
        "hd15iqr": usual[-1],
        "ops": 1 / mean,
        "total": mean * len(times),
        "iterations": next((one.calls_per_sample for one in record.processes), None) or 1,
    }
