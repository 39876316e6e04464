"""Measures how often `compare` is right on a busy machine, and asv likewise."""

from __future__ import annotations

import re
from pathlib import Path
from statistics import fmean
from typing import Any

from harness import Row, read_lines
from histories import CELLS, STEPS, History
from in_repository import run_asv, run_benchcell, select_cell, set_up_asv
from neighbours import busy_loops, neighbours, two_at_a_time

_ASV_JOBS = 10
_FINE_STEPS = 100  # so that three more are 3% more work


def _compare(history: History, base: str, head: str, *flags: str) -> tuple[list[Any], float]:
    out, seconds = run_benchcell(history, "compare", "--base", base, "--head", head, *flags)
    return read_lines(out / "comparison.jsonl"), seconds


def fine(folder: Path) -> list[Row]:
    """Compares at a threshold of 2%, beside two busy loops on each core.

    Each job times one cell, so that a catch in one cell cannot hide a miss in another.
    """
    history = History(folder / "repo")
    commits = [history.commit(_FINE_STEPS) for _ in range(41)]
    slower = history.commit(_FINE_STEPS + 3)

    def job(case: tuple[int, str]) -> tuple[dict[str, Any], float]:
        number, head = case
        flags = ["--threshold", "2%", *select_cell(number)]
        (line,), seconds = _compare(history, commits[number], head, *flags)
        return line, seconds

    with busy_loops(2):
        planted = two_at_a_time(job, [(number, slower) for number in range(20)])
        unchanged = two_at_a_time(job, enumerate(commits[1:]))
    caught = sum(line["verdict"] == "slower" for line, _ in planted)
    verdicts = [line["verdict"] for line, _ in unchanged]
    alarms = sum(verdict not in ("same", "inconclusive") for verdict in verdicts)
    worst = max(abs(line["time_ratio"] - 1) for line, _ in unchanged)
    return [
        Row("A planted 3%, caught at a threshold of 2%", f"{caught} of 20", "19", caught >= 19),
        Row("False alarms, 40 jobs of unchanged code", str(alarms), "0", alarms == 0),
        Row("Of those, `inconclusive`", str(verdicts.count("inconclusive"))),
        Row("Largest error of a ratio", f"{worst:.1%}"),
        Row("Wall time a job", f"{fmean(seconds for _, seconds in planted + unchanged):.0f} s"),
    ]


def continuous(folder: Path) -> list[Row]:
    """Counts the cells that `asv continuous` calls slower, with and without a slow-down."""
    history, rows = History(folder / "repo"), []
    base, same, slower = (history.commit(steps) for steps in (STEPS, STEPS, STEPS * 11 // 10))
    env = set_up_asv(history)
    with neighbours():
        for name, head in (("unchanged code", same), ("a planted 10%", slower)):
            words = ("continuous", "--factor", "1.05", base, head)
            jobs = [run_asv(history, env, *words) for _ in range(_ASV_JOBS)]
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
