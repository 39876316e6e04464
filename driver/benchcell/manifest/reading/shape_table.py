"""Reads a CSV file of shapes, as people and spreadsheets save it.

Titles above the header, comments and empty rows are passed over. A row that could be read in two
ways is an error.
"""

from __future__ import annotations

import contextlib
import csv
import itertools
import json
import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from ...errors import InputError
from .scalars import Ambiguous, read_scalar
from .text import Notice
from .values import MOST_CELLS, normalized_key

NumberedShape = tuple[int, dict[str, Any]]  # a line number, and the shape on that line

_DELIMITERS = ",;\t|"
_TOP_LINES = 200  # the header is among them
_EXCEL_DELIMITER_HINT = re.compile(r'\A"?sep=."?(?=\n)')
_COMMENT = re.compile(r"#(\s|\d|$)")  # does not match a spreadsheet's error, such as #DIV/0!
_MARKDOWN_RULE = re.compile(r"[-:]*-[-:]*")
_NUMBER = r"[-+]?\d+\.?\d*([eE][-+]?\d+)?"
_SPACED_NUMBERS = re.compile(rf"{_NUMBER}( +{_NUMBER})+")
_ONLY_NUMBERS = re.compile(r"[-+\d\s.,;eE]+")
_DIGITS_WITH_SEPARATORS = re.compile(r"[-+]?\d+([,.'\s]\d+)+")
_DECIMAL_COMMA = re.compile(r"[-+]?(0,\d+|\d+,(\d{1,2}|\d{4,}))")  # not 1,024, which is ambiguous
_POINT_BEFORE_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")


class _Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def is_comment(self) -> bool:
        return bool(_COMMENT.match(self.cells[0]))

    @property
    def width(self) -> int:
        return len(list(filter(None, self.cells)))


def read_table(text: str, name: str, keys: Collection[str], notice: Notice) -> list[NumberedShape]:
    """Reads the shapes in a table. `keys` are the model's shape keys, if they are known."""
    lines = _with_commas_for_spaces(_EXCEL_DELIMITER_HINT.sub("", text).split("\n"))
    delimiter, header = _find_header(lines, {key.lower() for key in keys}, name)
    if repeated := [key for key in header.cells if key and header.cells.count(key) > 1]:
        raise InputError(f"{name}:{header.line}: two columns are called {repeated[0]!r}")
    rows = list(
        itertools.islice(_rows_below(header, lines, delimiter, name, notice), MOST_CELLS + 1)
    )
    if len(rows) > MOST_CELLS:
        raise InputError(f"{name}: more than {MOST_CELLS:,} shapes; split the file")
    if not rows:
        raise InputError(f"{name}:{header.line}: there is no shape below the header")
    if not header.cells[0]:
        rows = _without_row_numbers(rows, f"{name}:{header.line}", notice)
    shapes = [(row.line, _read_shape(header, row, delimiter, name)) for row in rows]
    _refuse_text_among_numbers(shapes, name)
    for row in rows:
        if cell := next(filter(_DECIMAL_COMMA.fullmatch, row.cells), None):
            notice(f"{name}:{row.line}: a comma between digits, as in {cell}, is a decimal point")
            break
    return shapes


def _with_commas_for_spaces(lines: list[str]) -> list[str]:
    """Rewrites a table of numbers with spaces between them, as `numpy.savetxt` saves one."""
    filled = [line.strip() for line in lines[:_TOP_LINES] if line.strip()]
    start = next((i for i, line in enumerate(filled) if _SPACED_NUMBERS.fullmatch(line)), 0)
    is_spaced = all(_SPACED_NUMBERS.fullmatch(line) or line[0] == "#" for line in filled[start:])
    if not start or not is_spaced or len(re.findall(r"\w+", filled[start - 1])) < 2:
        return lines
    return [re.sub(r"(?<=[^#\s])[\s,;]+", ",", line.strip()) for line in lines]


def _rows(lines: list[str], delimiter: str, name: str) -> Iterator[_Row]:
    """Yields the rows that are not empty."""
    ended = [f"{line}\n" for line in lines]
    reader, start = csv.reader(ended, delimiter=delimiter, skipinitialspace=True), 0
    try:
        for row in reader:
            if any("\n" in cell for cell in row):
                # Only the strict reader notices that a quote is not closed. It is not used
                # throughout, because it also refuses a space after a closing quote.
                list(csv.reader(ended[start : reader.line_num], reader.dialect, strict=True))
            cells = [cell.strip() for cell in row]
            if any(cells) and not (delimiter == "|" and _MARKDOWN_RULE.fullmatch("".join(cells))):
                yield _Row(start + 1, cells)
            start = reader.line_num
    except csv.Error as error:
        unclosed = 'a quote is not closed; close it, and write a quote inside one as ""'
        problem = unclosed if '"' in lines[start] else error
        raise InputError(f"{name}:{start + 1}: {problem}") from None


