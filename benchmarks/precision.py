"""Times eager against twins of itself. The true speed-up is 1, so all that differs is error."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from harness import NET, SHAPES, Row, copies, error_p90, import_torch_s, run
from neighbours import neighbours

_TWINS = 5


def _twins(
    folder: Path, groups: int, twins: int, own_templates: int = 0, **settings: Any
) -> tuple[list[dict[str, Any]], float]:
    """The twins' records, and the wall time a cell."""
    fusers: list[Any] = [{"name": f"twin{i}", "use": "eager"} for i in range(twins)]
    for i, twin in enumerate(fusers if own_templates else ()):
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
    before = import_torch_s()
    twins, cell_s = _twins(folder, 40, _TWINS)
    share = cell_s / ((before + import_torch_s()) / 2)
    narrow = sum(t["speedup_interval"][1] / t["speedup"] <= 1.02 for t in twins) / len(twins)
    return [
        _error("default settings", twins, 0.01),
        _coverage("default settings", twins),
        Row("Wall time a cell", f"{share:.2f} of an import ({cell_s:.2f} s)", "0.4", share <= 0.4),
        Row("Intervals within 2%", f"{narrow:.1%}", "90%", narrow >= 0.9),
    ]


def busy(folder: Path) -> list[Row]:
    with neighbours():
        twins, _ = _twins(folder, 8, 3)
    return [_error("beside three neighbours", twins, 0.02)]


def threads(folder: Path) -> list[Row]:
    twins, _ = _twins(folder, 40, _TWINS, threads=2)
    return [_error("2 threads", twins, 0.025), _coverage("2 threads", twins)]


def templates(folder: Path) -> list[Row]:
    # Several runs, because the error of a template is shared by all of its cells.
    twins = [twin for run in range(1, 6) for twin in _twins(folder, 8, _TWINS, run)[0]]
    return [_error("a template each", twins, 0.025), _coverage("a template each", twins)]
