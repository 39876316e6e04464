"""Reads a CSV file of shapes, as people and spreadsheets save it.

Titles above the header, comments and empty rows are passed over. A row that could be read in two
ways is an error.
"""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Collection
from typing import Any

from ...errors import InputError
from .scalars import Ambiguous, doubt_about, read_scalar, split_parentheses
from .table_rows import Row, split_rows
from .text import Notice
from .values import normalized_key

NumberedShape = tuple[int, dict[str, Any]]  # a line number, and the shape on that line

_HEADER_ROWS = 50  # the header is among the first rows
_INDEX_TITLES = ("", "Unnamed: 0")  # as pandas and R save a data frame's row numbers
_ONLY_NUMBERS = re.compile(r"[-+\d\s.,;eE]+")
_DIGITS_WITH_SEPARATORS = re.compile(r"[-+]?\d+([,.' \u202f]\d+)+")
_DECIMAL_POINT = re.compile(r"[-+\d]\d*\.\d+")
_DECIMAL_COMMA = re.compile(r"[-+]?(0,\d+|\d+,(\d{1,2}|\d{4,}))")  # not 1,024, which is ambiguous
_POINT_BEFORE_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")


def read_table(text: str, name: str, keys: Collection[str], notice: Notice) -> list[NumberedShape]:
    """Reads the shapes in a table. `keys` are the model's shape keys, if they are known."""
    rows, delimiter = split_rows(text, name)
    header = _find_header(rows, keys, name)
    comments = [row for row in rows if row.is_comment and row.line != header.line]
    above = [row for row in rows if row.line < header.line and not row.is_comment]
    below = [row for row in rows if row.line > header.line and not row.is_comment]
    for title in above:
        if _ONLY_NUMBERS.fullmatch("".join(title.cells)):
            raise InputError(f"{name}:{title.line}: this row is above the header; move it below")
        notice(f"{name}:{title.line}: read as a title, not as a shape")
    if repeated := [key for key in header.column_names if header.cells.count(key) > 1]:
        raise InputError(f"{name}:{header.line}: two columns are called {repeated[0]!r}")
    _mention_comments_like_rows(comments, header, name, notice)
    if not below:
        raise InputError(f"{name}:{header.line}: there is no shape below the header")
    if not header.cells[0]:
        below = _without_row_numbers(below, f"{name}:{header.line}", notice)
    shapes = [(row.line, _read_shape(header, row, delimiter, name)) for row in below]
    _refuse_text_among_numbers(shapes, name)
    _mention_doubts(shapes, name, notice)
    return shapes


def _find_header(rows: list[Row], keys: Collection[str], name: str) -> Row:
    """The first row that names only the model's keys, or else the row with the most names.

    `numpy.savetxt` writes the header as a comment, which counts if no other row does as well.
    """
    known = {key.lower() for key in keys}
    data = [row for row in rows if not row.is_comment]
    plain = [_as_header(row, known) for row in data[:_HEADER_ROWS]]
    commented = _commented_header(rows, known)
    for row in (*plain, *commented):
        if row.column_names and all(column.lower() in known for column in row.column_names):
            return row
    candidates = [row for row in plain if row.column_names]
    if commented and not (candidates and _fills_its_columns(candidates, commented[0])):
        return commented[0]
    if not candidates:
        line = data[0].line if data else 1
        if data and (title := _title_with_spaces(data[0])):
            key = normalized_key(title)
            raise InputError(f"{name}:{line}: {title!r} cannot be a key; write it as {key}")
        raise InputError(f"{name}:{line}: no header; the first row must name the keys: batch,width")
    return max(candidates, key=lambda row: len(row.column_names))


def _title_with_spaces(row: Row) -> str | None:
    """The first cell such as `Batch size`, in a row that would be a header but for those."""
    if len(row.cells) < 2 or not all(normalized_key(c).isidentifier() for c in row.cells if c):
        return None
    return next((cell for cell in row.cells if cell and not cell.isidentifier()), None)


def _fills_its_columns(candidates: list[Row], commented: Row) -> bool:
    return any(len(row.column_names) >= len(commented.column_names) for row in candidates)


