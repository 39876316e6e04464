"""What every benchmark here needs: the yardstick, a way to run benchcell, and a table."""

from __future__ import annotations

import json
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from tabulate import tabulate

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


@dataclass(frozen=True)
class Row:
    measure: str
    result: str
    target: str = ""
    met: bool | None = None


def table(rows: Sequence[Row]) -> str:
    words = {True: "met", False: "**missed**", None: ""}
    body = [(row.measure, row.result, row.target, words[row.met]) for row in rows]
    return tabulate(body, ("Measure", "Result", "Target", ""), "github", disable_numparse=True)


def timed(command: Sequence[str | Path], **options: Any) -> float:
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(f"{command} exited {done.returncode}:\n{done.stdout}{done.stderr}")
    return time.perf_counter() - start


def import_torch_s(repeats: int = 3) -> float:
    """The floor of any driver that starts an interpreter for each cell."""
    return median(timed([sys.executable, "-c", "import torch"]) for _ in range(repeats))


def read_lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def write_manifest(folder: Path, manifest: dict[str, Any]) -> tuple[Path, Path]:
    """The manifest's path, and an unused one for its results."""
    path = folder / f"manifest-{len(list(folder.glob('manifest-*.json')))}.json"
    path.write_text(json.dumps(manifest))
    return path, path.with_suffix("")


def run(folder: Path, manifest: dict[str, Any], *flags: str) -> tuple[list[dict[str, Any]], float]:
    path, out = write_manifest(folder, manifest)
    seconds = timed([*BENCHCELL, "run", path, "--out", out, *flags])
    records = read_lines(out / "results.jsonl")
    if bad := [record for record in records if record["status"] != "ok"]:
        raise RuntimeError(f"{bad[0]['id']} is {bad[0]['status']}: {bad[0]['reason']}")
    return records, seconds


def copies(shapes: Sequence[dict[str, Any]], count: int) -> list[dict[str, Any]]:
    return [{**shapes[i % len(shapes)], "copy": i} for i in range(count)]


def error_p90(ratios: Sequence[float]) -> float:
    errors = sorted(abs(ratio - 1) for ratio in ratios)
    return errors[-(-9 * len(errors) // 10) - 1]
