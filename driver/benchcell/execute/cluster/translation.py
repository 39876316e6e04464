"""Translates a group's paths for a worker, and its results' paths back for the driver.

A worker keeps the user's file `/home/me/net.py` at `ROOT/home/me/net.py`.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchcell_child.contract.catalogue import split_file_reference
from benchcell_child.contract.messages import Provenance
from benchcell_child.contract.paths import is_inside
from benchcell_child.contract.workload import Tree

from ...cells import Member, Side
from ...processes.machine import cpus
from ...results.records import Measured
from .job import Job


def on_worker(member: Member, job: Job, root: str) -> Member:
    """Returns a member with this worker's paths, interpreter and number of CPUs."""

    def placed(path: str) -> str:
        return path if job.bundle.is_behind_a_link(path) else root + path

    def moved(reference: str) -> str:
        return placed(reference) if split_file_reference(reference) else reference

    cell, side, workload = member.cell, member.side, member.cell.workload
    workload = replace(
        workload,
        model=moved(workload.model),
        folder=placed(workload.folder) if workload.folder else "",
        files={name: placed(path) for name, path in workload.files.items()},
        threads=cpus.usable_count() if cell.all_threads else workload.threads,
    )
    function = cell.fuser.function and moved(cell.fuser.function)
    fuser = replace(cell.fuser, use=moved(cell.fuser.use), function=function)
    side = replace(
        side,
        python=sys.executable if side.python == job.python else side.python,
        pythonpath=tuple(map(placed, side.pythonpath)),
    )
    if side.suite:
        side = replace(side, suite=replace(side.suite, paths=tuple(map(placed, side.suite.paths))))
    if side.tree:
        side = _with_placed_tree(side, side.tree, placed)
    return replace(member, cell=replace(cell, workload=workload, fuser=fuser), side=side)


def _with_placed_tree(side: Side, tree: Tree, placed: Callable[[str], str]) -> Side:
    def in_tree(value: str) -> str:
        parts = value.split(os.pathsep)
        return os.pathsep.join(placed(one) if is_inside(one, tree.root) else one for one in parts)

    # A checkout that was too large to send is still in its own folder.
    checkout_dirs = (*map(placed, tree.checkout_dirs), *tree.checkout_dirs)
    borrowed = tuple(map(placed, tree.borrowed))
    return replace(
        side,
        env=tuple((name, in_tree(value)) for name, value in side.env),
        tree=Tree(placed(tree.root), placed(tree.origin), checkout_dirs, borrowed),
    )


def with_outside_imports(result: Measured, job: Job, root: str) -> Measured:
    """Counts the modules that a side took from the worker's own copy of the project as installed.

    A child redirects only the imports from the job's trees. An editable install on the worker
    points elsewhere, so both sides would time its code, and the comparison must be refused.
    """
    if result.provenance is None:
        return result
    sent = set(map(_top_level_name, job.bundle.files))
    outside = {
        name: path
        for path in result.sources
        if not (is_inside(path, root) or job.bundle.is_behind_a_link(path))
        and (name := _top_level_name(path))
        and name in sent
    }
    installed = {**outside, **result.provenance.installed}
    return replace(result, provenance=replace(result.provenance, installed=installed))


def _top_level_name(path: str) -> str | None:
    """Returns the name of a module or a package, unless the file is only part of a package."""
    module = Path(path).parent if Path(path).name == "__init__.py" else Path(path)
    is_part = (module.parent / "__init__.py").exists()
    return module.stem if path.endswith(".py") and not is_part else None


def for_driver(result: Measured, root: str) -> Measured:
    """Returns a result with the paths that the user knows."""
    record = result.record
    record = replace(
        record,
        processes=tuple(
            replace(process, sources=tuple(path.removeprefix(root) for path in process.sources))
            for process in record.processes
        ),
        # These hold free text, such as an exception's message or the reason for a graph break.
        reason=_without_root(record.reason, root),
        warnings=tuple(
            replace(warning, message=_without_root(warning.message, root))
            for warning in record.warnings
        ),
        evidence=_without_root(record.evidence, root),
        accuracy=_without_root(record.accuracy, root),
    )
    return replace(
        result,
        record=record,
        log=_without_root(result.log, root),
        files=_without_root(result.files, root),
        provenance=result.provenance and Provenance(**_without_root(vars(result.provenance), root)),
        sources={path.removeprefix(root): digest for path, digest in result.sources.items()},
    )


def _without_root(value: Any, root: str) -> Any:
    """Removes the worker's folder from a text, or from each text in nested lists and dicts."""
    if isinstance(value, str):
        return value.replace(root, "")
    if isinstance(value, (list, tuple)):
        return type(value)(_without_root(item, root) for item in value)
    if isinstance(value, dict):
        return {key: _without_root(item, root) for key, item in value.items()}
    return value
