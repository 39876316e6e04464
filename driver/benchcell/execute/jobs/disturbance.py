"""Recognises the outcomes that another job may have caused."""

from __future__ import annotations

from collections.abc import Sequence

from benchcell_child.contract.outcomes import ReasonCode, SkippedBy

from ...results.records import Measured, Record
from ...results.warning_codes import WarningCode

_WARNINGS = (WarningCode.NOT_INTERLEAVED, WarningCode.UNCHECKED)


def possible_disturbance(results: Sequence[Measured], distrust_skips: bool) -> str | None:
    """Names an outcome that might be different if the group ran alone, or returns None.

    A neighbour can take the memory, a port or a lock that a model needs, or overwrite its files.
    That can end in any kind of failure, so every failure counts, apart from a missing model. With
    `distrust_skips`, a cell that the machine could not run counts too.
    """
    for result in results:
        if outcome := _doubtful_outcome(result.record, distrust_skips):
            return f"{result.record.id} was `{outcome}`"
    return None


def _doubtful_outcome(record: Record, distrust_skips: bool) -> str | None:
    if record.status.failed and record.reason_code != ReasonCode.NOT_FOUND:
        return record.status
    if distrust_skips and record.skipped_by == SkippedBy.MACHINE:
        return record.status
    return next((warning.code for warning in record.warnings if warning.code in _WARNINGS), None)
