"""Checks benchcell on a real GPU: the self-test, twins beside do_bench, and the CUDA tests.

`make gpu-check` runs it. It exits 0 if everything holds, 1 if not, and 3 if there is no GPU.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator
from pathlib import Path

import harness
from harness import BENCHCELL, HERE, Row

KERNELS = ("add", "softmax", "matmul")
TWIN_ERROR, DO_BENCH_ERROR, SHORTEST_KERNEL_S = 0.01, 0.05, 100e-6
NO_GPU = 3
MOST_TEST_WORKERS = 12


def has_gpu() -> bool:
    """Asks in another process, so that this one never holds the GPU."""
    question = "import sys, torch; sys.exit(not torch.cuda.is_available())"
    return subprocess.call([sys.executable, "-c", question]) == 0


def self_test() -> int:
    return subprocess.call([*BENCHCELL, "doctor", "--self-test", "--devices", "cuda"])


def do_bench() -> int:
    rows = list(_beside_do_bench())
    print(harness.table(rows), flush=True)
    return int(any(row.met is False for row in rows))


def _beside_do_bench() -> Iterator[Row]:
    script = HERE / "gpu_kernels.py"
    manifest = {
        "devices": "cuda",
        "cache": "cold",
        "fusers": ["eager", {"name": "twin", "use": "eager"}],
        "benchmarks": {"model": f"{script}:kernel", "shapes": [{"name": name} for name in KERNELS]},
    }
    with tempfile.TemporaryDirectory() as folder:
        records, _ = harness.run(Path(folder), manifest)
    reference = json.loads(subprocess.check_output([sys.executable, script, *KERNELS]))
    for eager, twin in zip(records[::2], records[1::2]):
        name = eager["shape"]["name"]
        change = 1 / twin["speedup"] - 1
        yield Row(
            f"{name}: twins",
            f"{change:+.2%}",
            f"within {TWIN_ERROR:.0%}",
            abs(change) <= TWIN_ERROR,
        )
        ours_s, theirs_s = eager["device_time_s"] or 0.0, reference[name]
        change = ours_s / theirs_s - 1
        yield Row(
            f"{name}: device time against do_bench",
            f"{ours_s * 1e6:.1f} us against {theirs_s * 1e6:.1f} us ({change:+.1%})",
            f"within {DO_BENCH_ERROR:.0%}",
            abs(change) <= DO_BENCH_ERROR if theirs_s > SHORTEST_KERNEL_S else None,
        )
        warnings = ", ".join(warning["code"] for warning in eager["warnings"]) or "none"
        yield Row(f"{name}: wall time", f"{eager['time_s'] * 1e6:.1f} us; warnings: {warnings}")


def tests() -> int:
    workers = min(len(os.sched_getaffinity(0)), MOST_TEST_WORKERS)
    command = [sys.executable, "-m", "pytest", "-q", "-p", "xdist", "-n", str(workers)]
    # The interpreter is the user's, and may have any of pytest's plug-ins installed.
    env = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    path = "tests/processes/devices/test_cuda.py"
    return subprocess.call([*command, "--dist", "worksteal", path], cwd=HERE.parent, env=env)


PARTS = {"self-test": self_test, "do-bench": do_bench, "tests": tests}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=PARTS, help="run only this part")
    names, outcomes = parser.parse_args().only or PARTS, []
    if not has_gpu():  # the tests would pass, because each of them would be skipped
        print(f"The torch of {sys.executable} finds no CUDA device.", file=sys.stderr)
        return NO_GPU
    for name in names:
        started = time.monotonic()
        try:
            code = PARTS[name]()
        except Exception:  # time on a GPU is scarce, so the other parts still run
            traceback.print_exc()
            code = 1
        outcomes.append(Row(name, f"{time.monotonic() - started:.0f} s", "passes", code == 0))
        print(flush=True)
    print(harness.table(outcomes))
    return int(not all(row.met for row in outcomes))


if __name__ == "__main__":
    sys.exit(main())
