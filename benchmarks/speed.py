"""Measures how long benchcell takes, against starting a new interpreter for each cell."""

from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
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
    release_variables,
    run,
    timed,
    write_manifest,
)

_COMPILE = """
import torch, workloads
torch.set_num_threads(1)
model, x = workloads.{}
with torch.no_grad():
    compiled = torch.compile(model)
    for _ in range(4):
        compiled(x)
"""


def _sweep(cells: int) -> dict[str, Any]:
    shapes = copies(SHAPES[:6], cells // 2)
    return {"fusers": ["eager", "jit"], "benchmarks": [{"model": NET, "shapes": shapes}]}


def quick(folder: Path) -> list[Row]:
    """Measures a `--quick` run of small eager and TorchScript cells."""
    before = import_torch_s()
    _, seconds = run(folder, _sweep(100), "--quick")
    naive_s = 100 * (before + import_torch_s()) / 2
    result = f"{naive_s / seconds:.1f} times faster ({seconds:.0f} s against {naive_s:.0f} s)"
    measure = "`--quick`, 100 eager and `jit` cells, against 100 imports of torch"
    return [Row(measure, result, "10 times", naive_s / seconds >= 10)]


def _plain_s(folder: Path, factory: str) -> float:
    """Times a script that compiles a model. Torch keeps its header in the temp folder, as usual."""
    cache = tempfile.mkdtemp(dir=folder)
    env = {**os.environ, "TORCHINDUCTOR_CACHE_DIR": cache, "TMPDIR": str(folder)}
    if (probes := folder / "probes").exists():  # and the programs that test the vector instructions
        shutil.copytree(probes, cache, dirs_exist_ok=True)
    seconds = timed([sys.executable, "-c", _COMPILE.format(factory)], cwd=HERE, env=env)
    if not probes.exists():
        shutil.copytree(cache, probes)
    return seconds


def _set_both_up(folder: Path) -> Row:
    """Compiles a tiny model with benchcell and with a script, so that each has done its set-up."""
    os.environ["BENCHCELL_CACHE_DIR"] = str(folder / "kept")
    benchmarks = [{"model": NET, "shapes": SHAPES[:1]}]
    _, seconds = run(folder, {"fusers": ["inductor"], "benchmarks": benchmarks}, "--quick")
    plain_s = _plain_s(folder, f"net(**{SHAPES[0]})")
    return Row(
        "The first compile on a machine, and a script's", f"{seconds:.0f} s, {plain_s:.0f} s"
    )


def inductor(folder: Path) -> list[Row]:
    """Measures a `--quick` run of inductor cells, each with an empty cache."""
    shapes = [{"kind": kind, "size": 32 * i} for kind in ("chain", "mlp") for i in range(1, 7)]
    manifest = {"fusers": ["inductor"], "benchmarks": [{"model": NET, "shapes": shapes}]}
    first, (_, seconds) = _set_both_up(folder), run(folder, manifest, "--quick")
    naive_s = sum(_plain_s(folder, f"net(**{shape})") for shape in shapes)
    result = f"{naive_s / seconds:.1f} times faster ({seconds:.0f} s against {naive_s:.0f} s)"
    measure = "`--quick`, 12 cold inductor cells, against a new interpreter for each"
    return [first, Row(measure, result, "4 times", naive_s / seconds >= 4)]


def encoder(folder: Path) -> list[Row]:
    """Measures a real model under eager and inductor, against a script that compiles it once."""
    first, plain_s = _set_both_up(folder), _plain_s(folder, "encoder()")
    benchmarks = [{"model": NET.replace(":net", ":encoder")}]
    (_, compiled), seconds = run(
        folder, {"fusers": ["eager", "inductor"], "benchmarks": benchmarks}
    )
    within = compiled["speedup_interval"][1] / compiled["speedup"] - 1
    result = (
        f"{seconds / plain_s:.2f} times ({seconds:.0f} s against {plain_s:.0f} s), "
        f"for a speed-up within {within:.1%}"
    )
    measure = "A six-layer encoder, eager and inductor, over a script that compiles it once"
    return [first, Row(measure, result, "1.3 times", seconds <= 1.3 * plain_s)]


def bench(folder: Path) -> list[Row]:
    """Measures the default manifest, against release 0.1.0 from this repository's history."""
    env = release_variables(folder)
    timed([*BENCHCELL, "run", "pointwise", "--quick", "--out", "set-up"], cwd=folder)
    old_s = seconds = 0.0
    for number in range(2):  # in turns, because the machine's speed drifts
        words = [*BENCHCELL, "run", "default", "--out"]
        old_s += timed([*words, f"old-{number}"], cwd=folder, env=env) / 2
        seconds += timed([*words, f"new-{number}"], cwd=folder) / 2
    result = f"{seconds / old_s:.2f} times ({seconds:.0f} s against {old_s:.0f} s)"
    return [Row("`make bench`, over release 0.1.0", result, "0.5 times", seconds <= old_s / 2)]


def clock(folder: Path) -> list[Row]:
    """Measures the timer's accuracy, and the cost of its loop."""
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
    """Measures the commands that run no model."""
    import_s = import_torch_s()
    rows = []
    for word in ("list", "--help"):
        share = median(timed([*BENCHCELL, word]) for _ in range(5)) / import_s
        rows.append(
            Row(f"`benchcell {word}`", f"{share:.0%} of `import torch`", "25%", share <= 0.25)
        )
    return rows


@dataclass(frozen=True)
class _Usage:
    """A run's wall time, and the most that it was seen to use of each resource."""

    seconds: float
    memory_bytes: int
    open_files: int
    temp_bytes: int


def _watched_run(folder: Path, cells: int) -> _Usage:
    """Runs this many cells, and returns what the run used."""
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
    return _Usage(time.perf_counter() - start, memory, files, space)


def scale(folder: Path) -> list[Row]:
    """Checks that time grows linearly with the number of cells, and that resources do not grow."""
    small, large = _watched_run(folder, 100), _watched_run(folder, 1000)
    growth, memory_mb = large.seconds / small.seconds, large.memory_bytes / 1e6
    return [
        Row("Wall time, 1,000 cells over 100", f"{growth:.1f} times", "11 times", growth <= 11),
        Row("Driver memory, 1,000 cells", f"{memory_mb:.0f} MB", "150 MB", memory_mb < 150),
        # Both are sampled while children come and go, so each is allowed one group's worth.
        Row(
            "Most open files, 100 and 1,000 cells",
            f"{small.open_files} and {large.open_files}",
            "no growth",
            large.open_files <= small.open_files + 24,
        ),
        Row(
            "Most temp space, 100 and 1,000 cells",
            f"{small.temp_bytes / 1e6:.1f} and {large.temp_bytes / 1e6:.1f} MB",
            "no growth",
            large.temp_bytes <= small.temp_bytes + 4e6,
        ),
    ]
