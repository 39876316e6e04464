"""Reads the .jsonl files of an output folder."""

from __future__ import annotations

import io
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from ..errors import InputError
from ..manifest.reading.text import decoded
from .comparisons import Comparison
from .decoding import comparison_from_json, record_from_json
from .folder import COMPARISON, RESULTS
from .records import Record

_Line = TypeVar("_Line", Record, Comparison)
_PADDING = " \t\n\0\x1a"  # a power cut can leave NULs at the end of a file


def refuse(problem: str) -> None:
    """Stops at a damaged line."""
    raise InputError(problem) from None


def read_records(
    path: Path, notice: Callable[[str], None], on_damage: Callable[[str], None] = refuse
) -> list[Record]:
    """Reads a run's records. `path` is its output folder, or the results file itself."""
    file = path / RESULTS if path.is_dir() else path
    return _read_lines(file, record_from_json, notice, on_damage)


def read_comparisons(
    folder: Path, notice: Callable[[str], None], on_damage: Callable[[str], None] = refuse
) -> list[Comparison]:
    """Reads the comparisons that `compare` or `diff` saved in a folder."""
    return _read_lines(folder / COMPARISON, comparison_from_json, notice, on_damage)


def _read_lines(
    file: Path,
    decode: Callable[[object], _Line],
    notice: Callable[[str], None],
    on_damage: Callable[[str], None],
) -> list[_Line]:
    """Decodes each line. A last line that was cut off, as by a killed run, is left out.

    So is any other damaged line, unless `on_damage` raises.
    """
    values, line_of = [], dict[str, int]()
    for number, line in enumerate(_lines(file, notice), 1):
        if not line.strip(_PADDING):
            continue
        try:
            value = decode(json.loads(line, parse_constant=_refuse_constant))
        except json.JSONDecodeError as error:
            if line.endswith("\n") or not line.lstrip().startswith("{"):
                on_damage(f"{file}:{number}: {_why_not_json(line, error)}")
            else:
                notice(f"{file}:{number}: the last line is incomplete, and is left out")
            continue
        except (ValueError, RecursionError) as error:
            on_damage(f"{file}:{number}: {error}; fix the line")
            continue
        if (first := line_of.setdefault(value.id, number)) == number:
            values.append(value)
        else:
            on_damage(
                f"{file}:{number}: {value.id} is there twice, first on line {first}; "
                "remove one of the lines"
            )
    return values


def _refuse_constant(word: str) -> None:
    raise ValueError(f"{word} is not JSON; a value that was not measured is null")


def _lines(file: Path, notice: Callable[[str], None]) -> Iterator[str]:
    try:
        return io.StringIO(decoded(file.read_bytes(), str(file), notice))
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}; name the --out folder") from None


def _why_not_json(line: str, error: json.JSONDecodeError) -> str:
    if line.strip() in ("{", "["):
        each = "." if line.strip() == "{" else "'.[]'"
        return f"each line must hold one whole JSON object; `jq -c {each}` writes that form"
    if line.startswith("<<<<<<<"):
        return "git has left a merge conflict here; resolve it"
    if "\0" in line:
        return "it holds a NUL; remove that, or save the file as UTF-8"
    return (
        f"it is not JSON ({error.msg.removesuffix(' at')}, at column {error.colno}); fix the line"
    )
