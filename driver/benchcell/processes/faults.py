"""The exceptions that say why a child gave no answer."""

from __future__ import annotations

from dataclasses import dataclass

from benchcell_child.contract.outcomes import Phase, ReasonCode, SkippedBy, Status


@dataclass(eq=False)
class Fault(Exception):
    """A child will give no result. The fields become those of the cell's record."""

    status: Status
    reason: str
    phase: Phase
    skipped_by: SkippedBy | None = None
    reason_code: ReasonCode | None = None

    def __str__(self) -> str:
        return self.reason


class KeeperLost(Exception):
    """Something killed the keeper process, and every template and child died with it."""
