"""Reads saved results."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from ..errors import InputError
from .folder import RESULTS
from .records import Record, from_json

_Line = TypeVar("_Line")
_TORN = (json.JSONDecodeError, UnicodeDecodeError)


def read_records(path: Path, notice: Callable[[str], None]) -> list[Record]:
    """`path` is an output folder, or its results file."""
    return read_lines(path / RESULTS if path.is_dir() else path, from_json, notice)


def read_lines(
    file: Path, read: Callable[[Any], _Line], notice: Callable[[str], None]
) -> list[_Line]:
    records = []
    try:
        with file.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                try:
                    records += [read(json.loads(line))] if line.strip() else []
                except (ValueError, RecursionError) as error:
                    if line.endswith(b"\n") or not isinstance(error, _TORN):
                        raise InputError(f"{file}:{number}: {error}; mend the line") from None
                    notice(f"{file}:{number}: the last line is incomplete, and is left out")
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}; name a run's folder") from None
    return records
