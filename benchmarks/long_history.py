"""Measures the time and the memory that a report on many nights takes."""

from __future__ import annotations

import json
import os
import random
import subprocess
import time
from pathlib import Path
from typing import Any

from harness import BENCHCELL, NET, Row, read_lines, timed
from histories import History

_CELLS, _STEPPING, _NOISE = 100, 10, 0.004


def long_history(folder: Path) -> list[Row]:
    """Each night has a real comparison's line for each cell, with a drawn ratio."""
    history, real = History(folder / "repo"), folder / "real"
    base, _ = history.commit(50), history.commit(50)
    words = ["compare", NET, "--shape=kind=mlp", "--shape=size=128", "--fusers=eager"]
    timed([*BENCHCELL, *words, "--base", base, "--threshold=50%", "--out", real], cwd=history.root)
    line, info = (
        read_lines(real / "comparison.jsonl")[0],
        json.loads((real / "run.json").read_text()),
    )
    (short_s, _), (long_s, memory) = (_report(folder / str(n), n, line, info) for n in (30, 300))
    growth = f"{long_s / short_s:.1f} times ({long_s:.1f} s against {short_s:.1f} s)"
    return [
        Row(
            "A history of 300 nights and 100 cells, over one of 30",
            growth,
            "10",
            long_s <= 10 * short_s,
        ),
        Row("Its memory", f"{memory / 1e6:.0f} MB", "500 MB", memory <= 500e6),
    ]


def _report(
    folder: Path, nights: int, line: dict[str, Any], info: dict[str, Any]
) -> tuple[float, int]:
    chance, cells = random.Random(0), [f"net/copy={cell}/eager" for cell in range(_CELLS)]
    steps = {cell: chance.randrange(1, nights) for cell in cells[:_STEPPING]}
    for night in range(nights):
        (folder / f"{night:03}").mkdir(parents=True)
        head = {
            **info["head"],
            "commit": f"{night + 1:040x}"[::-1],
            "committed": 1_700_000_000 + night,
        }
        started = time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime(1.7e9 + 86_400 * night))
        own = {**info, "head": head, "started": started, "thresholds": dict.fromkeys(cells, 0.05)}
        own |= {"planned": cells} if "planned" in info else {}
        (folder / f"{night:03}/run.json").write_text(json.dumps(own))
        with (folder / f"{night:03}/comparison.jsonl").open("w") as file:
            for cell in cells:
                ratio = chance.gauss(1, _NOISE) * (1.05 if night >= steps.get(cell, nights) else 1)
                drawn = {"time_ratio": ratio, "time_ratio_interval": [ratio / 1.01, ratio * 1.01]}
                sides = {side: {**line[side], "id": cell} for side in ("base", "head")}
                print(json.dumps({**line, "id": cell, **drawn, **sides}), file=file)
    started_at = time.perf_counter()
    process = subprocess.Popen([*BENCHCELL, "report", folder, "--output", folder / "page.html"])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError("the report failed")
    return time.perf_counter() - started_at, usage.ru_maxrss * 1024
