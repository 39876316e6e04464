"""Measures `benchcell fastest` against an exhaustive run, on three real architectures."""

from __future__ import annotations

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from harness import BENCHCELL, HERE, Row, read_lines, write_manifest

from benchcell.search.ways import choices
from benchcell.search.ways.table import WAYS
from benchcell_child.contract.workload import Workload

MINILM = {"model": "hf:sentence-transformers/all-MiniLM-L6-v2", "shapes": {"batch": 1, "seq": 32}}
RESNET = {"model": f"{HERE / 'workloads.py'}:resnet18", "shapes": {"size": 64}}
GPT2 = {"model": "hf:openai-community/gpt2", "shapes": {"task": "decode", "context": 32}}


def _command(folder: Path, name: str, manifest: dict[str, Any], *flags: str) -> tuple[Path, float]:
    """Runs a command, in which some ways may fail. Returns its folder and its wall time."""
    path, out = write_manifest(folder, manifest)
    start = time.perf_counter()
    done = subprocess.run([*BENCHCELL, name, path, "--out", out, *flags], stdout=sys.stderr)
    if done.returncode not in (0, 1):
        raise RuntimeError(f"benchcell {name} exited {done.returncode}")
    return out, time.perf_counter() - start


def _speedups(out: Path) -> dict[str, float]:
    records = read_lines(out / "results.jsonl")
    return {"eager": 1.0} | {one["fuser"]: one["speedup"] for one in records if one["speedup"]}


def _compare(folder: Path, title: str, benchmark: dict[str, Any]) -> list[Row]:
    """Both sides have the default settings, so only the ways that keep the precision can win."""
    manifest, file = {"benchmarks": [benchmark]}, folder / "fast.py"
    out, search_s = _command(folder, "fastest", manifest, "--output", str(file))
    (answer,) = json.loads((out / "fastest.json").read_text())
    name = answer["fuser"]

    again, _ = _command(folder, "run", {**manifest, "fusers": ["eager", f"{file}:optimize"]})
    written = _speedups(again)[f"{file}:optimize"]
    error = written / answer["speedup"] - 1

    lossless = [
        way.manifest_entry
        for way in WAYS
        if choices.applies(way, Workload("")) and not way.reduces_precision
    ]
    out, exhaustive_s = _command(folder, "run", {**manifest, "fusers": lossless})
    speedups = _speedups(out)
    best = max(speedups, key=speedups.__getitem__)
    gap = 1 - speedups.get(name, 0.0) / speedups[best]
    return [
        Row(
            f"{title}: how far the named way is behind the best of an exhaustive run",
            f"{gap:.1%} ({name}; the best is {best}, at {speedups[best]:.2f}x)",
            "3%",
            gap <= 0.03,
        ),
        Row(
            f"{title}: its time, over that run's",
            f"{search_s / exhaustive_s:.0%} ({search_s:.0f} s against {exhaustive_s:.0f} s)",
            "50%",
            search_s <= exhaustive_s / 2,
        ),
        Row(
            f"{title}: the written file, against the speed-up promised",
            f"{error:+.1%} ({written:.2f}x against {answer['speedup']:.2f}x)",
            "5%",
            abs(error) <= 0.05,
        ),
    ]


def fastest_minilm(folder: Path) -> list[Row]:
    return _compare(folder, "MiniLM", MINILM)


def fastest_resnet(folder: Path) -> list[Row]:
    return _compare(folder, "ResNet-18", RESNET)


def fastest_gpt2(folder: Path) -> list[Row]:
    return _compare(folder, "GPT-2 decode", GPT2)


def fastest(folder: Path) -> list[Row]:
    """Runs the three sections above."""
    return [*fastest_minilm(folder), *fastest_resnet(folder), *fastest_gpt2(folder)]
