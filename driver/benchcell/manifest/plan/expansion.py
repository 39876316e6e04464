"""Expands benchmarks into groups. A group holds the cells that differ only in fuser."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from benchcell_child.contract.catalogue import fuser_entry
from benchcell_child.contract.model_catalogue import has_checkpoints
from benchcell_child.contract.suites import Suite
from benchcell_child.contract.workload import REDUCED_DTYPES, Fuser, Workload

from ...cells import Cell, Group, Member, Side
from ...errors import InputError, without_repeats
from ...ids import GroupIds
from ..benchmarks import Benchmark
from ..requirements import names_of
from ..texts import read_texts
from ..variants import Variant
from . import skips
from .suites import Collect, Suites, cannot_collect


def expand(
    benchmarks: Sequence[Benchmark],
    python: str,
    cpu_count: int,
    notice: Callable[[str], None],
    quick: bool = False,
    collect: Collect = cannot_collect,
) -> list[Group]:
    """Plans every group. `cpu_count` is what `threads: all` means on this machine."""
    suites = Suites(benchmarks, collect)
    groups = [one for _, one in expand_each(benchmarks, python, cpu_count, notice, suites, quick)]
    for error in suites.why_empty.values():
        raise error
    return groups


def expand_each(
    benchmarks: Sequence[Benchmark],
    python: str,
    cpu_count: int,
    notice: Callable[[str], None],
    suites: Suites,
    quick: bool = False,
) -> Iterator[tuple[Benchmark, Group]]:
    """Does what `expand` does, and gives each group together with its benchmark."""
    owners: dict[str, Benchmark] = {}
    rules, notice = skips.Rules(benchmarks), without_repeats(notice)
    for entry in benchmarks:
        sides = [_side(entry, one, python, suites.suite_of(entry)) for one in entry.variants]
        stopping = replace(entry.stopping, quick=quick)
        parts = itertools.product(suites.split(entry, sides[0]), _combinations(entry))
        for benchmark, (shape, axes) in parts:
            members, cells = [], _cells(benchmark, shape, axes, cpu_count, notice)
            for variant, cell, side in zip(benchmark.variants, cells, sides):
                _claim_id(cell.id, benchmark, owners)
                skip = rules.skip_of(benchmark, cell, variant.axes_in(axes))
                skip = skip or skips.from_skip_lists(benchmark, cell, side)
                members.append(Member(cell, side, skip))
            group = Group(tuple(members), stopping)
            is_reduced = any(_reduces_precision(member.cell) for member in members)
            yield entry, with_real_weights(group) if is_reduced else group
    for remark in (*rules.remarks(), *skips.remarks_on_lists(benchmarks)):
        notice(remark)


def _reduces_precision(cell: Cell) -> bool:
    workload = cell.workload
    is_narrow = workload.dtype.startswith(REDUCED_DTYPES) or workload.baseline_dtype == "float64"
    return is_narrow or cell.by_snr or cell.fuser.quantize is not None


def with_real_weights(group: Group) -> Group:
    """Asks for the real weights of a model by name, unless its shape says which to use.

    A group whose accuracy is reported needs them, because random ones are far easier to round.
    """
    workload = group.members[0].cell.workload
    if not has_checkpoints(workload.model) or "pretrained" in workload.shape:
        return group
    return group.with_each(lambda member: member.with_workload(real_weights=True))


def _axes(benchmark: Benchmark) -> dict[str, Sequence[Any]]:
    """The values of each axis besides shape and fuser, by the axis's field in Workload."""
    return {
        "mode": benchmark.modes,
        "dtype": benchmark.dtypes,
        "device": benchmark.devices,
        "threads": benchmark.threads,
        "dynamic": benchmark.dynamic,
    }


def _combinations(benchmark: Benchmark) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Each group's shape, and its value on each axis."""
    axes = _axes(benchmark)
    for shape, *values in itertools.product(benchmark.shapes, *axes.values()):
        yield shape, dict(zip(axes, values))


def _needs_torchao(fuser: Fuser) -> bool:
    return bool(fuser.quantize) and not getattr(fuser_entry(fuser.use), "own_schemes", None)


def _side(benchmark: Benchmark, variant: Variant, python: str, suite: Suite | None) -> Side:
    # Every variant imports the libraries that any of them needs, so that they share a template.
    libraries = list(benchmark.model.entry.libraries) if benchmark.model.entry else []
    if any(_needs_torchao(other.fuser) for other in benchmark.variants):
        libraries.append("torchao.quantization")
    if any(other.fuser.use in ("onnxruntime", "openvino") for other in benchmark.variants):
        libraries.append("onnxscript")  # the exporter, which is slow to import
    return Side(
        python=variant.python or python,
        env=tuple(sorted({**benchmark.env, **dict(variant.env)}.items())),
        libraries=tuple(libraries),
        requirements=variant.requirements,
        packages=names_of(text for other in benchmark.variants for text in other.requirements),
        suite=suite,
        **benchmark.side_fields,
    )


def _cells(
    benchmark: Benchmark,
    shape: dict[str, Any],
    axes: dict[str, Any],
    cpu_count: int,
    notice: Callable[[str], None],
) -> Iterator[Cell]:
    """The cells of one group: one for each variant."""
    baseline_dtype = benchmark.variants[0].axes_in(axes)["dtype"]
    ids = GroupIds(benchmark.name, None if benchmark.model.tests else shape, axes)
    texts: tuple[str, ...] = ()
    if benchmark.model.entry and "texts" in shape:
        path = benchmark.model.files[shape["texts"]]
        texts = read_texts(path, shape.get("batch", 1), notice)
    for variant in benchmark.variants:
        own = variant.axes_in(axes)
        all_threads = own["threads"] == "all"
        workload = Workload(
            model=benchmark.model.reference,
            folder=benchmark.model.folder,
            files=benchmark.model.files,
            shape=shape,
            texts=texts,
            **{**own, "threads": cpu_count if all_threads else own["threads"]},
            baseline_dtype=None if own["dtype"] == baseline_dtype else baseline_dtype,
            **benchmark.workload_fields,
        )
        if not workload.step.adds_update:  # the optimiser is not used, and must not change a hash
            workload = replace(workload, optimizer=Workload.optimizer)
        bounds = {"tolerance": variant.tolerance, "min_snr_db": variant.min_snr_db}
        fields = {name: bound for name, bound in bounds.items() if bound is not None}
        yield Cell(
            id=ids.cell(variant.fuser.name),
            full_id=ids.cell_in_full(variant.fuser.name),
            group=ids.group,
            benchmark=benchmark.name,
            workload=workload,
            fuser=variant.fuser,
            all_threads=all_threads,
            by_snr=variant.min_snr_db is not None,
            replaced_axes=tuple((axis, str(axes[axis])) for axis in own if own[axis] != axes[axis]),
            **{**benchmark.cell_fields, **fields},
        )


def _claim_id(cell_id: str, benchmark: Benchmark, owners: dict[str, Benchmark]) -> None:
    """Records which benchmark has this id, and raises if another cell has it already."""
    owner = owners.get(cell_id)
    if owner is None:
        owners[cell_id] = benchmark
        return
    if owner is benchmark:
        fix = "remove the repeated shape or value"
    else:
        fix = f"{owner.place} has it too; give one of them another `name`"
    raise InputError(f"{benchmark.place}: two cells have the id {cell_id}; {fix}")
