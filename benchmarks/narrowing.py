"""Narrows real faults of torch.compile's, and runs each reproducer without benchcell."""

from __future__ import annotations

import json
import subprocess
import sys
import time
from pathlib import Path

from harness import BENCHCELL, HERE, Row

# Each model's culprit, and the options that it needs.
_SMALL = {
    "warp": ("aten.grid_sampler_2d",),
    "put_then_flip": ("aten.flip",),
    "returns_its_input": ("aten.slice_scatter",),
    "outer_softmax": ("aten._softmax",),
    "running_product": ("aten.cumprod", "--modes=backward"),
    "read_after_write": ("aten.view",),
    "sound": ("",),
}
_BURIED = {"buried_warp": ("aten.grid_sampler_2d",), "buried_put_then_flip": ("aten.flip",)}
_WITHOUT_BENCHCELL = """
import runpy, sys
sys.modules["benchcell"] = sys.modules["benchcell_child"] = None
runpy.run_path(sys.argv[1], run_name="__main__")
"""


def narrow(folder: Path) -> list[Row]:
    return [_row(folder / name, *case) for name, case in _SMALL.items()]


def narrow_buried(folder: Path) -> list[Row]:
    return [_row(folder / name, *case) for name, case in _BURIED.items()]


def _row(out: Path, culprit: str, *options: str) -> Row:
    model, started = f"{HERE / 'planted/compiler_faults.py'}:{out.name}", time.perf_counter()
    subprocess.run([*BENCHCELL, "narrow", model, *options, "--out", out], capture_output=True)
    seconds, found = time.perf_counter() - started, json.loads((out / "narrow.json").read_text())
    if not (found and found[0]["reproducer"]):
        return Row(out.name, "no finding", culprit or "no finding", not (found or culprit))
    one = found[0]
    words = [sys.executable, "-c", _WITHOUT_BENCHCELL, out / one["reproducer"]]
    shown = subprocess.run(words, capture_output=True, text=True)
    reproduces = shown.returncode == 1 and shown.stdout.startswith("torch ")
    best = f"{one['remedies'][0]['speedup']:.2f}x" if one["remedies"] else "none"
    result = (
        f"{', '.join(one['operators'])} of {one['operator_count']}, at {one['stage']}, in "
        f"{one['compilations']} subgraphs and {seconds:.0f} s; best remedy {best}; "
        f"the script exits {shown.returncode}"
    )
    is_met = reproduces and culprit in one["operators"] and len(one["operators"]) <= 4
    return Row(out.name, result, f"at most 4, with {culprit}", is_met)
