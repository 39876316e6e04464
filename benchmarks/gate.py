"""compare and bisect beside three neighbours, and asv on the same histories."""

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
    out, start = Path(tempfile.mkdtemp(dir=history.root.parent)), time.perf_counter()
    words = [*BENCHCELL, command, "bench.json", "--out", str(out), *flags]
    done = subprocess.run(words, cwd=history.root, capture_output=True, text=True)
    if done.returncode not in (0, 1, 3):
        raise RuntimeError(done.stderr)
    return out, time.perf_counter() - start


def _compare(history: History, base: str, head: str, *flags: str) -> tuple[list[Any], float]:
    out, seconds = _benchcell(history, "compare", "--base", base, "--head", head, *flags)
    return read_lines(out / "comparison.jsonl"), seconds


def _only(cell: int) -> list[str]:
    return ["--cell", "net/kind={},size={}/eager".format(*CELLS[cell % len(CELLS)])]


def unchanged(folder: Path) -> list[Row]:
    history = History(folder / "repo")
    commits = [history.commit(STEPS) for _ in range(41)]
    with neighbours():
        jobs = [_compare(history, *pair) for pair in itertools.pairwise(commits)]
    lines = [line for job, _ in jobs for line in job]
    alarms = sum(any(c["verdict"] not in ("same", "inconclusive") for c in job) for job, _ in jobs)
    open_share = sum(line["verdict"] == "inconclusive" for line in lines) / len(lines)
    worst = max(abs(line["time_ratio"] - 1) for line in lines)
    return [
        Row("False alarms, 40 comparisons of 6 unchanged cells", str(alarms), "0", alarms == 0),
        Row("Cells `inconclusive`", f"{open_share:.1%}", "5%", open_share <= 0.05),
        Row("Largest error of a ratio", f"{worst:.1%}"),
        Row("Wall time a comparison", f"{sum(seconds for _, seconds in jobs) / len(jobs):.0f} s"),
    ]


def planted(folder: Path) -> list[Row]:
    """Each job times one cell, so that a catch in one cell cannot cover a miss in another."""
    history, rows = History(folder / "repo"), []
    base = history.commit(STEPS)
    with neighbours():
        head = history.commit(STEPS * 110 // 100)
        found = [_compare(history, base, head, *_only(i))[0][0]["verdict"] for i in range(20)]
        caught = found.count("slower")
        rows.append(Row("A planted 10%, caught", f"{caught} of 20", "19 of 20", caught >= 19))
        for percent in (8, 6):
            head = history.commit(STEPS * (100 + percent) // 100)
            found = [c["verdict"] for _ in range(2) for c in _compare(history, base, head)[0]]
            result = f"{found.count('slower')} of {len(found)} cells"
            rows.append(Row(f"A planted {percent}%, caught at the 5% threshold", result))
    return rows


def _stepped(history: History, seed: int) -> tuple[list[str], str]:
    """32 commits with a 10% step. Two, anywhere but at the step, cannot be imported."""
    chance = random.Random(seed)
    step = chance.randrange(1, 32)
    holes = chance.sample([i for i in range(1, 31) if i not in (step - 1, step)], 2)
    work = [None if i in holes else STEPS if i < step else STEPS * 11 // 10 for i in range(32)]
    commits = [history.commit(steps) for steps in work]
    return commits, commits[step]


def _set_up_asv(history: History) -> dict[str, str]:
    """Its environment borrows our torch, and a commit is installed by copying one file."""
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
    start = time.perf_counter()
    command = [sys.executable, "-m", "asv", *words, "--launch-method", "forkserver"]
    done = subprocess.run(command, cwd=history.root, env=env, capture_output=True, text=True)
    return done.stdout + done.stderr, time.perf_counter() - start


def bisects(folder: Path) -> list[Row]:
    history = History(folder / "repo")
    cases = [_stepped(history, seed) for seed in range(10)]
    env = _set_up_asv(history)
    right, seconds = {"ours": 0, "asv": 0}, {"ours": 0.0, "asv": 0.0}
    with neighbours():
        for i, (commits, culprit) in enumerate(cases):
            # asv find takes one benchmark, so both tools are given the same single cell.
            ends = ["--good", commits[0], "--bad", commits[-1]]
            out, spent = _benchcell(history, "bisect", *ends, *_only(i))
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
    history, rows = History(folder / "repo"), []
    base, same, slower = (history.commit(steps) for steps in (STEPS, STEPS, STEPS * 11 // 10))
    env = _set_up_asv(history)
    with neighbours():
        for name, head in (("unchanged code", same), ("a planted 10%", slower)):
            words = ("continuous", "--factor", "1.05", base, head)
            jobs = [_asv(history, env, *words) for _ in range(_ASV_JOBS)]
            if failed := [
                text for text, _ in jobs if "SIGNIFICANTLY" not in text or "failed" in text
            ]:
                raise RuntimeError(failed[0])
            counts = [len(re.findall(r"^\| \+ ", text, re.MULTILINE)) for text, _ in jobs]
            result = (
                f"{sum(counts)} of {len(jobs) * len(CELLS)} cells, in {sum(map(bool, counts))} of "
                f"{len(jobs)} jobs; {sum(s for _, s in jobs) / len(jobs):.0f} s a job"
            )
            rows.append(Row(f"`asv continuous` calls slower, {name}", result))
    return rows
