"""Decides which fields of a planned cell go into a hash.

Saved folders hold two hashes: a fingerprint for each record, which `--resume` compares, and a
digest of each shard's plan, which `merge` compares. Neither may change when benchcell gains a
field. So the fields of the first release are always hashed, and a newer field is hashed only when
it is not at its default. The table of settings says which fields do not affect a result.
"""

from __future__ import annotations

import dataclasses
from enum import Enum
from typing import Any

from benchcell_child.contract.workload import Fuser, Tree, Workload

from ..cells import Cell, Member, Side, Skip, Stopping
from ..manifest import settings

# Never add to this: it would change the hashes in every saved folder.
_FIRST_RELEASE_FIELDS: dict[type, list[str]] = {
    Member: ["cell", "side", "skip"],
    Cell: [
        "id",
        "full_id",
        "benchmark",
        "workload",
        "fuser",
        "timeout_s",
        "memory_limit_bytes",
        "check",
        "tolerance",
        "min_snr_db",
    ],
    Workload: [
        "model",
        "shape",
        "mode",
        "dtype",
        "device",
        "threads",
        "seed",
        "folder",
        "dynamic",
        "files",
    ],
    Fuser: ["name", "use", "options", "compile_mode", "fullgraph", "quantize"],
    Side: [
        "python",
        "env",
        "pythonpath",
        "preload",
        "allocator",
        "tree",
        "tree_holds_torch",
        "libraries",
    ],
    Tree: ["root", "origin", "checkout_dirs", "borrowed"],
    Skip: ["by", "reason"],
    Stopping: ["quick", "precision", "budget_s", "threshold", "cells"],
}
# These are left out because they follow from the cell's id, which is hashed.
_IMPLIED_BY_THE_ID = {(Cell, "group"), (Cell, "all_threads")}
# Its folder differs from run to run. The versions in it are hashed with those of the build.
_TEMPORARY = {(Side, "overlay")}


class HashedFields:
    """Turns planned values into the JSON data that is hashed.

    With `portable`, settings that hold paths are left out, so that checkouts in different places
    give the same hash.
    """

    def __init__(self, portable: bool = False) -> None:
        self._ignored: set[tuple[type | None, str]] = {*_IMPLIED_BY_THE_ID, *_TEMPORARY}
        for setting in settings.SETTINGS:
            if not setting.changes_result or (portable and setting.holds_paths):
                self._ignored.add((setting.destination.carrier, setting.destination.field))

    def of(self, value: Any) -> Any:
        """A value as JSON data, with all of its fields that are hashed."""
        if isinstance(value, Enum):
            return value.value
        if isinstance(value, (list, tuple)):
            return [self.of(item) for item in value]
        if not dataclasses.is_dataclass(value):
            return value
        hashed = {}
        for name in _FIRST_RELEASE_FIELDS.get(type(value), ()):
            is_ignored = (type(value), name) in self._ignored
            hashed[name] = None if is_ignored else self.of(getattr(value, name))
        return hashed | self.newer_than_first_release(value)

    def newer_than_first_release(self, value: Any) -> dict[str, Any]:
        """The hashed fields of a dataclass that the first release did not have."""
        released = _FIRST_RELEASE_FIELDS.get(type(value), ())
        hashed = {}
        for field in dataclasses.fields(value):
            if field.name in released or (type(value), field.name) in self._ignored:
                continue
            if getattr(value, field.name) != _default(field):
                hashed[field.name] = self.of(getattr(value, field.name))
        return hashed


def _default(field: dataclasses.Field[Any]) -> Any:
    if field.default_factory is dataclasses.MISSING:
        return field.default
    return field.default_factory()
