"""Measures how the time to plan grows with the number of cells and skip rules."""

from __future__ import annotations

import subprocess
import time
from pathlib import Path

from harness import BENCHCELL, Row, timed, write_manifest


def _manifest(cells: int) -> dict[str, object]:
    """Returns benchmarks of 100 cells each, which share one skip rule for every ten cells."""
    return {
        "shapes": {"batch": {"from": 1, "to": 50, "step": 1}},
        "benchmarks": [{"model": "mlp", "name": f"net{i}"} for i in range(cells // 100)],
        "skip": [
            {"benchmark": f"net{i // 10}", "shape": {"batch": i % 10 + 1}, "reason": "slow"}
            for i in range(cells // 10)
        ],
    }


def planning(folder: Path) -> list[Row]:
    """Times `list` on two sizes of manifest, and on one that is far over the limit on cells."""
    small_s, large_s = (
        timed([*BENCHCELL, "list", write_manifest(folder, _manifest(cells))[0]])
        for cells in (20_000, 100_000)
    )
    axis = {"from": 1, "to": 400, "step": 1}
    too_large = {**_manifest(20_000), "shapes": {"batch": axis, "width": axis}, "skip": []}
    start = time.perf_counter()
    command = [*BENCHCELL, "list", str(write_manifest(folder, too_large)[0])]
    code = subprocess.run(command, capture_output=True).returncode
    refusal_s = time.perf_counter() - start
    return [
        Row(
            "Planning 100,000 cells with 10,000 skip rules, over a fifth of each",
            f"{large_s / small_s:.1f} times ({large_s:.1f} s against {small_s:.1f} s)",
            "6 times",
            large_s <= 6 * small_s,
        ),
        Row(
            "Refusing 64 million cells, over planning 20,000",
            f"{refusal_s / small_s:.2f} times",
            "1 time",
            code == 2 and refusal_s <= small_s,
        ),
    ]
