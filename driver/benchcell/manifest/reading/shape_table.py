"""Reads a CSV file of shapes, as people and spreadsheets save it.

Titles above the header, comments and empty rows are passed over. A row that could be read in two
ways is an error.
"""

from __future__ import annotations

import csv
import io
import itertools
import json
import re
from collections.abc import Collection
from typing import Any, NamedTuple

from ...errors import InputError
from . import limits
from .scalars import Ambiguous, read_scalar
from .text import Notice

NumberedShape = tuple[int, dict[str, Any]]  # a line number, and the shape on that line

_DELIMITERS = ",;\t|"
_EXCEL_DELIMITER_HINT = re.compile(r'\A"?sep=."?(?=\n)')
_COMMENT = re.compile(r"#(\s|\d|$)")  # does not match a spreadsheet's error, such as #DIV/0!
_ONLY_NUMBERS = re.compile(r"[-+\d\s.,;eE]+")
_DIGITS_WITH_SEPARATORS = re.compile(r"[-+]?\d+([,.' \u202f]\d+)+")
_DECIMAL_POINT = re.compile(r"[-+\d]\d*\.\d+")
_DECIMAL_COMMA = re.compile(r"[-+]?(0,\d+|\d+,(\d{1,2}|\d{4,}))")  # not 1,024, which is ambiguous
_POINT_BEFORE_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")


class _Row(NamedTuple):
    """One row of the file, with the number of its line."""

    line: int
    cells: list[str]

    @property
    def column_names(self) -> list[str]:
        """The names in this row, if it could be the header. Otherwise an empty list."""
        filled = [cell for cell in self.cells if cell]
        return filled if all(cell.isidentifier() for cell in filled) else []


def read_table(text: str, name: str, keys: Collection[str], notice: Notice) -> list[NumberedShape]:
    """Reads the shapes in a table. `keys` are the model's shape keys, if they are known."""
    text = _EXCEL_DELIMITER_HINT.sub("", text)
    delimiter = max(_DELIMITERS, key=lambda candidate: _widest_header(text, candidate))
    rows = _read_rows(text, delimiter, name)
    header = _find_header(rows, keys, name)
    position = rows.index(header)
    for title in rows[:position]:
        if _ONLY_NUMBERS.fullmatch("".join(title.cells)):
            raise InputError(f"{name}:{title.line}: this row is above the header; move it below")
        notice(f"{name}:{title.line}: read as a title, not as a shape")
    if repeated := [key for key in header.column_names if header.cells.count(key) > 1]:
        raise InputError(f"{name}:{header.line}: two columns are called {repeated[0]!r}")
    shapes = [(row.line, _read_shape(header, row, delimiter, name)) for row in rows[position + 1 :]]
    if not shapes:
        raise InputError(f"{name}:{header.line}: there is no shape below the header")
    _refuse_text_among_numbers(shapes, name)
    return shapes


def _read_rows(text: str, delimiter: str, name: str) -> list[_Row]:
    """The rows that are neither empty nor comments."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = []
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells) and not _COMMENT.match(cells[0]):
                rows.append(_Row(reader.line_num, cells))
            if len(rows) > limits.CELLS + 100:
                raise InputError(f"{name}: more than {limits.CELLS:,} shapes; split the file")
    except csv.Error as error:
        raise InputError(f"{name}:{reader.line_num}: {error}") from None
    return rows


def _widest_header(text: str, delimiter: str) -> int:
    """The most column names that this delimiter gives for any row near the top."""
    top = "\n".join(text.split("\n", 200)[:200])
    try:
        return max((len(row.column_names) for row in _read_rows(top, delimiter, "")), default=0)
    except InputError:
        return 0


def _find_header(rows: list[_Row], keys: Collection[str], name: str) -> _Row:
    """The first row that names only the model's keys, or else the row with the most names."""
    candidates = [row for row in rows[:50] if row.column_names]
    if not candidates:
        line = rows[0].line if rows else 1
        raise InputError(f"{name}:{line}: no header; the first row must name the keys: batch,width")
    known = {key.lower() for key in keys}
    for row in candidates:
        if all(column.lower() in known for column in row.column_names):
            return row
    return max(candidates, key=lambda row: len(row.column_names))


def _read_shape(header: _Row, row: _Row, delimiter: str, name: str) -> dict[str, Any]:
    shape, place = {}, f"{name}:{row.line}"
    columns = itertools.zip_longest(header.cells, row.cells, fillvalue="")
    for number, (key, cell) in enumerate(columns, 1):
        # The countries that separate columns with semicolons write 1024 as 1.024.
        if delimiter == ";" and _POINT_BEFORE_THOUSANDS.fullmatch(cell):
            raise InputError(f"{place}: {cell} is ambiguous; write 1024, or 1.0240")
        if key and cell:
            shape[key] = _read_value(cell, f"{place}: {key}")
        elif key:
            raise InputError(f"{place}: {key} has no value; fill it in, or remove the row")
        elif cell:
            raise InputError(f"{place}: {cell!r} is in column {number}, which has no name")
    return shape


def _read_value(cell: str, place: str) -> Any:
    if _DECIMAL_COMMA.fullmatch(cell):
        return float(cell.replace(",", "."))
    if _DIGITS_WITH_SEPARATORS.fullmatch(cell) and not _DECIMAL_POINT.fullmatch(cell):
        raise InputError(
            f"{place}: {cell} is ambiguous; write it without separators, as 1024 or 1.5"
        )
    try:
        # `int` raises ValueError for NaN and Infinity, which a shape cannot hold.
        return json.loads(cell, parse_constant=int) if cell.startswith("[") else read_scalar(cell)
    except Ambiguous as error:
        raise InputError(f"{place}: {error.problem}") from None  # quotes would not help in CSV
    except (ValueError, RecursionError):
        raise InputError(f"{place}: {cell[:40]} is not a list such as [1, 2]") from None


def _refuse_text_among_numbers(shapes: list[NumberedShape], name: str) -> None:
    """Raises for text in a column of numbers: usually a total, a second header or a typo."""
    for key in shapes[0][1]:
        if not any(type(shape[key]) in (int, float) for _, shape in shapes):
            continue
        for line, shape in shapes:
            if isinstance(shape[key], str):
                raise InputError(
                    f"{name}:{line}: {key} is {shape[key]!r}, in a column of numbers; "
                    "fix or remove the row, or list such shapes in a JSON file"
                )
