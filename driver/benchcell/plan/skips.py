"""Which rule or skip list, if any, skips a cell."""

from __future__ import annotations

import platform
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..cells import Cell, Side, Skip
from ..manifest.benchmarks import Benchmark
from ..manifest.kinds import SkipRule


def matches(rule: SkipRule, identity: Mapping[str, Any], shape: Mapping[str, Any]) -> bool:
    folded = {key.lower(): value for key, value in shape.items()}
    return all(
        any(_is(axis, identity[axis], value) for value in wanted)
        for axis, wanted in rule.axes.items()
    ) and all(
        key.lower() in folded and _holds(wanted, shape.get(key, folded[key.lower()]))
        for key, wanted in rule.shape.items()
    )


def _is(axis: str, actual: Any, wanted: Any) -> bool:
    if axis == "device" and wanted == actual.partition(":")[0]:
        return True
    return bool(actual == wanted or (isinstance(wanted, str) and actual == wanted.lower()))


def _holds(wanted: Any, actual: Any) -> bool:
    return bool(wanted == actual or (isinstance(wanted, list) and actual in wanted))


def _listed_name(benchmark: Benchmark) -> str:
    family, colon, name = benchmark.name.partition(":")
    return name if colon and "." not in family else benchmark.name


def _conditions(cell: Cell, side: Side) -> set[tuple[str, ...]]:
    device, fuser = cell.workload.device.partition(":")[0], cell.fuser
    test = "inference" if cell.workload.mode == "eval" else "training"
    held: set[tuple[str, ...]] = {("always",), ("device", device), ("test", test)}
    if device == "cpu" and platform.machine() in ("aarch64", "arm64"):
        held.add(("device", "cpu_aarch64"))
    if fuser.use == "aoti":
        held.add(("export",))
    by_variable = "inductor" in fuser.use and ("TORCHINDUCTOR_FREEZING", "1") in side.env
    if fuser.options.get(
        "freezing", fuser.options.get("freeze", by_variable or fuser.use == "onednn")
    ):
        held.add(("freezing", device))
    return held


def listed(benchmark: Benchmark, cell: Cell, side: Side) -> Skip | None:
    for skip_list in benchmark.skip_lists:
        for entry in skip_list.entries.get(_listed_name(benchmark), ()):
            if entry.condition in _conditions(cell, side):
                return Skip("skip-list", entry.reason)
    return None


def remarks_on_lists(benchmarks: Sequence[Benchmark]) -> Iterator[str]:
    used = [(one, _listed_name(b) in one.entries) for b in benchmarks for one in b.skip_lists]
    for name, skip_list in {one.name: one for one, _ in used}.items():
        if keys := ", ".join(skip_list.unused_keys):
            yield f"{name}: a skip list never changes a workload, so these are not used: {keys}"
        if not any(matched for one, matched in used if one.name == name):
            yield f"{name}: this skip list matches no benchmark"
