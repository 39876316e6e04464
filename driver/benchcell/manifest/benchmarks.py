"""Resolves each benchmark's settings.

A setting is looked up in three layers, in this order: the command's options, the benchmark's own
entry, and the top level of the manifest.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from benchcell_child.contract.catalogue import FUSERS
from benchcell_child.contract.workload import Workload

from ..cells import Cell, Gate, Side, Stopping
from ..errors import InputError
from .kinds import SkipRule
from .models import Model, resolve_model
from .reading.text import Notice
from .reading.values import MOST_CELLS, Steps, Value
from .settings import SETTINGS, Carrier, Layering, Setting
from .shapes import Shape, ShapeReader
from .skip_lists import SkipList, SkipListReader
from .variants import Variant, declared_variants, resolve_variants

_BY_NAME = {setting.name: setting for setting in SETTINGS}
_SHAPES = _BY_NAME["shapes"]
_AXES = [_BY_NAME[name] for name in ("fusers", "modes", "dtypes", "devices", "threads", "dynamic")]


@dataclass(frozen=True)
class Benchmark:
    """One entry of `benchmarks`, with every setting resolved."""

    place: str
    name: str  # for tests, it is empty or comes before each node id
    model: Model
    shapes: tuple[Shape, ...]
    variants: tuple[Variant, ...]
    modes: tuple[str, ...]
    dtypes: tuple[str, ...]
    devices: tuple[str, ...]
    threads: tuple[int | str, ...]
    dynamic: tuple[str, ...]
    threshold: float
    gates: tuple[Gate, ...]
    env: dict[str, str]
    skips: tuple[SkipRule, ...]  # its own, which come first
    shared_skips: tuple[SkipRule, ...]  # the top level's; all its benchmarks have the same tuple
    skip_lists: tuple[SkipList, ...]
    pytest_args: tuple[str, ...]
    stopping: Stopping
    # The settings that the planner passes on unchanged, as keyword arguments of each class.
    cell_fields: dict[str, Any]
    side_fields: dict[str, Any]
    workload_fields: dict[str, Any]


def read_benchmarks(
    manifests: Sequence[Value], options: Value, known_variants: Value, notice: Notice
) -> list[Benchmark | InputError]:
    """Reads every benchmark of the manifests. One that cannot be read gives its error instead.

    The error is not raised, because one side of a comparison may lack a benchmark's files.
    """
    reader = _Reader(notice)
    reader.require_few_enough_cells(
        [(options, entry, manifest) for manifest in manifests for entry in _entries(manifest)]
    )
    benchmarks: list[Benchmark | InputError] = []
    for manifest in manifests:
        declared_anywhere = declared_variants([known_variants, *_entries(manifest), manifest])
        for entry in _entries(manifest):
            declared = {**declared_anywhere, **declared_variants([entry])}
            # A variant may have a built-in fuser's name. That bare name means the built-in fuser
            # in the manifest, but the variant in --fusers.
            if "fusers" not in options.data:
                for name in FUSERS:
                    declared.pop(name, None)
            try:
                benchmarks.append(reader.benchmark(entry, (options, entry, manifest), declared))
            except InputError as error:
                benchmarks.append(error)
    return benchmarks


def _entries(manifest: Value) -> list[Value]:
    return manifest["benchmarks"].listed()


class _Reader:
    """Reads benchmarks. A value or a file that several of them share is parsed only once."""

    def __init__(self, notice: Notice) -> None:
        self._shapes = ShapeReader(notice)
        self._skip_lists = SkipListReader(notice)
        self._parsed: dict[tuple[int, Steps], Any] = {}

    def require_few_enough_cells(self, all_layers: Sequence[Sequence[Value]]) -> None:
        """Counts the benchmarks' cells without expanding them, and raises at the limit."""
        total = 0
        for number, layers in enumerate(all_layers, 1):
            entry = layers[1]
            count = math.prod(_length(setting, layers) for setting in _AXES)
            try:
                if shapes := _given(_SHAPES, layers):
                    count *= self._shapes.count(shapes[0], resolve_model(entry["model"]))
            except InputError:
                continue  # `benchmark` gives this error again
            total += count
            if total > MOST_CELLS:
                so_far = "" if number == len(all_layers) else " up to this benchmark"
                raise entry.error(
                    f"{total:,} cells{so_far} is over the limit of {MOST_CELLS:,}; split the sweep"
                )

    def benchmark(
        self, entry: Value, layers: Sequence[Value], declared: dict[str, Value]
    ) -> Benchmark:
        fields: dict[Carrier | None, dict[str, Any]] = defaultdict(dict)
        for setting in SETTINGS:
            destination = setting.destination
            fields[destination.carrier][destination.field] = self._resolve(setting, layers)
        # Three settings are still unparsed: they need the declared variants, the model or a file.
        planned = fields[None]
        model = resolve_model(entry["model"])
        if model.tests:
            planned |= _defaults_of_tests(layers, planned)
        variants = resolve_variants(planned.pop("variants"), declared)
        given_shapes = planned.pop("shapes") or Value({}, entry.source, entry.steps)
        skip_list_paths = planned.pop("skip_lists")
        _, skips, shared_skips = planned.pop("skips")
        return Benchmark(
            place=entry.place,
            name=entry.data.get("name", "" if model.tests else model.name),
            model=model,
            shapes=tuple(self._shapes.expand(given_shapes, model)),
            variants=variants,
            skips=skips,
            shared_skips=shared_skips,
            skip_lists=tuple(map(self._skip_lists.read, skip_list_paths)),
            stopping=Stopping(**fields[Stopping]),
            cell_fields=fields[Cell],
            side_fields=fields[Side],
            workload_fields=fields[Workload],
            **planned,
        )

    def _resolve(self, setting: Setting, layers: Sequence[Value]) -> Any:
        """A setting's parsed value. `layers` starts with the one that has the highest priority."""
        if setting.layering is Layering.ADD:  # kept apart, since joining would copy shared lists
            given = (layer.get(setting.name) for layer in layers)
            return [self._parse(setting, value) if value else () for value in given]
        values = _given(setting, layers)
        if not values:
            return setting.destination.default
        if setting.layering is Layering.MERGE:
            parsed = (self._parse(setting, value) for value in reversed(values))
            return {key: item for mapping in parsed for key, item in mapping.items()}
        if setting.layering is Layering.ADJUST:
            adjusted = setting.destination.default
            for value in reversed(values):
                adjusted = self._parse(setting, value)(adjusted)
            return adjusted
        return self._parse(setting, values[0])

    def _parse(self, setting: Setting, value: Value) -> Any:
        if value.key not in self._parsed:
            self._parsed[value.key] = setting.kind.parse(value)
        return self._parsed[value.key]


def _defaults_of_tests(layers: Sequence[Value], planned: dict[str, Any]) -> dict[str, Any]:
    """Returns the values with which tests run as they are written, for the axes that are unset."""
    for name, option in (("devices", "device"), ("dynamic", "shapes")):
        if planned[name] != _BY_NAME[name].destination.default:
            raise _given(_BY_NAME[name], layers)[0].error(
                f"a test chooses its own {option}; pass its options with `pytest_args`"
            )
    defaults = ((_BY_NAME["fusers"], ("eager",)), (_BY_NAME["modes"], ("call",)))
    return {one.destination.field: x for one, x in defaults if not _given(one, layers)}


def _given(setting: Setting, layers: Sequence[Value]) -> list[Value]:
    return [layer[setting.name] for layer in layers if setting.name in layer.data]


def _length(axis: Setting, layers: Sequence[Value]) -> int:
    given = _given(axis, layers)
    values = given[0].data if given else axis.destination.default
    return len(values) if isinstance(values, (list, tuple)) else 1
