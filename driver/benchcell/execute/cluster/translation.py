"""Translates a group's paths for a worker, and its results' paths back for the driver.

A worker keeps the user's file `/home/me/net.py` at `ROOT/home/me/net.py`.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from benchcell_child.contract.catalogue import split_file_reference

from ...cells import Group, Member
from ...processes.machine import cpus
from ...processes.machine.description import build_facts
from ...results.fingerprint import fingerprint
from ...results.records import Measured
from .job import Job


def on_worker(member: Member, job: Job, root: str) -> Member:
    """Returns a member with this worker's paths, interpreter and number of CPUs."""

    def moved(reference: str) -> str:
        return root + reference if split_file_reference(reference) else reference

    cell, side, workload = member.cell, member.side, member.cell.workload
    workload = replace(
        workload,
        model=moved(workload.model),
        folder=root + workload.folder if workload.folder else "",
        files={name: root + path for name, path in workload.files.items()},
        threads=cpus.usable_count() if cell.all_threads else workload.threads,
    )
    function = cell.fuser.function and moved(cell.fuser.function)
    fuser = replace(cell.fuser, use=moved(cell.fuser.use), function=function)
    side = replace(
        side,
        python=sys.executable if side.python == job.python else side.python,
        pythonpath=tuple(root + path for path in side.pythonpath),
    )
    return replace(member, cell=replace(cell, workload=workload, fuser=fuser), side=side)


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


def with_driver_fingerprints(group: Group, results: Sequence[Measured]) -> list[Measured]:
    """Recomputes each fingerprint from the driver's paths and variables, as `--resume` will."""
    baseline, updated = group.members[0], []
    for member, result in zip(group.members, results):
        build = build_facts(result.build)
        value = fingerprint(member, baseline, group.stopping, build, result.sources)
        updated.append(replace(result, record=replace(result.record, fingerprint=value)))
    return updated
