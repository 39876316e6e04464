"""Decides which fields of a planned cell go into a hash.

Saved folders hold two hashes: a fingerprint for each record, which `--resume` compares, and a
digest of each shard's plan, which `merge` compares. Neither is compared between results of
different benchcell code. The table of settings says which fields do not affect a result.
"""

from __future__ import annotations

import dataclasses
from enum import Enum
from typing import Any

from benchcell_child.contract.suites import Suite
from benchcell_child.contract.workload import Workload

from ...cells import Cell, Member, Side
from .. import settings

# An overlay's folder differs from run to run. Its versions are hashed with those of the build.
# Whether a model's weights can be had is not known when it is planned.
# A test's result does not depend on which others were collected with it.
_TEMPORARY = {(Side, "overlay"), (Workload, "missing_weights"), (Suite, "paths")}
# These hold a path, or depend on the machine. The cell's id has its shape and its threads.
_LOCAL = {
    (Member, "skip"),
    (Cell, "full_id"),
    (Workload, "folder"),
    (Workload, "files"),
    (Workload, "shape"),
    (Workload, "threads"),
    (Side, "python"),
    (Side, "tree"),
    (Side, "tree_holds_torch"),
}


class HashedFields:
    """Turns planned values into the JSON data that is hashed.

    With `portable`, paths are left out, so that checkouts in different places give the same hash.
    """

    def __init__(self, portable: bool = False) -> None:
        self._ignored: set[tuple[type | None, str]] = {*_TEMPORARY, *(_LOCAL if portable else ())}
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
        names = (field.name for field in dataclasses.fields(value))
        hashed = (name for name in names if (type(value), name) not in self._ignored)
        return {name: self.of(getattr(value, name)) for name in hashed}
