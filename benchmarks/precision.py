"""Times eager against a copy of itself. The true speed-up is 1, so any difference is error."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness import NET, SHAPES, SHORT_SHAPES, Row, copies, error_p90, import_torch_s, run
from neighbours import neighbours

_TWIN = {"name": "twin", "use": "eager"}


def _twins(
    folder: Path,
    shapes: Sequence[dict[str, Any]],
    model: str = NET,
    twin: dict[str, Any] = _TWIN,
    **settings: Any,
) -> tuple[list[dict[str, Any]], float]:
    """Times a group of two for each shape. Returns the twins' records, and the time for a cell."""
    benchmarks = [{"model": model, "shapes": shapes}]
    manifest = {"fusers": ["eager", twin], "benchmarks": benchmarks, **settings}
    records, seconds = run(folder, manifest)
    return [record for record in records if record["speedup"]], seconds / len(records)


def _error(case: str, twins: list[dict[str, Any]], target: float) -> Row:
    error = error_p90([twin["speedup"] for twin in twins])
    measure = f"Error, {case} ({len(twins)} twins)"
    return Row(measure, f"{error:.2%}", f"{target:.1%}", error <= target)


def _coverage(case: str, twins: list[dict[str, Any]]) -> Row:
    held = sum(low <= 1 <= high for low, high in (twin["speedup_interval"] for twin in twins))
    share = held / len(twins)
    result = f"{share:.1%} ({held} of {len(twins)})"
    return Row(f"Intervals that hold the true ratio, {case}", result, "92%", share >= 0.92)


def default(folder: Path) -> list[Row]:
    """Measures the error, the intervals and the wall time with the default settings."""
    rows, all_twins = [], []
    for case, shapes, error_target, share_target in (
        ("calls under 0.3 ms", SHORT_SHAPES, 0.003, 0.3),
        ("calls up to 3 ms", SHAPES, 0.005, 0.3),
    ):
        twins, cell_s, import_s = [], 0.0, import_torch_s() / 3
        for _ in range(2):  # in two runs, so that the imports sample the machine's speed throughout
            half, seconds = _twins(folder, copies(shapes, 50))
            twins, cell_s = twins + half, cell_s + seconds / 2
            import_s += import_torch_s() / 3
        share = cell_s / import_s
        result = f"{cell_s:.2f} s, {share:.0%} of `import torch`"
        rows.append(_error(case, twins, error_target))
        rows.append(
            Row(f"Wall time a cell, {case}", result, f"{share_target:.0%}", share <= share_target)
        )
        all_twins += twins
    return [*rows, _coverage("default settings", all_twins)]


def busy(folder: Path) -> list[Row]:
    """Measures the error on a busy machine."""
    with neighbours():
        twins, _ = _twins(folder, copies(SHAPES, 16))
    return [_error("beside three neighbours", twins, 0.02)]


def threads(folder: Path) -> list[Row]:
    """Measures the error and the intervals with two threads."""
    twins, _ = _twins(folder, copies(SHAPES, 40), threads=2)
    return [_error("2 threads", twins, 0.025), _coverage("2 threads", twins)]


def templates(folder: Path) -> list[Row]:
    """Measures the error and the intervals when the twin has its own template."""
    twins = []
    # Several runs, because the error of a template is shared by all of its cells. The variable's
    # length changes the template's memory layout.
    for number in range(1, 6):
        twin = {**_TWIN, "env": {"IDLE": "x" * 7 * number}}
        twins += _twins(folder, SHAPES, twin=twin)[0]
    return [_error("a template each", twins, 0.025), _coverage("a template each", twins)]
