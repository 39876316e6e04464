"""Reads the .jsonl files of an output folder."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from ..errors import InputError
from .comparisons import Comparison
from .decoding import comparison_from_json, record_from_json
from .folder import COMPARISON, RESULTS
from .records import Record

_Line = TypeVar("_Line")


def read_records(path: Path, notice: Callable[[str], None]) -> list[Record]:
    """Reads a run's records. `path` is its output folder, or the results file itself."""
    return _read_lines(path / RESULTS if path.is_dir() else path, record_from_json, notice)


def read_comparisons(folder: Path, notice: Callable[[str], None]) -> list[Comparison]:
    """Reads the comparisons that `compare` or `diff` saved in a folder."""
    return _read_lines(folder / COMPARISON, comparison_from_json, notice)


def _read_lines(
    file: Path, decode: Callable[[object], _Line], notice: Callable[[str], None]
) -> list[_Line]:
    """Decodes each line. A last line that was cut off, as by a killed run, is left out."""
    values = []
    try:
        with file.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                if not line.strip():
                    continue
                try:
                    values.append(decode(json.loads(line)))
                except (ValueError, RecursionError) as error:
                    is_not_json = isinstance(error, (json.JSONDecodeError, UnicodeDecodeError))
                    if line.endswith(b"\n") or not is_not_json:
                        raise InputError(f"{file}:{number}: {error}; fix the line") from None
                    notice(f"{file}:{number}: the last line is incomplete, and is left out")
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}; name the --out folder") from None
    return values
