"""Resolves each benchmark's settings.

A setting is looked up in three layers, in this order: the command's options, the benchmark's own
entry, and the top level of the manifest.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from benchcell_child.contract.catalogue import FUSERS
from benchcell_child.contract.workload import Workload

from ..cells import Cell, Gate, Side, Stopping
from ..errors import InputError
from . import shapes
from .kinds import SkipRule
from .models import Model, resolve_model
from .reading.text import Notice
from .reading.values import Value
from .settings import SETTINGS, Carrier, Layering, Setting
from .skip_lists import SkipList, read_skip_list
from .variants import Variant, declared_variants, resolve_variants


@dataclass(frozen=True)
class Benchmark:
    """One entry of `benchmarks`, with every setting resolved."""

    place: str
    name: str
    model: Model
    shapes: tuple[shapes.Shape, ...]
    variants: tuple[Variant, ...]
    modes: tuple[str, ...]
    dtypes: tuple[str, ...]
    devices: tuple[str, ...]
    threads: tuple[int | str, ...]
    dynamic: tuple[str, ...]
    threshold: float
    gates: tuple[Gate, ...]
    env: dict[str, str]
    skips: tuple[SkipRule, ...]
    skip_lists: tuple[SkipList, ...]
    stopping: Stopping
    # The settings that the planner passes on unchanged, as keyword arguments of each class.
    cell_fields: dict[str, Any]
    side_fields: dict[str, Any]
    workload_fields: dict[str, Any]


def read_benchmarks(
    manifest: Value, options: Value, notice: Notice
) -> list[Benchmark | InputError]:
    """Reads every benchmark of a manifest. One that cannot be read gives its error instead.

    The error is not raised, because one side of a comparison may lack a benchmark's files.
    """
    entries = manifest["benchmarks"].listed()
    declared_anywhere = declared_variants([*entries, manifest])
    benchmarks: list[Benchmark | InputError] = []
    for entry in entries:
        declared = {**declared_anywhere, **declared_variants([manifest, entry])}
        # A variant may have a built-in fuser's name. That bare name means the built-in fuser in
        # the manifest, but the variant in --fusers.
        if "fusers" not in options.data:
            declared = {name: value for name, value in declared.items() if name not in FUSERS}
        try:
            benchmarks.append(_read_benchmark(entry, (options, entry, manifest), declared, notice))
        except InputError as error:
            benchmarks.append(error)
    return benchmarks


def _read_benchmark(
    entry: Value, layers: Sequence[Value], declared: dict[str, Value], notice: Notice
) -> Benchmark:
    fields: dict[Carrier | None, dict[str, Any]] = defaultdict(dict)
    for setting in SETTINGS:
        fields[setting.destination.carrier][setting.destination.field] = _resolve(setting, layers)
    # Three settings are still unparsed: they need the declared variants, the model or a file.
    planned = fields[None]
    variants = resolve_variants(planned.pop("variants"), declared)
    model = resolve_model(entry["model"])
    given_shapes = planned.pop("shapes") or Value({}, entry.source, entry.steps)
    skip_list_paths = planned.pop("skip_lists")
    return Benchmark(
        place=entry.place,
        name=entry.data.get("name", model.name),
        model=model,
        shapes=tuple(shapes.expand(given_shapes, model, notice)),
        variants=variants,
        skip_lists=tuple(read_skip_list(path, notice) for path in skip_list_paths),
        stopping=Stopping(**fields[Stopping]),
        cell_fields=fields[Cell],
        side_fields=fields[Side],
        workload_fields=fields[Workload],
        **planned,
    )


def _resolve(setting: Setting, layers: Sequence[Value]) -> Any:
    """A setting's parsed value. `layers` starts with the one that has the highest priority."""
    values = [layer[setting.name] for layer in layers if setting.name in layer.data]
    parse = setting.kind.parse
    if not values:
        return setting.destination.default
    if setting.layering is Layering.MERGE:
        return {key: item for value in reversed(values) for key, item in parse(value).items()}
    if setting.layering is Layering.ADD:
        return tuple(item for value in values for item in parse(value))
    return parse(values[0])