def _commented_header(rows: list[Row], known: Collection[str]) -> list[Row]:
    """The last of the leading comments, if it has a name for each column of the row below it."""
    comments = list(itertools.takewhile(lambda row: row.cells[0].startswith("#"), rows))
    if not 0 < len(comments) < len(rows):
        return []
    header = _as_header(comments[-1].uncommented(), known)
    first_row = list(filter(None, rows[len(comments)].cells))
    return [header] if len(header.column_names) == len(first_row) else []


def _as_header(row: Row, known: Collection[str]) -> Row:
    """Reads `Batch size` as the model's key `batch_size`, and drops the title of row numbers."""
    cells = [
        normalized_key(cell) if not cell.isidentifier() and normalized_key(cell) in known else cell
        for cell in row.cells
    ]
    return Row(row.line, ["" if cells[0] in _INDEX_TITLES else cells[0], *cells[1:]])


def _mention_comments_like_rows(
    comments: list[Row], header: Row, name: str, notice: Notice
) -> None:
    """Gives a notice for the comments that could be shapes, such as `#1 relu,1`, or the header."""
    width = len(header.column_names)
    lines = []
    for row in comments:
        is_as_wide = len(list(filter(None, row.cells))) == width
        if row.line < header.line:
            is_like_a_row = is_as_wide and bool(row.uncommented().column_names)
        else:
            is_like_a_row = is_as_wide and (width > 1 or len(row.cells[0].split()) <= 2)
        if is_like_a_row or row.cells[0][1:2].isdigit():
            lines.append(row.line)
    if lines:
        others = f", like {len(lines) - 1:,} more" if len(lines) > 1 else ""
        notice(
            f"{name}:{lines[0]}: this row starts with #, so it is left out as a comment{others}; "
            "to keep such a value, put another column first"
        )


def _without_row_numbers(rows: list[Row], place: str, notice: Notice) -> list[Row]:
    """Empties a first column that has no name, if it holds the rows' numbers."""
    numbers = [row.cells[0] for row in rows]
    if not all(number.isdecimal() for number in numbers):
        return rows
    if numbers != [str(number) for number in range(len(rows))]:
        if len(set(numbers)) < len(rows) and numbers[0] != "0":  # `pandas.concat` repeats them
            return rows
        notice(f"{place}: the first column has no name, so it is left out as row numbers")
    return [Row(row.line, ["", *row.cells[1:]]) for row in rows]


def _read_shape(header: Row, row: Row, delimiter: str, name: str) -> dict[str, Any]:
    shape, place = {}, f"{name}:{row.line}"
    if delimiter == "," and (split := split_parentheses(row.cells)) and split[1].startswith("("):
        as_list = split[1].replace("(", "[").replace(")", "]")
        raise InputError(f'{place}: {split[1]} is split at each comma; write "{as_list}" in quotes')
    columns = itertools.zip_longest(header.cells, row.cells, fillvalue="")
    for number, (key, cell) in enumerate(columns, 1):
        # The countries that separate columns with semicolons write 1024 as 1.024.
        if delimiter == ";" and _POINT_BEFORE_THOUSANDS.fullmatch(cell):
            raise InputError(f"{place}: {cell} is ambiguous; write 1024, or 1.0240")
        if key and cell:
            shape[key] = _read_value(cell, f"{place}: {key}")
        elif key:
            raise InputError(f"{place}: {key} has no value; write one or null, or remove the row")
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
        raise InputError(f'{place}: {cell[:40]} is not a list such as "[1, 2]"') from None


def _refuse_text_among_numbers(shapes: list[NumberedShape], name: str) -> None:
    """Raises for text in a column of numbers: usually a total, a second header or a typo."""
    for key in shapes[0][1]:
        if not any(type(shape[key]) in (int, float) for _, shape in shapes):
            continue
        for line, shape in shapes:
            if type(shape[key]) is str:
                raise InputError(
                    f"{name}:{line}: {key} is {shape[key]!r}, in a column of numbers; "
                    "fix or remove the row, or list such shapes in a JSON file"
                )


def _mention_doubts(shapes: list[NumberedShape], name: str, notice: Notice) -> None:
    """Gives a notice for the first value of each column that may not be meant as text."""
    for key in shapes[0][1]:
        for line, shape in shapes:
            doubt = doubt_about(shape[key])
            if isinstance(shape[key], str) and "\n" in shape[key]:
                doubt = "its quotes join several lines into one value"
            if doubt:
                notice(f"{name}:{line}: {key}: {doubt}")
                break
