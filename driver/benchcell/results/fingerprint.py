"""Hashes everything that a record depends on, so that `--resume` knows if it is still valid."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from benchcell_child.contract.catalogue import split_file_reference
from benchcell_child.contract.messages import Build
from benchcell_child.contract.paths import file_digest

from ..cells import Cell, Group, Member, Stopping
from ..manifest.plan.hashing import HashedFields
from ..processes.machine.environment import torch_variables
from ..version import code_digest
from .file_versions import current_digests
from .records import Measured, Record

BuildOf = Callable[[Member], Build | None]
# A fingerprint is several hashes joined by "-", so that a message can say which one changed.
_PARTS = (
    "the settings",
    "the model's source or data",
    "a library, torch or Python",
    "a side's commit, tracked files or --build",  # only in a comparison
)


def fingerprint(
    member: Member,
    baseline: Member,
    stopping: Stopping,
    build: Build | None,
    sources: Mapping[str, str],
    tree_version: object = None,
) -> str:
    """Hashes a cell's settings, its source files, and the versions that ran it.

    `sources` holds a digest of each of the user's files that the child imported or read. For a
    side of a comparison, `tree_version` says which files its tree holds, wherever that is checked
    out. Its installed packages count too, because they may be the very thing that is compared.
    """
    side, hashed = member.side, HashedFields()
    planned = hashed.of([replace(member, side=replace(side, tree=None)), stopping])
    settings = [planned, baseline.cell.id, torch_variables(), code_digest()]
    # A skipped cell has no child to report its files, so add those that the manifest names.
    files = [[file_digest(path) for path in named_files_of(member.cell)], sources]
    if side.tree is None:
        return "-".join(map(_hash, (settings, files, hashed.of(build))))
    parts = (settings, files, [hashed.of(build), _installed(side.python)], tree_version)
    root = json.dumps(side.tree.root)[1:-1]
    texts = (json.dumps(part, sort_keys=True).replace(root, "{tree}") for part in parts)
    return "-".join(map(_hash, texts))


def with_fingerprints(group: Group, results: Sequence[Measured]) -> list[Measured]:
    """Computes each fingerprint from the planned group, as `--resume` will.

    The process that measured it may have had other paths and variables.
    """
    member_of, updated = {member.cell.id: member for member in group.members}, []
    for result in results:
        member = member_of[result.record.id]
        value = fingerprint(member, group.members[0], group.stopping, result.build, result.sources)
        updated.append(replace(result, record=replace(result.record, fingerprint=value)))
    return updated


def _installed(python: str) -> list[str]:
    """Lists the packages of a virtual or conda environment. Each name includes the version."""
    prefix = Path(python).parent.parent
    return sorted(path.name for path in prefix.glob("lib/python*/site-packages/*.dist-info"))


def what_changed(
    record: Record, member: Member, group: Group, build_of: BuildOf, tree_version: object = None
) -> str | None:
    """Says what has changed since a member's record was measured, or returns None."""
    build = None if member.skip else build_of(member)
    sources = current_digests(record, member.side.tree.root if member.side.tree else "")
    now = fingerprint(member, group.members[0], group.stopping, build, sources, tree_version)
    parts = zip(_PARTS, (record.fingerprint or "").split("-"), now.split("-"))
    changed = [part for part, old_hash, new_hash in parts if old_hash != new_hash]
    return " and ".join(changed) + " changed" if changed else None


def named_files_of(cell: Cell) -> list[str]:
    """The files that the manifest names for this cell's model and fuser."""
    paths = list(cell.workload.files.values())
    for reference in (cell.workload.model, *cell.fuser.references):
        if in_file := split_file_reference(reference):
            paths.append(in_file[0])
    return paths


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]
