"""Measures how often `compare` is right about each gated metric, on a busy machine."""

from __future__ import annotations

import itertools
import json
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import fmean, median
from typing import Any

from harness import BENCHCELL, HERE, Row, read_lines
from histories import STEPS, History
from neighbours import neighbours, two_at_a_time

UNCHANGED_JOBS, PLANTED_JOBS = 40, 20
# Far less than the default, to keep these sections short. The planted compile time gets more,
# because it is the closest to its threshold.
_BUDGET, _COMPILE_BUDGET = "2s", "10s"
_PASSING = ("same", "faster", "inconclusive")
_MODELS = "gated_models.py"
# By the metric that is planted: what is planted, the cell's fuser, and the verdict to expect.
_PLANTED = {
    "graph-breaks": ("One more graph break", "aot_eager", "worse"),
    "compile": ("30% more compile time", f"{_MODELS}:compile_with_aot_eager", "worse"),
    "memory": ("15% more memory", "eager", "worse"),
    "output": ("Outputs changed by 1%", "eager", "worse"),
    "mean": ("A cost on one call in 20 that doubles the mean", "eager", "slower"),
}


def _commit(history: History, benchmarks: list[dict[str, Any]], regressed: bool) -> str:
    """Commits the models, with or without their regressions, and returns the commit's hash."""
    models = (HERE / "planted" / _MODELS).read_text()
    (history.root / _MODELS).write_text(
        models.replace("REGRESSED = False", f"REGRESSED = {regressed}")
    )
    (history.root / "bench.json").write_text(json.dumps({"benchmarks": benchmarks}))
    history.git("add", _MODELS)
    return history.commit(STEPS)


def _compare(
    history: History, base: str, head: str, *flags: str
) -> tuple[list[dict[str, Any]], float]:
    """Runs one job. Returns its comparisons and its wall time."""
    out, start = Path(tempfile.mkdtemp(dir=history.root.parent)), time.perf_counter()
    options = ["--base", base, "--head", head, *flags]
    command = [*BENCHCELL, "compare", "bench.json", *options, "--out", str(out)]
    done = subprocess.run(command, cwd=history.root, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        raise RuntimeError(done.stdout + done.stderr)
    return read_lines(out / "comparison.jsonl"), time.perf_counter() - start


def _alarms(line: dict[str, Any]) -> list[str]:
    """Describes every change that a cell reports, for the better or for the worse."""
    cell = {"verdict": line["verdict"], "ratio": line["time_ratio"]}
    return [
        f"{name} {change['verdict']} ({change.get('ratio') or 1:.2f}x)"
        for name, change in {"cell": cell, **line["metrics"]}.items()
        if change["verdict"] not in ("same", "inconclusive")
    ]


def gates_unchanged(folder: Path, jobs: int = UNCHANGED_JOBS) -> list[Row]:
    """Counts the false alarms between commits that do the same work. Every metric applies."""
    history = History(folder / "repo")
    benchmarks = [
        {"model": f"{_MODELS}:mlp", "fusers": "aot_eager", "gate": "all", "budget": _BUDGET}
    ]
    commits = [_commit(history, benchmarks, regressed=False) for _ in range(jobs + 1)]
    with neighbours():
        results = two_at_a_time(lambda pair: _compare(history, *pair), itertools.pairwise(commits))
    lines = [line for job, _ in results for line in job]
    alarms = sum(any(map(_alarms, job)) for job, _ in results)
    left_open = Counter(
        name
        for line in lines
        for name, change in line["metrics"].items()
        if change["verdict"] == "inconclusive"
    )
    listed = ", ".join(f"{name} {count}" for name, count in left_open.most_common())
    return [
        Row(f"False alarms, {jobs} jobs with every gate", str(alarms), "0", alarms == 0),
        Row("What they reported", ", ".join(a for x in lines for a in _alarms(x)) or "nothing"),
        Row(f"Metrics `inconclusive` in those, with a budget of {_BUDGET}", listed or "none"),
        Row("Wall time a job of one compiled cell", f"{fmean(s for _, s in results):.0f} s"),
    ]


def gates_default(folder: Path, jobs: int = UNCHANGED_JOBS) -> list[Row]:
    """Counts the jobs that fail between commits that do the same work, with default settings."""
    history = History(folder / "repo")
    benchmarks = [
        {"model": f"{_MODELS}:mlp", "fusers": "eager"},
        {
            "model": f"{_MODELS}:memory_bound",
            "shapes": {"kind": ["chain", "fills"]},
            "fusers": "eager",
        },
    ]
    commits = [_commit(history, benchmarks, regressed=False) for _ in range(jobs + 1)]
    cases = zip(itertools.pairwise(commits), itertools.cycle(["mlp", "chain", "fills"]))
    with neighbours():
        results = two_at_a_time(lambda case: _compare(history, *case[0], "-k", case[1]), cases)
    failed = sum(any(line["verdict"] not in _PASSING for line in job) for job, _ in results)
    lines = [line for job, _ in results for line in job]
    verdicts = Counter(line["verdict"] for line in lines)
    return [
        Row(f"Jobs that fail, of {jobs}", str(failed), "at most 2", failed <= 2),
        Row("Their cells", ", ".join(f"{count} {name}" for name, count in verdicts.most_common())),
        Row("What they reported", ", ".join(a for x in lines for a in _alarms(x)) or "nothing"),
        Row("Wall time a job of one cell", f"{fmean(s for _, s in results):.0f} s"),
    ]


def gates_planted(folder: Path, jobs: int = PLANTED_JOBS) -> list[Row]:
    """Counts how often each planted regression gets its verdict, in the metric that it gates."""
    history, rows = History(folder / "repo"), []
    benchmarks = [
        {
            "name": name,
            "model": f"{_MODELS}:mlp",
            "shapes": {"plant": name},
            "fusers": fuser,
            "gate": name,
            "budget": _COMPILE_BUDGET if name == "compile" else _BUDGET,
        }
        for name, (_, fuser, _) in _PLANTED.items()
    ]
    base, head = (_commit(history, benchmarks, regressed) for regressed in (False, True))
    with neighbours():
        results = two_at_a_time(lambda _: _compare(history, base, head), range(jobs))
    needed = jobs - jobs // 20
    for name, (title, _, verdict) in _PLANTED.items():
        lines = [line for job, _ in results for line in job if line["head"]["benchmark"] == name]
        changes = [line["metrics"].get(name, {}) for line in lines]
        caught = sum(
            change.get("verdict") == "worse" and line["verdict"] in (verdict, "slower")
            for line, change in zip(lines, changes)
        )
        result = f"{caught} of {jobs}"
        if ratios := [change["ratio"] for change in changes if change.get("ratio")]:
            result += f", read as {median(ratios) - 1:+.0%}"
        rows.append(Row(f"{title}, caught", result, f"{needed} of {jobs}", caught >= needed))
    return [*rows, Row("Wall time a job of five cells", f"{fmean(s for _, s in results):.0f} s")]
