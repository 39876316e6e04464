"""Measures how often `compare` and `bisect` are right on a busy machine, and asv likewise."""

from __future__ import annotations

import itertools
import json
import random
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path
from typing import Any

from harness import BENCHCELL, Row, read_lines
from histories import CELLS, STEPS, History
from neighbours import neighbours
from peers import PEER_ENV, asv_project

_ASV_JOBS = 10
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


def _benchcell(history: History, command: str, *flags: str) -> tuple[Path, float]:
    """Runs a command in the repository. Returns its results folder and its wall time."""
    out, start = Path(tempfile.mkdtemp(dir=history.root.parent)), time.perf_counter()
    words = [*BENCHCELL, command, "bench.json", "--out", str(out), *flags]
    done = subprocess.run(words, cwd=history.root, capture_output=True, text=True)
    if done.returncode not in (0, 1, 3):
        raise RuntimeError(done.stderr)
    return out, time.perf_counter() - start


def _compare(history: History, base: str, head: str, *flags: str) -> tuple[list[Any], float]:
    out, seconds = _benchcell(history, "compare", "--base", base, "--head", head, *flags)
    return read_lines(out / "comparison.jsonl"), seconds


def _select_cell(cell: int) -> list[str]:
    """Returns the flags that select one cell. The index wraps around."""
    return ["--cell", "net/kind={},size={}/eager".format(*CELLS[cell % len(CELLS)])]


def unchanged(folder: Path) -> list[Row]:
    """Counts the false alarms in comparisons of commits that do the same work."""
    history = History(folder / "repo")
    commits = [history.commit(STEPS) for _ in range(41)]
    with neighbours():
        jobs = [_compare(history, *pair) for pair in itertools.pairwise(commits)]
    lines = [line for job, _ in jobs for line in job]
    alarms = sum(
        any(line["verdict"] not in ("same", "inconclusive") for line in job) for job, _ in jobs
    )
    inconclusive_share = sum(line["verdict"] == "inconclusive" for line in lines) / len(lines)
    worst = max(abs(line["time_ratio"] - 1) for line in lines)
    return [
        Row("False alarms, 40 comparisons of 6 unchanged cells", str(alarms), "0", alarms == 0),
        Row("Cells `inconclusive`", f"{inconclusive_share:.1%}", "5%", inconclusive_share <= 0.05),
        Row("Largest error of a ratio", f"{worst:.1%}"),
        Row("Wall time a comparison", f"{sum(seconds for _, seconds in jobs) / len(jobs):.0f} s"),
    ]


def planted(folder: Path) -> list[Row]:
    """Counts how often a known slow-down is caught.

    For 10%, each job times one cell, so that a catch in one cell cannot hide a miss in another.
    """
    history, rows = History(folder / "repo"), []
    base = history.commit(STEPS)
    with neighbours():
        head = history.commit(STEPS * 110 // 100)
        verdicts = [
            _compare(history, base, head, *_select_cell(i))[0][0]["verdict"] for i in range(20)
        ]
        caught = verdicts.count("slower")
        rows.append(Row("A planted 10%, caught", f"{caught} of 20", "19 of 20", caught >= 19))
        for percent in (8, 6):
            head = history.commit(STEPS * (100 + percent) // 100)
            verdicts = [
                line["verdict"] for _ in range(2) for line in _compare(history, base, head)[0]
            ]
            result = f"{verdicts.count('slower')} of {len(verdicts)} cells"
            rows.append(Row(f"A planted {percent}%, caught at the 5% threshold", result))
    return rows


def _commit_slowdown(history: History, seed: int) -> tuple[list[str], str]:
    """Makes 32 commits, one of which adds 10% more work. Returns them all, and that one.

    Two of the commits cannot be imported. They are never the culprit or its parent.
    """
    generator = random.Random(seed)
    culprit = generator.randrange(1, 32)
    broken = generator.sample([i for i in range(1, 31) if i not in (culprit - 1, culprit)], 2)
    commits = []
    for i in range(32):
        steps = STEPS if i < culprit else STEPS * 11 // 10
        commits.append(history.commit(None if i in broken else steps))
    return commits, commits[culprit]


def _set_up_asv(history: History) -> dict[str, str]:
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


def _asv(history: History, env: dict[str, str], *words: str) -> tuple[str, float]:
    """Runs asv. Returns what it printed, and its wall time."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "asv", *words, "--launch-method", "forkserver"]
    done = subprocess.run(command, cwd=history.root, env=env, capture_output=True, text=True)
    return done.stdout + done.stderr, time.perf_counter() - start


def bisects(folder: Path) -> list[Row]:
    """Counts how often `bisect` and `asv find` name the commit that is slower."""
    history = History(folder / "repo")
    cases = [_commit_slowdown(history, seed) for seed in range(10)]
    env = _set_up_asv(history)
    right, seconds = {"ours": 0, "asv": 0}, {"ours": 0.0, "asv": 0.0}
    with neighbours():
        for i, (commits, culprit) in enumerate(cases):
            # asv find takes one benchmark, so both tools are given the same single cell.
            ends = ["--good", commits[0], "--bad", commits[-1]]
            out, spent = _benchcell(history, "bisect", *ends, *_select_cell(i))
            right["ours"] += json.loads((out / "bisect.json").read_text())["culprits"] == [culprit]
            seconds["ours"] += spent / len(cases)
            span = f"{commits[0]}^..{commits[-1]}" if i else commits[-1]
            text, spent = _asv(history, env, "find", span, rf"time_call\({i % len(CELLS)}\)")
            if not (answer := re.search(r"Greatest regression found: (\w+)|No regression", text)):
                raise RuntimeError(text)
            right["asv"] += bool(answer[1]) and culprit.startswith(answer[1])
            seconds["asv"] += spent / len(cases)
    times = f"{seconds['ours']:.0f} s against {seconds['asv']:.0f} s"
    return [
        Row("`bisect` names the right commit", f"{right['ours']} of 10", "10", right["ours"] == 10),
        Row("`asv find` names the right commit", f"{right['asv']} of 10"),
        Row("Wall time, against `asv find`", times, "less", seconds["ours"] < seconds["asv"]),
    ]


def continuous(folder: Path) -> list[Row]:
    """Counts the cells that `asv continuous` calls slower, with and without a slow-down."""
    history, rows = History(folder / "repo"), []
    base, same, slower = (history.commit(steps) for steps in (STEPS, STEPS, STEPS * 11 // 10))
    env = _set_up_asv(history)
    with neighbours():
        for name, head in (("unchanged code", same), ("a planted 10%", slower)):
            words = ("continuous", "--factor", "1.05", base, head)
            jobs = [_asv(history, env, *words) for _ in range(_ASV_JOBS)]
            for text, _ in jobs:
                if "SIGNIFICANTLY" not in text or "failed" in text:
                    raise RuntimeError(text)
            counts = [len(re.findall(r"^\| \+ ", text, re.MULTILINE)) for text, _ in jobs]
            result = (
                f"{sum(counts)} of {len(jobs) * len(CELLS)} cells, in {sum(map(bool, counts))} of "
                f"{len(jobs)} jobs; {sum(s for _, s in jobs) / len(jobs):.0f} s a job"
            )
            rows.append(Row(f"`asv continuous` calls slower, {name}", result))
    return rows
