"""Compares benchcell's error with that of pyperf, asv, pytest-benchmark and torch's Timer.

Each tool times the same code twice, as two benchmarks, so the true ratio is 1. Every tool times
with one thread, without gradients, after warm-up calls, on one pinned CPU, and under the steady
allocator, which is where benchcell takes the ratio of twins whose processes scatter.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median

from harness import HERE, NET, SHAPES, Row, copies, error_p90, import_torch_s, run, timed

PEER_ENV = {
    "OMP_NUM_THREADS": "1",
    "MALLOC_TRIM_THRESHOLD_": str(2**40),
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "PYTHONPATH": str(HERE),
}
CPU = max(os.sched_getaffinity(0))
_CELLS = [(shape["kind"], shape["size"]) for shape in copies(SHAPES, 10)]
# pyperf's default of 20 workers would take an hour here.
_PYPERF_WORKERS = int(os.environ.get("PYPERF_WORKERS", "2"))

_BUILD = """
import torch, workloads
torch.set_grad_enabled(False)
def build(kind, size):
    model, x = workloads.net(kind, size)
    for _ in range(10):
        model(x)
    return model, x
"""
_PYPERF = f"""
import sys, pyperf
runner = pyperf.Runner()
if runner.parse_args().worker:
    exec({_BUILD!r})
for i, cell in enumerate({_CELLS!r}):
    for side in "ab":
        mine = runner.args.worker_task == 2 * i + (side == "b")
        runner.bench_func(f"{{i}}{{side}}", *(build(*cell) if mine else (print,)))
"""
_ASV = f"""{_BUILD}
class Twins:
    params = [list(range({len(_CELLS)})), ["a", "b"]]
    def setup(self, i, side):
        self.model, self.x = build(*{_CELLS!r}[i])
    def time_call(self, i, side):
        self.model(self.x)
"""
_TIMER = f"""{_BUILD}
import json, os, sys
from torch.utils.benchmark import Timer
os.sched_setaffinity(0, [{CPU}])
def time(cell):
    model, x = build(*cell)
    return Timer("model(x)", globals=locals()).blocked_autorange().median
json.dump([time(cell) for cell in {_CELLS!r} for _ in "ab"], open(sys.argv[1], "w"))
"""
_PYTEST = f"""{_BUILD}
import os, pytest
os.sched_setaffinity(0, [{CPU}])
@pytest.mark.parametrize("cell", [cell for cell in {_CELLS!r} for _ in "ab"])
def test_call(benchmark, cell):
    benchmark(*build(*cell))
"""


def _pyperf(folder: Path) -> tuple[list[float], float]:
    """Returns pyperf's time for each benchmark, and its wall time."""
    (folder / "by_pyperf.py").write_text(_PYPERF)
    command = [sys.executable, "by_pyperf.py", "-p", str(_PYPERF_WORKERS), "-o", "pyperf.json"]
    command += ["--affinity", str(CPU), "--inherit-environ", ",".join(PEER_ENV)]
    seconds = timed(command, cwd=folder, env={**os.environ, **PEER_ENV})
    benchmarks = json.loads((folder / "pyperf.json").read_text())["benchmarks"]
    times = [
        median(value for worker in benchmark["runs"] for value in worker.get("values", ()))
        for benchmark in benchmarks
    ]
    return times, seconds


def asv_project(root: Path, benchmark: str) -> dict[str, str]:
    """Sets asv up in a git repository, and returns the variables to run it with."""
    (root / "asv_benchmarks").mkdir(parents=True)
    (root / "asv_benchmarks/__init__.py").touch()
    (root / "asv_benchmarks/suite.py").write_text(benchmark)
    env = {**os.environ, **PEER_ENV, "HOME": str(root), "ASV_PYTHONPATH": str(HERE)}
    config = {"version": 1, "project": "p", "repo": ".", "benchmark_dir": "asv_benchmarks"}
    config |= {"environment_type": "existing", "branches": ["HEAD"]}
    (root / "asv.conf.json").write_text(json.dumps(config))
    timed([sys.executable, "-m", "asv", "machine", "--yes"], cwd=root, env=env)
    return env


def _asv(folder: Path) -> tuple[list[float], float]:
    """Returns asv's time for each benchmark, and its wall time."""
    root = folder / "asv"
    env = asv_project(root, _ASV)
    timed(["git", "init", "-q"], cwd=root)
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
    timed(["git", *identity, "commit", "-q", "--allow-empty", "-m", "Start"], cwd=root)
    command = [sys.executable, "-m", "asv", "run", "--python=same", "--set-commit-hash", "HEAD"]
    command += ["--launch-method", "forkserver", "--cpu-affinity", str(CPU)]
    seconds = timed(command, cwd=root, env=env)
    (saved,) = root.glob("results/*/*existing*.json")
    (columns,) = json.loads(saved.read_text())["results"].values()
    return columns[0], seconds


def _timer(folder: Path) -> tuple[list[float], float]:
    """Returns torch.utils.benchmark's time for each benchmark, and its wall time."""
    out = folder / "timer.json"
    seconds = timed([sys.executable, "-c", _TIMER, out], env={**os.environ, **PEER_ENV})
    return json.loads(out.read_text()), seconds


def _pytest_benchmark(folder: Path) -> tuple[list[float], float]:
    """Returns pytest-benchmark's time for each benchmark, and its wall time."""
    (folder / "test_twins.py").write_text(_PYTEST)
    command = [sys.executable, "-m", "pytest", "test_twins.py", "--benchmark-json", "pytest.json"]
    seconds = timed(command, cwd=folder, env={**os.environ, **PEER_ENV})
    benchmarks = json.loads((folder / "pytest.json").read_text())["benchmarks"]
    return [one["stats"]["median"] for one in benchmarks], seconds


def peers(folder: Path) -> list[Row]:
    """Measures each tool's error and its time for a cell."""
    import_s = import_torch_s()
    rows, errors = [], []

    def report(name: str, ratios: list[float], seconds: float) -> float:
        error, cell_s = error_p90(ratios), seconds / 2 / len(ratios)
        result = (
            f"{error:.2%}, at {cell_s:.2f} s a cell ({cell_s / import_s:.0%} of `import torch`)"
        )
        rows.append(Row(f"Error over the same {len(ratios)} pairs: {name}", result))
        return error

    tools: dict[str, Callable[[Path], tuple[list[float], float]]] = {
        "torch.utils.benchmark, not isolated": _timer,
        "asv, forkserver": _asv,
        "pytest-benchmark, not isolated": _pytest_benchmark,
        f"pyperf, {_PYPERF_WORKERS} workers": _pyperf,
    }
    for name, tool in tools.items():
        times, seconds = tool(folder)
        errors.append(report(name, [a / b for a, b in zip(times[::2], times[1::2])], seconds))
    fusers = ["eager", {"name": "twin", "use": "eager"}]
    benchmarks = [{"model": NET, "shapes": copies(SHAPES, len(_CELLS))}]
    records, seconds = run(folder, {"fusers": fusers, "benchmarks": benchmarks})
    share = report("benchcell", [r["speedup"] for r in records[1::2]], seconds) / min(errors)
    return [
        *rows,
        Row("benchcell's error over the best peer's", f"{share:.2f}", "0.15", share <= 0.15),
        Row('`python -c "import torch"`', f"{import_s:.2f} s"),
    ]
