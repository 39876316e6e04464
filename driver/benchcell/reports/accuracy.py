"""Writes a record's `accuracy` as text for the tables."""

from __future__ import annotations

import math
from collections.abc import Iterable

from benchcell_child.contract.checks import CheckMethod
from benchcell_child.contract.workload import REDUCED_DTYPES

from ..cells import FuserKind
from ..results.records import Accuracy, Record
from ..search.ways.choices import has_random_weights


def text(record: Record, even_if_usual: bool = False) -> str:
    """Says how close a cell is to eager, as in `41 dB`. Empty if that is nothing to remark on.

    It is worth saying for a reduced precision, for quantisation, and wherever the check needed
    more than the plain tolerance. Eager is itself the reference.
    """
    accuracy = record.accuracy
    if not accuracy or record.fuser_kind == FuserKind.EAGER:
        return ""
    method = accuracy.get("method", CheckMethod.TOLERANCE)
    is_usual = method == CheckMethod.TOLERANCE and not record.dtype.startswith(REDUCED_DTYPES)
    if is_usual and not even_if_usual:
        return ""
    if method == CheckMethod.DRAWS:  # two random draws are far apart, so a distance would mislead
        return "random (draws)"
    distance = _distance(accuracy)
    if method in (CheckMethod.TOLERANCE, CheckMethod.SNR):
        return distance + " (random)" * (snr_db(record) is not None and has_random_weights(record))
    return f"{distance} ({method})".lstrip()


def snr_db(record: Record) -> float | None:
    """Returns the signal-to-noise ratio against eager, if it says how close the cell is."""
    accuracy = record.accuracy or {}
    return None if accuracy.get("method") == CheckMethod.DRAWS else accuracy.get("snr_db")


def _distance(accuracy: Accuracy) -> str:
    parts = []
    if (decibels := accuracy.get("snr_db")) is not None:
        parts.append(f"{round(decibels)} dB")
    if (cosine := accuracy.get("cosine")) is not None:
        parts.append(f"cosine {math.floor(cosine * 1e4) / 1e4:.4f}")
    if "score" in accuracy:
        parts.append(f"score {accuracy['score'] - accuracy['eager_score']:+.3g}")
    if (share := accuracy.get("equal_share")) is not None and share < 1:
        # Rounded down, so that one difference among many values does not read as 100%.
        parts.append(f"{math.floor(share * 1000) / 10:g}% equal")
    if parts:
        return ", ".join(parts)
    error = accuracy.get("max_abs_error")
    if error is None:
        return ""
    return "exact" if error == 0 else f"error {error:.2g}"


def with_random_weights(records: Iterable[Record | None]) -> str:
    """Lists the benchmarks that had random weights, with their shapes if others had real ones."""
    present = [record for record in records if record and record.evidence]
    mixed = {record.benchmark for record in present if not has_random_weights(record)}
    names = (
        record.group if record.benchmark in mixed else record.benchmark
        for record in filter(has_random_weights, present)
    )
    return ", ".join(dict.fromkeys(names))


def note(record: Record) -> str | None:
    """Returns the check's note if the cell passed, but not on all other input values."""
    accuracy = record.accuracy or {}
    return accuracy.get("note") if "new_values" in accuracy else None
