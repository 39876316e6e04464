"""Measures the output check: false results caught, sound cells flagged, and what it costs."""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

from harness import BENCHCELL, HERE, NET, SHAPES, Row, copies, read_lines, run, write_manifest
from planted_cells import FALSE_RESULTS, SOUND_RESULTS, Planted, manifest_of

_COST_TARGET = 0.15


def checks(folder: Path) -> list[Row]:
    """Counts the planted false results that are caught, and the sound cells that are flagged."""
    missed, flagged = _mistakes(folder, FALSE_RESULTS), _mistakes(folder, SOUND_RESULTS)
    caught = f"{len(FALSE_RESULTS) - missed} of {len(FALSE_RESULTS)}"
    return [
        Row("Kinds of false result that are caught", caught, "all", not missed),
        Row("Sound cells that are flagged", f"{flagged} of {len(SOUND_RESULTS)}", "0", not flagged),
    ]


def check_cost(folder: Path) -> list[Row]:
    """Measures how much longer a small cell takes with the check than without."""
    cost, quick_cost = _cost(folder), _cost(folder, "--quick")
    return [
        Row(
            "Wall time of a small cell with the whole check, over `check: false`",
            f"{cost:+.0%}",
            f"at most {_COST_TARGET:+.0%}",
            cost <= _COST_TARGET,
        ),
        Row("The same with `--quick`", f"{quick_cost:+.0%}"),
    ]


def _mistakes(folder: Path, cells: list[Planted]) -> int:
    """Runs the cells, and returns how many did not get their right result."""
    path, out = write_manifest(folder, manifest_of(cells))
    subprocess.run([*BENCHCELL, "run", path, "--out", out, "--budget", "0"], capture_output=True)
    records = read_lines(out / "results.jsonl")
    mistakes = {cell.name: text for cell in cells if (text := cell.mistake_in(records))}
    for name, text in mistakes.items():
        print(f"checks: {name}: {text}", file=sys.stderr)
    return len(mistakes)


def _cost(folder: Path, *flags: str) -> float:
    """Runs the same cells with and without the check, in the order ABBA so that drift cancels.

    Without a budget every cell takes the fewest replicates. That leaves chance out of the figure,
    and gives the check its largest share.
    """
    benchmark = {"model": NET, "shapes": copies(SHAPES[:6], 12)}
    seconds = {True: 0.0, False: 0.0}
    for check in (True, False, False, True):
        manifest = {"fusers": ["eager", "jit"], "check": check, "benchmarks": [benchmark]}
        seconds[check] += run(folder, manifest, "--budget", "0", *flags)[1]
    return seconds[True] / seconds[False] - 1


def architectures(folder: Path) -> list[Row]:
    """Counts the false alarms of the output check on real architectures."""
    from planted.architectures import IMAGES, TEXT

    shared = {
        "model": f"{HERE}/planted/architectures.py:small",
        "shapes": {"name": [*TEXT, *IMAGES]},
    }
    benchmarks = [
        {**shared, "fusers": ["eager", "jit", "inductor", "onnxruntime"]},
        {**shared, "fusers": ["eager", "aot_eager", "inductor"], "modes": "train"},
    ]
    path, out = write_manifest(
        folder, {"preload": "transformers.modeling_utils", "benchmarks": benchmarks}
    )
    subprocess.run([*BENCHCELL, "run", path, "--out", out, "--quick"], capture_output=True)
    records = read_lines(out / "results.jsonl")
    alarms = [
        record["id"]
        for record in records
        if record["status"] in ("wrong", "error")
        or any(w["code"] == "fragile" for w in record["warnings"])
    ]
    measure = f"False alarms in {len(records)} cells of {len(TEXT) + len(IMAGES)} architectures"
    return [Row(measure, ", ".join(alarms) or "0", "0", not alarms)]
