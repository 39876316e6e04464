"""Reads a command's targets. A target is a manifest file, a shipped manifest's name, or a model."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import resources
from pathlib import Path

from benchcell_child.contract.catalogue import FUSERS
from benchcell_child.contract.model_catalogue import MODELS

from ..errors import InputError, nearest, without_repeats
from . import schema
from .benchmarks import Benchmark, read_benchmarks
from .models import is_built_in, names_tests
from .overrides import Overrides
from .reading import document, nodes, text
from .reading.values import CommandLine, Node, Source, Value


def shipped_manifests() -> dict[str, Path]:
    """The manifests that are installed with benchcell, by name."""
    folder = Path(str(resources.files("benchcell.shipped")))
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def read_targets(
    targets: Sequence[str], overrides: Overrides, notice: text.Notice, paths: text.PathResolver
) -> list[Benchmark | InputError]:
    """Reads the targets' benchmarks. A benchmark that cannot be read gives its error instead."""
    notice = without_repeats(notice)  # several benchmarks may name one file
    options = document.read(overrides.as_source(paths), schema.OVERRIDES, notice)
    manifests = [_read_manifest(target, notice, paths) for target in targets or ["default"]]
    known = Overrides().with_values(fusers=overrides.known_variants)
    known_variants = document.read(known.as_source(paths), schema.OVERRIDES, notice)
    return read_benchmarks(manifests, options, known_variants, notice)


def load_targets(
    targets: Sequence[str], overrides: Overrides, notice: text.Notice
) -> list[Benchmark]:
    """Reads the targets' benchmarks from the working tree, and raises the first error."""
    benchmarks = []
    for benchmark in read_targets(targets, overrides, notice, text.PathResolver()):
        if isinstance(benchmark, InputError):
            raise benchmark
        benchmarks.append(benchmark)
    return benchmarks


def manifest_path(target: str, paths: text.PathResolver) -> Path | None:
    """The manifest file that a target names, or None if the target is a model."""
    path, shipped = text.locate(target, Path.cwd()), shipped_manifests()
    if target.lower() not in shipped and names_tests(target, Path.cwd()):
        return None
    stored = paths.manifest(path)
    if stored.exists() and not stored.is_dir() and path.suffix != ".py":
        return path
    if target.lower() in shipped:
        return shipped[target.lower()]
    if is_built_in(target) or ":" in target or path.suffix == ".py":
        return None
    if path.is_dir():
        raise InputError(
            f"{target} is a folder; name a manifest in it, or its tests as pytest:{target}"
        )
    if path.suffix or "/" in target:
        raise InputError(text.missing(path))
    if target in FUSERS:
        raise InputError(f"{target!r} is a fuser, not a target; list fusers as --fusers eager,te")
    raise InputError(
        f"{target!r} is not a file, a shipped manifest or a built-in model; "
        + nearest(target, [*shipped, *MODELS])
    )


def _read_manifest(target: str, notice: text.Notice, paths: text.PathResolver) -> Value:
    """Reads a target's manifest. A model stands for a manifest with that one benchmark."""
    if path := manifest_path(target, paths):
        name, content = text.shown(path), text.read_text(paths.manifest(path), notice)
        source = Source(name, path.parent, nodes.parse(content, name), paths)
    else:
        root = Node({"benchmarks": Node({"model": Node(target)})})
        source = CommandLine("TARGET", Path.cwd(), root, paths, {"benchmarks": "TARGET"})
    return document.read(source, schema.MANIFEST, notice)
