"""What the sections share: shapes, ways to run and time commands, and the table of results."""

from __future__ import annotations

import json
import math
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from tabulate import tabulate

_RELEASE = "53b8a11"
HERE = Path(__file__).resolve().parent
BENCHCELL = [sys.executable, "-m", "benchcell"]
NET = f"{HERE / 'workloads.py'}:net"
# From about a microsecond to a few milliseconds a call.
SHAPES = [
    {"kind": kind, "size": size}
    for kind, sizes in (
        ("relu", [16]),
        ("chain", [64, 16384, 262144]),
        ("mlp", [32, 128, 512, 1024]),
    )
    for size in sizes
]

SHORT_SHAPES = [shape for shape in SHAPES if shape["size"] not in (262144, 512, 1024)]  # < 0.3 ms


@dataclass(frozen=True)
class Row:
    """One measured figure. `met` is None if it has no target."""

    measure: str
    result: str
    target: str = ""
    met: bool | None = None


def table(rows: Sequence[Row]) -> str:
    words = {True: "met", False: "**missed**", None: ""}
    body = [(row.measure, row.result, row.target, words[row.met]) for row in rows]
    return tabulate(body, ("Measure", "Result", "Target", ""), "github", disable_numparse=True)


def timed(command: Sequence[str | Path], **options: Any) -> float:
    """Runs a command, and returns its wall time. Raises if it fails."""
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(f"{command} exited {done.returncode}:\n{done.stdout}{done.stderr}")
    return time.perf_counter() - start


def import_torch_s(repeats: int = 3) -> float:
    """Returns the seconds that starting Python and importing torch take.

    A driver that starts an interpreter for each cell pays at least this much for each.
    """
    return median(timed([sys.executable, "-c", "import torch"]) for _ in range(repeats))


def release_variables(folder: Path) -> dict[str, str]:
    """Checks release 0.1.0 out. Returns the environment in which `BENCHCELL` runs that one."""
    old = folder / "old"
    timed(["git", "clone", "-q", "--shared", HERE.parent, old])
    timed(["git", "checkout", "-q", _RELEASE], cwd=old)
    (old / "driver/benchcell/shipped").symlink_to(old / "manifests")
    variables = {**os.environ, "PYTHONPATH": f"{old / 'driver'}:{old / 'child'}"}
    timed([sys.executable, "-m", "compileall", "-q", "driver", "child"], cwd=old)
    return variables


def read_lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def write_manifest(folder: Path, manifest: dict[str, Any]) -> tuple[Path, Path]:
    """Writes a manifest. Returns its path, and an unused path for its results."""
    path = folder / f"manifest-{len(list(folder.glob('manifest-*.json')))}.json"
    path.write_text(json.dumps(manifest))
    return path, path.with_suffix("")


def run(
    folder: Path, manifest: dict[str, Any], *flags: str, env: dict[str, str] | None = None
) -> tuple[list[dict[str, Any]], float]:
    """Runs a manifest, and returns its records and the wall time. Every cell must be `ok`."""
    path, out = write_manifest(folder, manifest)
    seconds = timed([*BENCHCELL, "run", path, "--out", out, *flags], env=env)
    records = read_lines(out / "results.jsonl")
    if bad := [record for record in records if record["status"] != "ok"]:
        raise RuntimeError(f"{bad[0]['id']} is {bad[0]['status']}: {bad[0]['reason']}")
    return records, seconds


def copies(shapes: Sequence[dict[str, Any]], count: int) -> list[dict[str, Any]]:
    """Returns `count` distinct shapes, by repeating these with a different `copy` key."""
    return [{**shapes[i % len(shapes)], "copy": i} for i in range(count)]


def error_p90(ratios: Sequence[float]) -> float:
    """Returns the 90th percentile of the ratios' distances from 1."""
    errors = sorted(abs(ratio - 1) for ratio in ratios)
    return errors[math.ceil(9 * len(errors) / 10) - 1]
