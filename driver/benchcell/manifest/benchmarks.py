"""Settles each benchmark's settings: an option beats the benchmark, which beats the top."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from benchcell_child.contract.catalogue import DEVICES, DTYPE_ALIASES, FUSERS
from benchcell_child.contract.workload import Fuser

from ..cells import Stopping
from ..errors import InputError, nearest
from . import shapes
from .models import Model, resolve_model
from .reading import quantities, text
from .reading.document import Value
from .skip_lists import SkipList, read_skip_list
from .variants import Variant, read_env, resolve_variant

_Setting = TypeVar("_Setting")

_DEFAULT_FUSERS = tuple(Variant(Fuser(name, name)) for name in ("eager", "inductor"))


@dataclass(frozen=True)
class SkipRule:
    place: str
    reason: str
    shape: dict[str, Any]
    axes: dict[str, tuple[Any, ...]]


@dataclass(frozen=True)
class Benchmark:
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
    timeout_s: float
    memory_limit_bytes: int | None
    stopping: Stopping
    threshold: float
    check: bool
    tolerance: float | None
    min_snr_db: float | None
    allocator: str
    env: dict[str, str]
    pythonpath: tuple[str, ...]
    preload: tuple[str, ...]
    seed: int
    skips: tuple[SkipRule, ...]
    skip_lists: tuple[SkipList, ...]


def _data(value: Value) -> Any:
    return value.data


def _dtype(value: Value) -> str:
    return str(DTYPE_ALIASES.get(value.data, value.data))


def _device(value: Value) -> str:
    name = value.data.lower().replace(" ", "")
    kind = name.partition(":")[0]
    hint = "did you mean 'cuda'?" if kind == "gpu" else nearest(kind, DEVICES)
    # An unknown name may be a plug-in's device, unless it looks like a slip.
    slip = kind not in DEVICES and hint.startswith("did")
    if slip or not re.fullmatch(r"[a-z_]+(:\d+)?", name) or name.startswith("cpu:"):
        raise value.error(f"{value.data!r} is not a device; {hint}")
    return str(name)


def _folder(value: Value) -> str:
    path = text.locate(value.data, value.source.folder)
    found = value.source.places.folder(path)
    if found is None:
        raise value.error(f"there is no folder {text.shown(path)}")
    return str(found)


def _skip_rule(rule: Value) -> SkipRule:
    readers: dict[str, Callable[[Value], Any]] = {"dtype": _dtype, "device": _device}
    axes = {
        axis: tuple(map(readers.get(axis, _data), rule[axis].listed()))
        for axis in rule.data
        if axis not in ("reason", "shape")
    }
    return SkipRule(rule.place, rule.data["reason"], rule.data.get("shape", {}), axes)


def _variants(layers: Sequence[Value], declared: dict[str, Value]) -> tuple[Variant, ...]:
    fusers = next((layer["fusers"] for layer in layers if "fusers" in layer.data), None)
    if fusers is None:
        return _DEFAULT_FUSERS
    variants: list[Variant] = []
    for entry in fusers.listed():
        named = declared.get(entry.data) if isinstance(entry.data, str) else None
        variants.append(resolve_variant(named or entry, tuple(declared)))
        if variants[-1].fuser.name in (earlier.fuser.name for earlier in variants[:-1]):
            raise entry.error(
                f"{variants[-1].fuser.name!r} is listed twice, so two cells would have one id; "
                "to time it against itself, add a variant with another name"
            )
    return tuple(variants)


def _declared(layers: Sequence[Value]) -> dict[str, Value]:
    """What `fusers` lists, by name: the variants, and the user's functions. The last wins."""
    entries = [e for layer in layers if "fusers" in layer.data for e in layer["fusers"].listed()]
    return {
        entry.data["name"] if isinstance(entry.data, dict) else entry.data: entry
        for entry in entries
        if isinstance(entry.data, dict) or ".py:" in entry.data
    }


def read_benchmarks(
    manifest: Value, options: Value, quick: bool, notice: text.Notice
) -> list[Benchmark | InputError]:
    """A benchmark that cannot be read gives its error: one side of a comparison may lack it."""
    entries = manifest["benchmarks"].listed()
    everywhere = _declared([*entries, manifest])
    found: list[Benchmark | InputError] = []
    for entry in entries:
        layers = (options, entry, manifest)
        # A bare name in the manifest means the built-in fuser; in --fusers, the manifest's own.
        declared = {**everywhere, **_declared([manifest, entry])}
        if "fusers" not in options.data:
            declared = {k: v for k, v in declared.items() if k not in FUSERS}
        try:
            found.append(_benchmark(entry, layers, _variants(layers, declared), quick, notice))
        except InputError as error:
            found.append(error)
    return found


def _benchmark(
    entry: Value,
    layers: Sequence[Value],
    variants: tuple[Variant, ...],
    quick: bool,
    notice: text.Notice,
) -> Benchmark:
    def one(key: str, default: _Setting, read: Callable[[Value], _Setting] = _data) -> _Setting:
        return next((read(layer[key]) for layer in layers if key in layer.data), default)

    def many(key: str, *default: Any, read: Callable[[Value], Any] = _data) -> tuple[Any, ...]:
        return one(key, default, lambda value: tuple(map(read, value.listed())))

    model = resolve_model(entry["model"])
    no_shape = Value({}, entry.source, entry.steps)
    return Benchmark(
        place=entry.place,
        name=entry.data.get("name", model.name),
        model=model,
        shapes=tuple(shapes.expand(one("shapes", no_shape, lambda v: v), model, notice)),
        variants=variants,
        modes=many("modes", "eval"),
        dtypes=many("dtypes", "native", read=_dtype),
        devices=many("devices", "cpu", read=_device),
        threads=many("threads", 1),
        dynamic=many("dynamic", "static"),
        timeout_s=one("timeout", 300.0, quantities.duration),
        memory_limit_bytes=one("memory_limit", None, quantities.size),
        stopping=Stopping(
            quick,
            one("precision", Stopping.precision, quantities.share),
            one("budget", Stopping.budget_s, lambda v: quantities.duration(v, may_be_zero=True)),
        ),
        threshold=one("threshold", 0.05, quantities.share),
        check=one("check", True),
        tolerance=one("tolerance", None),
        min_snr_db=one("min_snr_db", None),
        allocator=one("allocator", "steady"),
        env={k: v for layer in reversed(layers) for k, v in read_env(layer.get("env")).items()},
        pythonpath=many("pythonpath", read=_folder),
        preload=many("preload"),
        seed=one("seed", 0),
        skip_lists=many("skip_lists", read=lambda path: read_skip_list(path, notice)),
        skips=tuple(
            _skip_rule(rule)
            for layer in layers
            if "skip" in layer.data
            for rule in layer["skip"].listed()
        ),
    )
