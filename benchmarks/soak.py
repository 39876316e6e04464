"""Runs 1,000 cells, a fifth of which fail, while the driver is killed and resumed."""

from __future__ import annotations

import contextlib
import os
import random
import signal
import subprocess
import time
from pathlib import Path

import psutil
from harness import BENCHCELL, HERE, Row, read_lines, write_manifest

_STATUSES = {"segv": "crashed", "exit": "crashed", "escape": "crashed", "raise": "error"}
_STATUSES |= {"hang": "timeout", "allocate": "oom"}
_PHASES = ("build", "compile", "check", "warmup", "measure")
_KILLS = 6


def _left_running(mark: str) -> int:
    """Counts the processes that have inherited this run's marker variable."""
    count = 0
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.environ().get("SOAK_MARK") == mark:
                count += 1
    return count


def soak(folder: Path) -> list[Row]:
    """Checks that each cell ends with the right record, and that nothing is left behind."""
    generator = random.Random(0)
    shapes = [{"n": n, "fault": "none", "phase": "none"} for n in range(1000)]
    for shape in generator.sample(shapes, 200):
        fault = generator.choices(list(_STATUSES), [5, 5, 3, 5, 1, 5])[0]
        shape.update(fault=fault, phase=generator.choice(_PHASES))
    benchmark = {"model": f"{HERE / 'faulty.py'}:net", "shapes": shapes}
    path, out = write_manifest(folder, {"fusers": "eager", "timeout": 1, "benchmarks": benchmark})
    (folder / "temp").mkdir()
    env = {**os.environ, "TMPDIR": str(folder / "temp"), "SOAK_MARK": str(folder)}
    command = [*BENCHCELL, "run", str(path), "--quick", "--out", str(out), "--resume"]
    results, kills = out / "results.jsonl", 0
    for stop_at in [*sorted(generator.sample(range(20, 750), _KILLS)), None]:
        quiet = subprocess.DEVNULL
        driver = subprocess.Popen(command, env=env, stdout=quiet, stderr=quiet)
        while driver.poll() is None:
            time.sleep(generator.uniform(0.1, 0.5))
            if stop_at and results.exists() and results.read_bytes().count(b'"ok"') >= stop_at:
                driver.kill()
                if driver.wait() == -signal.SIGKILL:
                    kills += 1
    records = read_lines(results)
    right = set()
    for record in records:
        shape = record["shape"]
        expected = (_STATUSES.get(shape["fault"], "ok"), shape["phase"])
        if (record["status"], record["phase"] or "none") == expected:
            right.add(shape["n"])
    left = _left_running(str(folder)), len(list((folder / "temp").iterdir()))
    return [
        Row("Times the driver was killed with SIGKILL", str(kills), "5", kills >= 5),
        Row("Records", str(len(records)), "1000", len(records) == 1000),
        Row("Cells with the right status and phase", str(len(right)), "1000", len(right) == 1000),
        Row("The last run's exit code", str(driver.returncode), "1", driver.returncode == 1),
        Row("Processes and temp files left", "{} and {}".format(*left), "none", left == (0, 0)),
    ]
