"""Nightly comparisons and runs with known changes, made up without measuring anything."""

import dataclasses
import datetime
import hashlib
import math
from pathlib import Path

from saved_runs import record

from benchcell.results.comparisons import Comparison, Verdict
from benchcell.results.records import to_json, to_line
from benchcell.results.run_info import RunInfo, SavedSide
from benchcell.results.saved import SavedComparison, SavedRun

FIRST_NIGHT = datetime.datetime(2026, 3, 1, 2, tzinfo=datetime.timezone.utc)


def commit(name):
    return hashlib.sha1(str(name).encode()).hexdigest()


def _info(day, **fields):
    started = (FIRST_NIGHT + datetime.timedelta(days=day)).isoformat()
    return RunInfo(**{"started": started, "git_commit": commit(day), **fields})


def compared(name, ratio, half_width=0.01, metrics=None, **head_fields):
    """A comparison's line. In place of a ratio, `ratio` may be the status of a failed head."""
    base = record("eager", name=name, time_s=1e-3)
    if isinstance(ratio, str):
        head = record("eager", name=name, status=ratio, reason="scripted")
        return Comparison(
            id=base.id, verdict=Verdict.BROKEN, reason=f"it is now {ratio}", base=base, head=head
        )
    return Comparison(
        id=base.id,
        verdict=Verdict.SAME,
        time_ratio=ratio,
        time_ratio_interval=(ratio / (1 + half_width), ratio * (1 + half_width)),
        base=base,
        head=dataclasses.replace(base, time_s=1e-3 * ratio, **head_fields),
        metrics=metrics or {},
    )


def night(day, lines, base="v1", head=None, planned=(), **info):
    """A comparison of the day's commit with `base`. `lines` may map names to ratios."""
    if isinstance(lines, dict):
        lines = [compared(name, ratio) for name, ratio in lines.items()]
    fields = {
        "in_turns": True,
        "base": SavedSide(commit=commit(base)),
        "head": SavedSide(commit=commit(day if head is None else head)),
        "thresholds": dict.fromkeys([*(line.id for line in lines), *planned], 0.05),
        "request": {"command": "compare", "targets": "bench.yaml", "base": base, "precision": "1%"},
    }
    return SavedComparison(Path(f"nights/{day:02}"), _info(day, **fields | info), lines)


def run(day, records, folder=None, **info):
    info = _info(
        day,
        request={"command": "run", "targets": "bench.yaml", "quick": True},
        **info,
    )
    return SavedRun(Path(folder or f"nights/{day:02}"), info, records)


def noisy_nights(levels, chance, base_of=lambda day: "v1", noise=0.003, half_width=0.01):
    """`levels` gives each cell's true time on each day. That of any other commit is 1."""
    nights = []
    for day in range(len(next(iter(levels.values())))):
        base = base_of(day)
        lines = []
        for name, times in levels.items():
            ratio = times[day] / (times[base] if isinstance(base, int) else 1)
            lines.append(compared(name, ratio * math.exp(chance.gauss(0, noise)), half_width))
        nights.append(night(day, lines, base))
    return nights


def save(root, folders):
    """Writes the folders under `root`."""
    for saved in folders:
        path = root / saved.folder
        path.mkdir(parents=True)
        (path / "run.json").write_text(to_json(saved.info.to_dict()))
        name = "results.jsonl" if isinstance(saved, SavedRun) else "comparison.jsonl"
        (path / name).write_text("".join(map(to_line, saved.lines)))
