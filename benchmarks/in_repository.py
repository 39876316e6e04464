"""Runs benchcell and asv inside one of the repositories that `histories` builds."""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

from harness import BENCHCELL
from histories import CELLS, History
from peers import PEER_ENV, asv_project

_ASV_SUITE = f"""
import torch, tinylib
torch.set_grad_enabled(False)
class Net:
    params = [list(range({len(CELLS)}))]
    def setup(self, i):
        self.model, self.x = tinylib.build(*{CELLS!r}[i])
    def time_call(self, i):
        self.model(self.x)
"""


def run_benchcell(history: History, command: str, *flags: str) -> tuple[Path, float]:
    """Runs a command in the repository. Returns its results folder and its wall time."""
    out, start = Path(tempfile.mkdtemp(dir=history.root.parent)), time.perf_counter()
    words = [*BENCHCELL, command, "bench.json", "--out", str(out), *flags]
    done = subprocess.run(words, cwd=history.root, capture_output=True, text=True)
    if done.returncode not in (0, 1, 3):
        raise RuntimeError(done.stderr)
    return out, time.perf_counter() - start


def select_cell(cell: int) -> list[str]:
    """Returns the flags that select one cell. The index wraps around."""
    return ["--cell", "net/kind={},size={}/eager".format(*CELLS[cell % len(CELLS)])]


def set_up_asv(history: History) -> dict[str, str]:
    """Sets asv up in the repository, and returns the variables to run it with.

    Its virtual environment borrows our torch, and it installs a commit by copying one file.
    """
    env = asv_project(history.root, _ASV_SUITE)
    settings = {name: [value] for name, value in PEER_ENV.items() if name != "PYTHONPATH"}
    site = sysconfig.get_path("purelib", vars={"base": "{env_dir}"})
    config = json.loads((history.root / "asv.conf.json").read_text())
    config |= {"environment_type": "virtualenv", "branches": ["main"], "build_command": []}
    install = f"{shutil.which('cp')} {{build_dir}}/tinylib.py {site}"
    config |= {"install_command": [install], "uninstall_command": []}
    config |= {"matrix": {"env_nobuild": {**settings, "PYTHONDONTWRITEBYTECODE": ["1"]}}}
    (history.root / "asv.conf.json").write_text(json.dumps(config))
    setup = [sys.executable, "-m", "asv", "setup"]  # it exits 1 even when it has worked
    subprocess.run(setup, cwd=history.root, env=env, capture_output=True)
    for packages in history.root.glob("env/*/lib/python*/site-packages"):
        (packages / "torch.pth").write_text(sysconfig.get_path("purelib"))
    return env


def run_asv(history: History, env: dict[str, str], *words: str) -> tuple[str, float]:
    """Runs asv. Returns what it printed, and its wall time."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "asv", *words, "--launch-method", "forkserver"]
    done = subprocess.run(command, cwd=history.root, env=env, capture_output=True, text=True)
    return done.stdout + done.stderr, time.perf_counter() - start
