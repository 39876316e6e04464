"""Sets `compare` on a pytest-benchmark suite beside that tool's own gate of two passes."""

from __future__ import annotations

import itertools
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import fmean

from harness import BENCHCELL, HERE, Row, read_lines, timed
from neighbours import neighbours

_THRESHOLD = 1.05
_JOBS = int(os.environ.get("SELFBENCH_JOBS", "10"))
# To measure a real library, run this inside its repository and give these two.
_TESTS = os.environ.get("SELFBENCH_TESTS", "").split()
_FLAGS = json.loads(os.environ.get("SELFBENCH_FLAGS", "[]"))


def _repository(folder: Path) -> Path:
    if _TESTS:
        return Path.cwd()
    root = folder / "repo"
    root.mkdir()
    (root / "test_suite.py").write_text((HERE / "own_suite.py").read_text())
    identity = ["-c", "user.name=selfbench", "-c", "user.email=selfbench@example.invalid"]
    for words in (["init", "-q"], ["add", "-A"], [*identity, "commit", "-qm", "Add a suite"]):
        timed(["git", *words], cwd=root)
    return root


def _plain_pass(root: Path, report: Path) -> tuple[dict[str, dict[str, float]], float]:
    words = ["-q", "-p", "no:cacheprovider", f"--benchmark-json={report}", *_TESTS]
    env = {**os.environ, "OMP_NUM_THREADS": "1"}
    seconds = timed([sys.executable, "-m", "pytest", *words], cwd=root, env=env)
    benchmarks = json.loads(report.read_text())["benchmarks"]
    return {one["fullname"]: one["stats"] for one in benchmarks}, seconds


def _compare(root: Path, out: Path) -> tuple[bool, list[str], float]:
    """Returns whether the job failed, its verdicts and its wall time."""
    words = ["compare", *(_TESTS or ["pytest:."]), "--base", "HEAD", "--out", str(out), *_FLAGS]
    start = time.perf_counter()
    done = subprocess.run([*BENCHCELL, *words], cwd=root, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        raise RuntimeError(done.stderr)
    verdicts = [line["verdict"] for line in read_lines(out / "comparison.jsonl")]
    return bool(done.returncode), verdicts, time.perf_counter() - start


def suite(folder: Path) -> list[Row]:
    """Times one comparison, between the two passes that it replaces."""
    root = _repository(folder)
    first_s = _plain_pass(root, folder / "pass.json")[1]
    _, verdicts, seconds = _compare(root, folder / "out")
    plain_s = first_s + _plain_pass(root, folder / "pass.json")[1]
    measure = f"`compare` on {len(verdicts)} tests, over two passes of pytest-benchmark"
    result = f"{seconds / plain_s:.2f}x ({seconds:.0f} s and {plain_s:.0f} s)"
    return [Row(measure, result, "1x", seconds <= plain_s)]


def suite_gates(folder: Path) -> list[Row]:
    """Counts the jobs of unchanged code that each tool fails, beside busy processes.

    Each of pytest-benchmark's passes is the head of one job and the base of the next.
    """
    root, jobs = _repository(folder), []
    with neighbours():
        passes = [_plain_pass(root, folder / "pass.json")[0]]
        for number in range(_JOBS):
            jobs.append(_compare(root, folder / f"out-{number}"))
            passes.append(_plain_pass(root, folder / "pass.json")[0])
    failed = sum(has_failed for has_failed, _, _ in jobs)
    verdicts = [verdict for _, own, _ in jobs for verdict in own]
    rows = [
        Row("Unchanged jobs that benchcell fails", f"{failed} of {_JOBS}", "1", failed <= 1),
        Row("Its `inconclusive` tests", f"{verdicts.count('inconclusive')} of {len(verdicts)}"),
        Row("Its wall time a job", f"{fmean(seconds for _, _, seconds in jobs):.0f} s"),
    ]
    for key in ("mean", "median"):
        counts = [
            sum(head[name][key] > _THRESHOLD * base[name][key] for name in base)
            for base, head in itertools.pairwise(passes)
        ]
        result = f"{sum(map(bool, counts))} of {_JOBS}, with {sum(counts)} tests"
        rows.append(Row(f"Those that pytest-benchmark fails at 5% of the {key}", result))
    return rows
