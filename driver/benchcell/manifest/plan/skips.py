"""Decides whether a skip rule or a skip list applies to a cell."""

from __future__ import annotations

import platform
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from benchcell_child.contract.outcomes import SkippedBy

from ...cells import Cell, Side, Skip
from ...units import count_text
from ..benchmarks import Benchmark
from ..kinds import SkipRule
from ..skip_lists import Condition
from .rule_index import RuleIndex

_MOST_UNUSED_NAMED = 50


class Rules:
    """The skip rules of all benchmarks. A list that several of them share is indexed once."""

    def __init__(self, benchmarks: Sequence[Benchmark]) -> None:
        lists = {id(rules): rules for benchmark in benchmarks for rules in _lists_of(benchmark)}
        self._indexes = {key: RuleIndex(rules) for key, rules in lists.items()}

    def skip_of(self, benchmark: Benchmark, cell: Cell, axes: Mapping[str, Any]) -> Skip | None:
        """Returns the skip of the first rule that matches this cell, if any does."""
        identity = {"benchmark": cell.benchmark, "fuser": cell.fuser.name, **axes}
        matches = [
            self._indexes[id(rules)].first_match(identity, cell.workload.shape)
            for rules in _lists_of(benchmark)
        ]
        return next((Skip(SkippedBy.RULE, rule.reason) for rule in matches if rule), None)

    def remarks(self) -> Iterator[str]:
        """Notices about the rules that have matched no cell."""
        unused = [rule for index in self._indexes.values() for rule in index.unused()]
        for rule in unused[:_MOST_UNUSED_NAMED]:
            yield f"{rule.place}: this skip rule matches no cell"
        if more := len(unused[_MOST_UNUSED_NAMED:]):
            yield f"and {count_text(more, 'more skip rule')} too"


def _lists_of(benchmark: Benchmark) -> list[Sequence[SkipRule]]:
    return [rules for rules in (benchmark.skips, benchmark.shared_skips) if rules]


def from_skip_lists(benchmark: Benchmark, cell: Cell, side: Side) -> Skip | None:
    """Returns the skip of the first skip list entry that applies to this cell, if any does."""
    for skip_list in benchmark.skip_lists:
        for entry in skip_list.entries.get(_name_in_lists(benchmark), ()):
            if entry.condition in _conditions_met(cell, side):
                return Skip(SkippedBy.SKIP_LIST, entry.reason)
    return None


def _name_in_lists(benchmark: Benchmark) -> str:
    """The benchmark's name without its family, since a list says `resnet18` for `timm:resnet18`."""
    family, colon, name = benchmark.name.partition(":")
    return name if colon and "." not in family else benchmark.name


def _conditions_met(cell: Cell, side: Side) -> set[Condition]:
    """Returns every condition of a skip list that is true of this cell."""
    device = cell.workload.device_kind
    test = "training" if cell.workload.step.grad else "inference"
    conditions: set[Condition] = {("always",), ("device", device), ("test", test)}
    if device == "cpu" and platform.machine() in ("aarch64", "arm64"):
        conditions.add(("device", "cpu_aarch64"))
    if cell.fuser.use == "aoti":
        conditions.add(("export",))
    if _freezes_weights(cell, side):
        conditions.add(("freezing", device))
    return conditions


def _freezes_weights(cell: Cell, side: Side) -> bool:
    fuser = cell.fuser
    for option in ("freezing", "freeze"):  # inductor's name for it, and TorchScript's
        if option in fuser.options:
            return bool(fuser.options[option])
    if "inductor" in fuser.use:
        return ("TORCHINDUCTOR_FREEZING", "1") in side.env
    return fuser.use == "onednn"


def remarks_on_lists(benchmarks: Sequence[Benchmark]) -> Iterator[str]:
    """Notices about skip lists that have keys which benchcell ignores, or that match nothing."""
    by_name, matched = {}, set()
    for benchmark in benchmarks:
        for skip_list in benchmark.skip_lists:
            by_name[skip_list.name] = skip_list
            if _name_in_lists(benchmark) in skip_list.entries:
                matched.add(skip_list.name)
    for name, skip_list in by_name.items():
        if keys := ", ".join(skip_list.unused_keys):
            yield f"{name}: a skip list never changes a workload, so these are not used: {keys}"
        if name not in matched:
            yield f"{name}: this skip list matches no benchmark"
