"""Measures how often `compare` is right on a busy machine, and asv likewise."""

from __future__ import annotations

import itertools
import re
from pathlib import Path
from typing import Any

from harness import Row, read_lines
from histories import CELLS, STEPS, History
from in_repository import run_asv, run_benchcell, select_cell, set_up_asv
from neighbours import neighbours

_ASV_JOBS = 10


def _compare(history: History, base: str, head: str, *flags: str) -> tuple[list[Any], float]:
    out, seconds = run_benchcell(history, "compare", "--base", base, "--head", head, *flags)
    return read_lines(out / "comparison.jsonl"), seconds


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
            _compare(history, base, head, *select_cell(i))[0][0]["verdict"] for i in range(20)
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
