"""Turns parsed JSON into records and comparisons, and checks the type of every value.

Unknown fields are ignored, because a later release may add some. The text itself is parsed by the
standard library: msgspec's parser refuses lone surrogates, which a reason or a path can hold.
"""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import TypeVar

from .comparisons import Comparison
from .first_release import missing_fields
from .records import FORMAT, Record

_Line = TypeVar("_Line", Record, Comparison)


@dataclass(frozen=True)
class _Versioned:
    """The one field that a line has in every format."""

    format: int


def record_from_json(data: object) -> Record:
    """Returns the record in a line of results.jsonl. Raises ValueError if there is none."""
    return _upgraded(_converted(data, Record))


def comparison_from_json(data: object) -> Comparison:
    """Returns the comparison in a line of comparison.jsonl. Raises ValueError if there is none."""
    comparison = _converted(data, Comparison)
    return dataclasses.replace(
        comparison,
        base=_upgraded(comparison.base) if comparison.base else None,
        head=_upgraded(comparison.head) if comparison.head else None,
    )


def _converted(data: object, kind: type[_Line]) -> _Line:
    import msgspec  # here, so that commands that read no results do not wait for the import

    try:
        version = msgspec.convert(data, _Versioned).format
        if version > FORMAT:
            raise ValueError(f"it has format {version}; upgrade benchcell to read it")
        return msgspec.convert(data, kind)
    except msgspec.ValidationError as error:
        raise ValueError(f"it is not a {kind.__name__.lower()} ({error})") from None


def _upgraded(record: Record) -> Record:
    """Fills in the fields that benchcell 0.1.0 did not write."""
    return dataclasses.replace(record, **missing_fields(vars(record)))
