"""Reads a CSV file of shapes, as people and spreadsheets save it. It never guesses at a row."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Collection
from typing import Any

from ...errors import InputError
from . import limits
from .scalars import Ambiguous, read_scalar
from .text import Notice

Row = tuple[int, list[str]]

_COMMENT = re.compile(r"#(\s|\d|$)")  # and not a spreadsheet's #DIV/0!
_DELIMITERS = ",;\t|"


def read_table(
    text: str, name: str, keys: Collection[str], notice: Notice
) -> list[tuple[int, dict[str, Any]]]:
    """Each shape with its line. `keys` are the factory's, where they are known."""
    text = re.sub(r'\A"?sep=."?(?=\n)', "", text)  # Excel's hint
    start = "\n".join(text.split("\n", 200)[:200])
    delimiter = max(_DELIMITERS, key=lambda d: _header_width(start, d))
    rows = _rows(text, delimiter, name)
    at = _header_index(rows, keys)
    if at is None:
        line = rows[0][0] if rows else 1
        raise InputError(f"{name}:{line}: no header; the first row must name the keys: batch,width")
    for line, cells in rows[:at]:
        if re.fullmatch(r"[-+\d\s.,;eE]+", "".join(cells)):
            raise InputError(f"{name}:{line}: this row is above the header; move it below")
        notice(f"{name}:{line}: read as a title, not as a shape")
    header = rows[at][1]
    if repeated := [key for key in header if key and header.count(key) > 1]:
        raise InputError(f"{name}:{rows[at][0]}: two columns are called {repeated[0]!r}")
    shapes = [(line, _shape(header, cells, f"{name}:{line}")) for line, cells in rows[at + 1 :]]
    for line, cells in rows[at + 1 :] if delimiter == ";" else ():  # where a point groups digits
        if cell := next((c for c in cells if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", c)), None):
            raise InputError(f"{name}:{line}: {cell} is ambiguous; write 1024, or 1.0240")
    if not shapes:
        raise InputError(f"{name}:{rows[at][0]}: there is no shape below the header")
    _refuse_text_among_numbers(shapes, name)
    return shapes


def _rows(text: str, delimiter: str, name: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = []
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells) and not _COMMENT.match(cells[0]):
                rows.append((reader.line_num, cells))
            if len(rows) > limits.CELLS + 100:
                raise InputError(f"{name}: more than {limits.CELLS:,} shapes; split the file")
    except csv.Error as error:
        raise InputError(f"{name}:{reader.line_num}: {error}") from None
    return rows


def _names(cells: list[str]) -> list[str]:
    filled = [cell for cell in cells if cell]
    return filled if all(cell.isidentifier() for cell in filled) else []


def _header_width(text: str, delimiter: str) -> int:
    try:
        return max((len(_names(cells)) for _, cells in _rows(text, delimiter, "")), default=0)
    except InputError:
        return 0


def _header_index(rows: list[Row], keys: Collection[str]) -> int | None:
    known = {key.lower() for key in keys}
    names = [_names(cells) for _, cells in rows[:50]]
    for i, row in enumerate(names):
        if row and {name.lower() for name in row} <= known:
            return i
    widest = max(map(len, names), default=0)
    return next((i for i, row in enumerate(names) if widest and len(row) == widest), None)


def _shape(header: list[str], cells: list[str], place: str) -> dict[str, Any]:
    shape = {}
    for i in range(max(len(header), len(cells))):
        key, cell = (row[i] if i < len(row) else "" for row in (header, cells))
        if key and cell:
            shape[key] = _value(cell, f"{place}: {key}")
        elif key:
            raise InputError(f"{place}: {key} has no value; fill it in, or remove the row")
        elif cell:
            raise InputError(f"{place}: {cell!r} is in column {i + 1}, which has no name")
    return shape


def _value(cell: str, place: str) -> Any:
    if re.fullmatch(r"[-+]?\d+([,.' \u202f]\d+)+", cell) and not re.fullmatch(r".\d*\.\d+", cell):
        if re.fullmatch(r"[-+]?(0,\d+|\d+,(\d{1,2}|\d{4,}))", cell):  # surely a decimal comma
            return float(cell.replace(",", "."))
        raise InputError(
            f"{place}: {cell} is ambiguous; write it without separators, as 1024 or 1.5"
        )
    try:
        return json.loads(cell, parse_constant=int) if cell.startswith("[") else read_scalar(cell)
    except Ambiguous as error:
        raise InputError(f"{place}: {str(error).partition(' or ' + chr(34))[0]}") from None
    except (ValueError, RecursionError):
        raise InputError(f"{place}: {cell[:40]} is not a list such as [1, 2]") from None


def _refuse_text_among_numbers(shapes: list[tuple[int, dict[str, Any]]], name: str) -> None:
    """It is most often a total, a second header or a slip, and not a shape."""
    for key in shapes[0][1]:
        if any(type(shape[key]) in (int, float) for _, shape in shapes):
            for line, shape in shapes:
                if isinstance(shape[key], str):
                    raise InputError(
                        f"{name}:{line}: {key} is {shape[key]!r}, in a column of numbers; "
                        "mend or remove the row, or list such shapes in a JSON file"
                    )