def _find_header(lines: list[str], known: Collection[str], name: str) -> tuple[str, _Row]:
    """Returns the delimiter and the row that give the most names.

    A row with only the model's keys comes before any other, and a plain row before a comment.
    """
    found = []
    for delimiter in _DELIMITERS:
        top: list[_Row] = []
        with contextlib.suppress(InputError):  # the delimiter may be wrong
            for row in _rows(lines[:_TOP_LINES], delimiter, name):
                top.append(row)
        for row in _possible_headers(top):
            cells = [_as_key(cell, known) for cell in (row.cells[0].lstrip("# "), *row.cells[1:])]
            names = list(filter(None, cells))
            if names and all(map(str.isidentifier, names)):
                is_known = all(each.lower() in known for each in names)
                rank = (is_known, len(names), not row.cells[0].startswith("#"))
                found.append((rank, delimiter, _Row(row.line, cells)))
    if not found:
        raise InputError(
            f"{name}:1: no header; a row must name the keys, without spaces: batch_size,width"
        )
    return max(found, key=lambda candidate: candidate[0])[1:]


def _possible_headers(rows: list[_Row]) -> list[_Row]:
    """The plain rows, and a last leading comment as wide as the table, as `savetxt` writes it."""
    leading = len(list(itertools.takewhile(lambda row: row.cells[0].startswith("#"), rows)))
    plain = [row for row in rows[leading:] if not row.cells[0].startswith("#")]
    if leading and plain and rows[leading - 1].width == plain[0].width:
        return [rows[leading - 1], *plain]
    return plain


def _as_key(title: str, known: Collection[str]) -> str:
    """Reads `Batch size` as the model's key `batch_size`, and drops the title of row numbers."""
    if title == "Unnamed: 0":  # as pandas saves them again
        return ""
    is_respelt = not title.isidentifier() and normalized_key(title) in known
    return normalized_key(title) if is_respelt else title


def _rows_below(
    header: _Row, lines: list[str], delimiter: str, name: str, notice: Notice
) -> Iterator[_Row]:
    """Yields the shapes' rows, and gives a notice for the other rows that could be one."""
    left_out = []
    for row in _rows(lines, delimiter, name):
        if row.line == header.line:
            continue
        if row.is_comment:
            if row.width == header.width and (row.width > 1 or len(row.cells[0].split()) <= 2):
                left_out.append(row.line)
        elif row.line > header.line:
            yield row
        elif _ONLY_NUMBERS.fullmatch("".join(row.cells)):
            raise InputError(f"{name}:{row.line}: this row is above the header; move it below")
        else:
            notice(f"{name}:{row.line}: read as a title, not as a shape")
    if left_out:
        others = f", like {len(left_out) - 1:,} more" if len(left_out) > 1 else ""
        notice(f"{name}:{left_out[0]}: this row starts with #, so it is left out{others}")


def _without_row_numbers(rows: list[_Row], place: str, notice: Notice) -> list[_Row]:
    """Empties a first column that has no name, if it holds the rows' numbers."""
    numbers = [row.cells[0] for row in rows]
    if not all(number.isdecimal() for number in numbers):
        return rows
    if numbers != [str(number) for number in range(len(rows))]:
        if len(set(numbers)) < len(rows) and numbers[0] != "0":  # `pandas.concat` repeats them
            return rows
        notice(f"{place}: the first column has no name, so it is left out as row numbers")
    return [_Row(row.line, ["", *row.cells[1:]]) for row in rows]


def _read_shape(header: _Row, row: _Row, delimiter: str, name: str) -> dict[str, Any]:
    shape, place = {}, f"{name}:{row.line}"
    columns = itertools.zip_longest(header.cells, row.cells, fillvalue="")
    for number, (key, cell) in enumerate(columns, 1):
        if key and cell:
            shape[key] = _read_value(cell, delimiter, f"{place}: {key}")
        elif key:
            raise InputError(f"{place}: {key} has no value; write one or null, or remove the row")
        elif cell:
            raise InputError(f"{place}: {cell!r} is in column {number}, which has no name")
    return shape


def _read_value(cell: str, delimiter: str, place: str) -> Any:
    # The countries that separate columns with semicolons write 0.5 as 0,5 and 1024 as 1.024.
    if delimiter != "," and _DECIMAL_COMMA.fullmatch(cell):
        return float(cell.replace(",", "."))
    if delimiter == ";" and _POINT_BEFORE_THOUSANDS.fullmatch(cell):
        raise InputError(f"{place}: {cell} is ambiguous; write 1024, or 1.0240")
    if _DIGITS_WITH_SEPARATORS.fullmatch(cell) and not re.fullmatch(_NUMBER, cell):
        raise InputError(
            f'{place}: {cell} is ambiguous; write a number as 1024 or 1.5, and a list as "[3, 3]"'
        )
    if cell.startswith("(") and ")" not in cell:
        raise InputError(f'{place}: {cell!r} is cut off; write a list in quotes, as "[3, 224]"')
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
