"""Expands benchmarks into groups: the cells that differ only in fuser."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from benchcell_child.contract.workload import Workload

from ..cells import Cell, Group, Member, Side, Skip
from ..errors import InputError
from ..ids import cell_ids
from ..manifest.benchmarks import Benchmark
from ..manifest.reading import limits
from ..manifest.variants import Variant
from . import skips


def _axes(benchmark: Benchmark) -> tuple[Sequence[Any], ...]:
    b = benchmark
    return b.shapes, b.modes, b.dtypes, b.devices, b.threads, b.dynamic


def _side(benchmark: Benchmark, variant: Variant, python: str) -> Side:
    env = tuple(sorted({**benchmark.env, **dict(variant.env)}.items()))
    # The whole benchmark imports what any variant needs, so that its cells share a template.
    entry, quantizes = benchmark.model.entry, any(v.fuser.quantize for v in benchmark.variants)
    libraries = (*(entry.libraries if entry else ()), *["torchao.quantization"] * quantizes)
    return Side(
        variant.python or python,
        env,
        benchmark.pythonpath,
        benchmark.preload,
        benchmark.allocator,
        libraries=libraries,
    )


def expand(
    benchmarks: Sequence[Benchmark], python: str, all_threads: int, notice: Callable[[str], None]
) -> list[Group]:
    return [group for _, group in expand_each(benchmarks, python, all_threads, notice)]


def expand_each(
    benchmarks: Sequence[Benchmark], python: str, all_threads: int, notice: Callable[[str], None]
) -> Iterator[tuple[Benchmark, Group]]:
    count = sum(math.prod(map(len, _axes(b))) * len(b.variants) for b in benchmarks)
    if count > limits.CELLS:
        raise InputError(f"{count:,} cells is over the limit of {limits.CELLS:,}; split the sweep")
    owners: dict[str, Benchmark] = {}
    unused = {rule.place: rule for benchmark in benchmarks for rule in benchmark.skips}
    for benchmark in benchmarks:
        sides = [_side(benchmark, variant, python) for variant in benchmark.variants]
        for shape, mode, dtype, device, threads, dynamic in itertools.product(*_axes(benchmark)):
            axes = {"mode": mode, "dtype": dtype, "device": device, "threads": threads}
            axes["dynamic"] = dynamic
            workload = Workload(
                benchmark.model.reference,
                shape,
                mode,
                dtype,
                device,
                all_threads if threads == "all" else threads,
                benchmark.seed,
                benchmark.model.folder,
                dynamic,
                benchmark.model.files,
            )
            members = []
            for variant, side in zip(benchmark.variants, sides):
                cell = _cell(benchmark, workload, variant, axes)
                _claim(cell.id, benchmark, owners)
                identity = {"benchmark": cell.benchmark, "fuser": cell.fuser.name, **axes}
                rules = [rule for rule in benchmark.skips if skips.matches(rule, identity, shape)]
                for rule in rules:
                    unused.pop(rule.place, None)
                skip = Skip("rule", rules[0].reason) if rules else None
                members.append(Member(cell, side, skip or skips.listed(benchmark, cell, side)))
            yield benchmark, Group(tuple(members), benchmark.stopping)
    for place in unused:
        notice(f"{place}: this skip rule matches no cell")
    for remark in skips.remarks_on_lists(benchmarks):
        notice(remark)


def _cell(benchmark: Benchmark, workload: Workload, variant: Variant, axes: dict[str, Any]) -> Cell:
    return Cell(
        *cell_ids(benchmark.name, workload.shape, variant.fuser.name, axes),
        benchmark.name,
        workload,
        variant.fuser,
        benchmark.timeout_s,
        benchmark.memory_limit_bytes,
        benchmark.check,
        benchmark.tolerance,
        benchmark.min_snr_db,
    )


def _claim(cell_id: str, benchmark: Benchmark, owners: dict[str, Benchmark]) -> None:
    if owner := owners.get(cell_id):
        fix = f"{owner.place} has it too; give one of them another `name`"
        fix = "remove the repeated shape or value" if owner is benchmark else fix
        raise InputError(f"{benchmark.place}: two cells have the id {cell_id}; {fix}")
    owners[cell_id] = benchmark
