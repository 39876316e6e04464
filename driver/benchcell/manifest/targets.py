"""Reads what the command line names: manifests, shipped manifests, models, and options."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path

from benchcell_child.catalogue import FUSERS, MODELS

from ..errors import InputError, nearest
from . import document, nodes, schema, text
from .benchmarks import Benchmark, read_benchmarks
from .document import COMMAND_LINE, Source, Value
from .nodes import Node


def shipped_manifests() -> dict[str, Path]:
    folder = Path(str(resources.files("benchcell.shipped")))
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def load_targets(
    targets: Sequence[str], options: Mapping[str, Sequence[str]], quick: bool, notice: text.Notice
) -> list[Benchmark]:
    """`options` holds what was typed for each setting that the command line replaces."""
    typed = Node({key: _typed(key, words) for key, words in options.items() if words})
    overrides = document.read(Source(COMMAND_LINE, Path.cwd(), typed), schema.OVERRIDES)
    return [
        benchmark
        for target in targets or ["default"]
        for benchmark in read_benchmarks(_manifest(target, notice), overrides, quick, notice)
    ]


def manifest_path(target: str) -> Path | None:
    """None for a model."""
    path, shipped = text.locate(target, Path.cwd()), shipped_manifests()
    if path.exists() and not path.is_dir() and path.suffix != ".py":
        return path
    if target.lower() in shipped:
        return shipped[target.lower()]
    if target.lower() in MODELS or ":" in target or path.suffix == ".py":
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


def _manifest(target: str, notice: text.Notice) -> Value:
    if path := manifest_path(target):
        name = text.shown(path)
        source = Source(name, path.parent, nodes.parse(text.read_text(path, notice), name))
    else:
        root = Node({"benchmarks": Node({"model": Node(target)})})
        source = Source(COMMAND_LINE, Path.cwd(), root)
    return document.read(source, schema.MANIFEST)


def _typed(key: str, words: Sequence[str]) -> Node:
    if key == "shapes":
        return _typed_shapes(words)
    if "anyOf" in schema.SETTINGS[key]:
        return Node([Node(word) for given in words for word in given.split(",")])
    return Node(words[-1])


def _typed_shapes(words: Sequence[str]) -> Node:
    """`batch=1,8 seq=128`, in one word or several, is the mapping {batch: [1, 8], seq: 128}."""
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
