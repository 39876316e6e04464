"""Measures whether a nightly history places each planted step on its night, and invents none."""

from __future__ import annotations

import json
import os
import random
import subprocess
from pathlib import Path
from statistics import fmean, median
from typing import Any

from harness import BENCHCELL, Row, timed
from histories import History
from neighbours import neighbours, two_at_a_time

Step = tuple[int, str, str]  # a cell, and the commits before and after

_WORK = 20  # so that one more is 5% more, and the next 4.8%
_KINDS = [("chain", 64), ("mlp", 16), ("chain", 1024), ("mlp", 32), ("chain", 4096)]
_LIBRARY = """
import torch

WORK = {work}

def build(kind, size, cell):
    layer = torch.nn.Linear(size, size) if kind == "mlp" else None
    x, work = torch.randn(16, size) if layer else torch.randn(size), WORK[cell]

    def forward(x):
        for _ in range(work):
            y = torch.relu(layer(x) if layer else x * 1.5 + 0.5)
        return y

    return forward, x
"""
_MODEL = """
import tinylib

def net(kind, size, cell):
    return tinylib.build(kind, size, cell)
"""


def nights(folder: Path) -> list[Row]:
    """Runs a nightly `compare --precision 1%` against the first commit, beside noisy neighbours.

    Every other cell gets 5% more work on two nights. SELFBENCH_NIGHTS gives the nights, the cells
    and the budget, as in `30,7,1s`.
    """
    *size, budget = os.environ.get("SELFBENCH_NIGHTS", "30,20,30s").split(",")
    count, cells = map(int, size)
    history = _repository(folder / "repo", cells)
    base, heads, planted = _plant(history, count, cells)
    with neighbours():
        two_at_a_time(lambda night: _compare(history, base, heads, night, budget), range(count))
    return _report(folder, planted, f"{count} nights of {cells} cells")


def _plant(history: History, count: int, cells: int) -> tuple[str, list[str], set[Step]]:
    """Returns the base, each night's head, and the steps between those."""
    chance = random.Random(count * cells)
    steps = {cell: chance.sample(range(1, count), 2) for cell in range(0, cells, 2)}
    base, heads = _commit(history, [_WORK] * cells, day=0), []
    for night in range(count):
        work = [_WORK + sum(n <= night for n in steps.get(cell, ())) for cell in range(cells)]
        heads.append(_commit(history, work, day=night + 1))
    return base, heads, {(c, heads[n - 1], heads[n]) for c in steps for n in steps[c]}


def _compare(history: History, base: str, heads: list[str], night: int, budget: str) -> None:
    sides = ["--base", base, "--head", heads[night], "--out", f"../nights/{night:02}"]
    words = [*BENCHCELL, "compare", "bench.json", *sides, "--precision", "1%", "--budget", budget]
    done = subprocess.run(words, cwd=history.root, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        raise RuntimeError(done.stderr)


def _report(folder: Path, planted: set[Step], size: str) -> list[Row]:
    report = folder / "report.json"
    timed([*BENCHCELL, "report", folder / "nights", "--output", report])
    return _rows(json.loads(report.read_text()), planted, size)


def _repository(root: Path, cells: int) -> History:
    history = History(root)
    kinds = (_KINDS[cell % len(_KINDS)] for cell in range(cells))
    shapes = [{"kind": kind, "size": size, "cell": i} for i, (kind, size) in enumerate(kinds)]
    manifest = {"fusers": "eager", "benchmarks": {"model": "nets.py:net", "shapes": shapes}}
    (root / "bench.json").write_text(json.dumps(manifest))
    (root / "nets.py").write_text(_MODEL)
    return history


def _commit(history: History, work: list[int], day: int) -> str:
    """Commits on a day of its own, since the jobs run two at a time and so not in order."""
    (history.root / "tinylib.py").write_text(_LIBRARY.format(work=work))
    history.git("add", "-A")
    date = f"{1_700_000_000 + 86_400 * day} +0000"
    history.git("commit", "-q", "--allow-empty", "-m", f"Day {day}", GIT_COMMITTER_DATE=date)
    return history.git("rev-parse", "HEAD")


def _rows(lines: list[dict[str, Any]], planted: set[Step], size: str) -> list[Row]:
    placed, false_steps, others = [], 0, 0
    for line in lines:
        for change in line["changes"]:
            place = (line["head"]["shape"]["cell"], change["good"], change["bad"])
            if (change["kind"], change["metric"]) == ("step", "time") and place in planted:
                placed.append(change["ratio"] - 1)
            elif change["kind"] == "step":
                false_steps += 1
            else:
                others += 1
    sizes = f"{fmean(placed):.1%}, from {min(placed):.1%} to {max(placed):.1%}" if placed else ""
    width = median(line["time_ratio_interval"][1] / line["time_ratio"] - 1 for line in lines)
    return [
        Row(
            f"Planted 5% steps that are placed on their night, in {size}",
            f"{len(placed)} of {len(planted)}",
            "19 of 20",
            20 * len(placed) >= 19 * len(planted),
        ),
        Row("False or misplaced steps, in any metric", str(false_steps), "0", false_steps == 0),
        Row("Any other change that is reported", str(others)),
        Row("Size of the steps found", sizes),
        Row("Median half-width of a night's interval", f"{width:.2%}"),
    ]
