"""Times eager against copies of itself. The true speed-up is 1, so any difference is error."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from harness import NET, SHAPES, Row, copies, error_p90, import_torch_s, run
from neighbours import neighbours

_TWINS = 5


def _twins(
    folder: Path, groups: int, twins: int, own_templates: int = 0, **settings: Any
) -> tuple[list[dict[str, Any]], float]:
    """Times eager against `twins` copies. Returns their records, and the wall time for a cell.

    If `own_templates` is above 0, each copy gets a template of its own, by way of an environment
    variable. The number changes that variable's length, and with it the memory layout.
    """
    fusers: list[Any] = [{"name": f"twin{i}", "use": "eager"} for i in range(twins)]
    if own_templates:
        for i, twin in enumerate(fusers):
            twin["env"] = {"IDLE": "x" * (own_templates * twins + i)}
    benchmarks = [{"model": NET, "shapes": copies(SHAPES, groups)}]
    manifest = {"fusers": ["eager", *fusers], "benchmarks": benchmarks, **settings}
    records, seconds = run(folder, manifest)
    return [record for record in records if record["speedup"]], seconds / len(records)


def _error(case: str, twins: list[dict[str, Any]], target: float) -> Row:
    error = error_p90([twin["speedup"] for twin in twins])
    measure = f"Error, {case} ({len(twins)} cells)"
    return Row(measure, f"{error:.2%}", f"{target:.1%}", error <= target)


def _coverage(case: str, twins: list[dict[str, Any]]) -> Row:
    held = sum(low <= 1 <= high for low, high in (twin["speedup_interval"] for twin in twins))
    share = held / len(twins)
    result = f"{share:.1%} ({held} of {len(twins)})"
    return Row(f"Intervals that hold the true ratio, {case}", result, "92%", share >= 0.92)


def default(folder: Path) -> list[Row]:
    """Measures the error, the intervals and the wall time with the default settings."""
    before = import_torch_s()
    twins, cell_s = _twins(folder, 40, _TWINS)
    share = cell_s / ((before + import_torch_s()) / 2)
    narrow = sum(t["speedup_interval"][1] / t["speedup"] <= 1.02 for t in twins) / len(twins)
    return [
        _error("default settings", twins, 0.01),
        _coverage("default settings", twins),
        Row(
            "Wall time a cell",
            f"{cell_s:.2f} s, {share:.0%} of `import torch`",
            "40%",
            share <= 0.4,
        ),
        Row("Intervals within 2%", f"{narrow:.1%}", "90%", narrow >= 0.9),
    ]


def busy(folder: Path) -> list[Row]:
    """Measures the error on a busy machine."""
    with neighbours():
        twins, _ = _twins(folder, 8, 3)
    return [_error("beside three neighbours", twins, 0.02)]


def threads(folder: Path) -> list[Row]:
    """Measures the error and the intervals with two threads."""
    twins, _ = _twins(folder, 40, _TWINS, threads=2)
    return [_error("2 threads", twins, 0.025), _coverage("2 threads", twins)]


def templates(folder: Path) -> list[Row]:
    """Measures the error and the intervals when each copy has its own template."""
    # Several runs, because the error of a template is shared by all of its cells.
    twins = [twin for number in range(1, 6) for twin in _twins(folder, 8, _TWINS, number)[0]]
    return [_error("a template each", twins, 0.025), _coverage("a template each", twins)]
