"""What a cell costs, as a share of what starting an interpreter for it would cost."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from typing import Any

import psutil
from harness import (
    BENCHCELL,
    HERE,
    NET,
    SHAPES,
    Row,
    copies,
    import_torch_s,
    run,
    timed,
    write_manifest,
)

_COMPILE = """
import sys, torch, workloads
torch.set_num_threads(1)
model, x = workloads.net(sys.argv[1], int(sys.argv[2]))
with torch.no_grad():
    compiled = torch.compile(model)
    for _ in range(4):
        compiled(x)
"""


def _sweep(cells: int) -> dict[str, Any]:
    shapes = copies(SHAPES[:6], cells // 2)
    return {"fusers": ["eager", "jit"], "benchmarks": [{"model": NET, "shapes": shapes}]}


def quick(folder: Path) -> list[Row]:
    before = import_torch_s()
    _, seconds = run(folder, _sweep(100), "--quick")
    floor = 100 * (before + import_torch_s()) / 2
    result = f"{floor / seconds:.1f} times faster ({seconds:.0f} s against {floor:.0f} s)"
    measure = "`--quick`, 100 eager and `jit` cells, against 100 imports of torch"
    return [Row(measure, result, "10 times", floor / seconds >= 10)]


def inductor(folder: Path) -> list[Row]:
    shapes = [{"kind": kind, "size": 32 * i} for kind in ("chain", "mlp") for i in range(1, 7)]
    manifest = {"fusers": ["inductor"], "benchmarks": [{"model": NET, "shapes": shapes}]}
    _, seconds = run(folder, manifest, "--quick")
    # The new interpreters share one temp folder, so only the first builds the precompiled header.
    (folder / "temp").mkdir()
    floor = 0.0
    for i, shape in enumerate(shapes):
        env = {
            "TORCHINDUCTOR_CACHE_DIR": str(folder / f"cache-{i}"),
            "TMPDIR": str(folder / "temp"),
        }
        command = [sys.executable, "-c", _COMPILE, shape["kind"], shape["size"]]
        floor += timed([str(word) for word in command], cwd=HERE, env={**os.environ, **env})
    result = f"{floor / seconds:.1f} times faster ({seconds:.0f} s against {floor:.0f} s)"
    measure = "`--quick`, 12 cold inductor cells, against a new interpreter for each"
    return [Row(measure, result, "2.5 times", floor / seconds >= 2.5)]


def clock(folder: Path) -> list[Row]:
    benchmarks = [
        {"model": NET.replace(":net", ":spin"), "shapes": {"seconds": 0.002}},
        {"model": NET.replace(":net", ":nothing")},
    ]
    (spin, nothing), _ = run(folder, {"fusers": ["eager"], "benchmarks": benchmarks})
    error, loop_us = abs(spin["time_s"] / 0.002 - 1), nothing["time_s"] * 1e6
    return [
        Row(
            "Error of `time_s` for a call that spins for 2 ms", f"{error:.2%}", "3%", error <= 0.03
        ),
        Row("The timing loop's own cost a call", f"{loop_us:.3f} us", "0.1 us", loop_us < 0.1),
    ]


def startup(folder: Path) -> list[Row]:
    floor, rows = import_torch_s(), []
    for word in ("list", "--help"):
        share = median(timed([*BENCHCELL, word]) for _ in range(5)) / floor
        rows.append(Row(f"`benchcell {word}`", f"{share:.2f} of an import", "0.25", share <= 0.25))
    return rows


def _watched(folder: Path, cells: int) -> tuple[float, int, int, int]:
    """Wall time, and the most memory, open files and temp space seen."""
    path, out = write_manifest(folder, _sweep(cells))
    temp = folder / f"temp-{cells}"
    temp.mkdir()
    command = [*BENCHCELL, "run", str(path), "--quick", "--out", str(out)]
    env, start = {**os.environ, "TMPDIR": str(temp)}, time.perf_counter()
    driver = psutil.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    memory = files = space = 0
    while driver.poll() is None:
        with contextlib.suppress(psutil.Error, OSError):
            memory = max(memory, driver.memory_info().rss)
            files = max(files, driver.num_fds())
            space = max(space, sum(p.stat().st_size for p in temp.rglob("*")))
        time.sleep(0.2)
    if driver.returncode or list(temp.iterdir()):
        raise RuntimeError(f"the sweep exited {driver.returncode}, or left temp files")
    return time.perf_counter() - start, memory, files, space


def scale(folder: Path) -> list[Row]:
    small, large = _watched(folder, 100), _watched(folder, 1000)
    growth, memory_mb = large[0] / small[0], large[1] / 1e6
    return [
        Row("Wall time, 1,000 cells over 100", f"{growth:.1f} times", "11 times", growth <= 11),
        Row("Driver memory, 1,000 cells", f"{memory_mb:.0f} MB", "150 MB", memory_mb < 150),
        # Both are sampled while children come and go, so each is allowed one group's worth.
        Row(
            "Most open files, 100 and 1,000 cells",
            f"{small[2]} and {large[2]}",
            "no growth",
            large[2] <= small[2] + 24,
        ),
        Row(
            "Most temp space, 100 and 1,000 cells",
            f"{small[3] / 1e6:.1f} and {large[3] / 1e6:.1f} MB",
            "no growth",
            large[3] <= small[3] + 4e6,
        ),
    ]
