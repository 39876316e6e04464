"""Reads what the command line names: manifests, shipped manifests, models, and options."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path

from benchcell_child.contract.catalogue import FUSERS
from benchcell_child.contract.model_catalogue import MODELS

from ..errors import InputError, nearest
from . import schema
from .benchmarks import Benchmark, read_benchmarks
from .models import is_built_in
from .reading import document, nodes, text
from .reading.document import COMMAND_LINE, Source, Value
from .reading.nodes import Node


def shipped_manifests() -> dict[str, Path]:
    folder = Path(str(resources.files("benchcell.shipped")))
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def read_targets(
    targets: Sequence[str],
    options: Mapping[str, Sequence[str]],
    quick: bool,
    notice: text.Notice,
    places: text.PathResolver,
) -> list[Benchmark | InputError]:
    """`options` holds what was typed for each setting that the command line replaces."""
    typed = Node({key: _typed(key, words) for key, words in options.items() if words})
    overrides = document.read(Source(COMMAND_LINE, Path.cwd(), typed, places), schema.OVERRIDES)
    manifests = [_manifest(target, notice, places) for target in targets or ["default"]]
    return [found for one in manifests for found in read_benchmarks(one, overrides, quick, notice)]


def load_targets(
    targets: Sequence[str], options: Mapping[str, Sequence[str]], quick: bool, notice: text.Notice
) -> list[Benchmark]:
    benchmarks = []
    for found in read_targets(targets, options, quick, notice, text.PathResolver()):
        if isinstance(found, InputError):
            raise found
        benchmarks.append(found)
    return benchmarks


def manifest_path(target: str, places: text.PathResolver) -> Path | None:
    """None for a model."""
    path, shipped = text.locate(target, Path.cwd()), shipped_manifests()
    stored = places.manifest(path)
    if stored.exists() and not stored.is_dir() and path.suffix != ".py":
        return path
    if target.lower() in shipped:
        return shipped[target.lower()]
    if is_built_in(target) or ":" in target or path.suffix == ".py":
        return None
    if path.is_dir():
        raise InputError(f"{target} is a folder; name a manifest in it")
    if path.suffix or "/" in target:
        raise InputError(text.missing(path))
    if target in FUSERS:
        raise InputError(f"{target!r} is a fuser, not a target; list fusers as --fusers eager,te")
    raise InputError(
        f"{target!r} is not a file, a shipped manifest or a built-in model; "
        + nearest(target, [*shipped, *MODELS])
    )


def _manifest(target: str, notice: text.Notice, places: text.PathResolver) -> Value:
    if path := manifest_path(target, places):
        name, content = text.shown(path), text.read_text(places.manifest(path), notice)
        source = Source(name, path.parent, nodes.parse(content, name), places)
    else:
        root = Node({"benchmarks": Node({"model": Node(target)})})
        source = Source(COMMAND_LINE, Path.cwd(), root, places)
    return document.read(source, schema.MANIFEST)


def _typed(key: str, words: Sequence[str]) -> Node:
    if key == "shapes":
        return _typed_shapes(words)
    if "anyOf" in schema.SETTINGS[key]:
        return Node([Node(word) for given in words for word in given.split(",")])
    return Node(words[-1])


def _typed_shapes(words: Sequence[str]) -> Node:
    """`batch=1,8 seq=128`, in one word or several, is the mapping {batch: [1, 8], seq: 128}."""
    if len(words) == 1 and words[0].startswith(("{", "[")):
        return nodes.parse(words[0], "--shape")
    if len(words) == 1 and "=" not in words[0] and Path(words[0]).suffix:
        return Node(words[0])
    axes: dict[str, Node] = {}
    for word in words:
        before, *parts = re.split(r"(?:^|[,\s]+)([^\W\d]\w*)\s*=", word.strip())
        if before or not parts:
            raise InputError(f"--shape: {word!r} must be KEY=VALUES, as in batch=1,8")
        for key, values in zip(parts[::2], parts[1::2]):
            if key in axes:
                raise InputError(f"--shape: {key} is given twice; write {key}=1,8")
            axes[key] = nodes.parse(f"[{values}]", f"--shape {key}")
    return Node(axes)
