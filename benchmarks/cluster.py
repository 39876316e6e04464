"""Measures the overhead of a Dask cluster, and how fast the driver can save results."""

from __future__ import annotations

import json
import os
import subprocess
import time
from pathlib import Path
from statistics import median

import psutil
from harness import BENCHCELL, NET, SHAPES, Row, copies, write_manifest
from loopback import Loopback

from benchcell.results.decoding import record_from_json
from benchcell.results.folder import RESULTS, Folder
from benchcell.results.records import Measured, to_line

_CELLS, _PAIRS = 200, 3
_MANIFEST = {
    "fusers": ["eager", "jit"],
    "benchmarks": [{"model": NET, "shapes": copies(SHAPES[:6], _CELLS // 2)}],
}


def _cpu_s(process: psutil.Process) -> float:
    return float(sum(process.cpu_times()[:2]))


def _costs_per_group(folder: Path, dask: Loopback, *flags: str) -> tuple[list[float], Path]:
    """Runs the manifest, and returns the costs of one group and the results folder.

    The costs are wall time, the driver's CPU time and the scheduler's CPU time. They are measured
    from the end of the first group to the end of the last, which leaves start-up out.
    """
    path, out = write_manifest(folder, _MANIFEST)
    command = [*dask.inside, *BENCHCELL, "run", str(path), "--quick", "--out", str(out), *flags]
    driver = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    scheduler, readings = psutil.Process(dask.scheduler.pid), []
    for line in driver.stderr:
        if line.startswith(("[2/", f"[{_CELLS}/")) and ": ok" in line:
            readings.append((time.perf_counter(), _cpu_s(driver), _cpu_s(scheduler)))
    if driver.wait() or len(readings) != 2:
        raise RuntimeError(f"{command} exited {driver.returncode}")
    return [(last - first) / (_CELLS // 2 - 1) for first, last in zip(*readings)], out


def _writer_s(folder: Path, saved: Path) -> float:
    """Returns the seconds that saving one group takes, with its logs and its fsync."""
    lines = (saved / RESULTS).read_text().splitlines()
    results = [
        Measured(record_from_json(json.loads(line)), "a line of log\n" * 5) for line in lines
    ]
    writer, start = Folder(folder / "written"), time.perf_counter()
    for group in zip(results[::2], results[1::2]):
        writer.append(RESULTS, [to_line(writer.save_files(one.record.id, one)) for one in group])
    writer.close()
    return (time.perf_counter() - start) / (len(results) // 2)


def cluster(folder: Path) -> list[Row]:
    """Compares one worker with a local run. It uses `--quick`, where overhead shows most."""
    local, remote = [], []
    with Loopback(folder, os.environ) as dask:
        for _ in range(_PAIRS):
            local.append(_costs_per_group(folder, dask)[0])
            worker = dask.worker()
            costs, out = _costs_per_group(folder, dask, "--cluster", dask.address)
            remote.append(costs)
            dask.end(worker)
    added = median(on_worker[0] / on_driver[0] for on_driver, on_worker in zip(local, remote)) - 1
    wall_s, driver_s, scheduler_s = map(median, zip(*remote))
    local_s, writer_s = median(costs[0] for costs in local), _writer_s(folder, out)
    result = f"{added:+.1%} ({wall_s * 1e3:.0f} ms a group against {local_s * 1e3:.0f} ms)"
    return [
        Row(f"One Dask worker against a local run, {_CELLS} cells", result, "15%", added <= 0.15),
        Row("The driver's CPU time a group", f"{driver_s * 1e3:.1f} ms"),
        Row("The scheduler's CPU time a group", f"{scheduler_s * 1e3:.1f} ms"),
        Row("The writer alone", f"{writer_s * 1e3:.1f} ms a group ({1 / writer_s:.0f} a second)"),
    ]
