"""Splits the text of a table into rows, whichever delimiter it was saved with."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

from ...errors import InputError
from . import limits

SPACE = " "  # the delimiter of `numpy.savetxt`

_DELIMITERS = ",;\t|"
_EXCEL_DELIMITER_HINT = re.compile(r'\A"?sep=."?(?=\n)')
_COMMENT = re.compile(r"#(\s|\d|$)")  # does not match a spreadsheet's error, such as #DIV/0!
_MARKDOWN_RULE = re.compile(r"(:?-{3,}:?)+")
_NUMBER = r"[-+]?\d+\.?\d*(e[-+]?\d+)?"
_SPACED_NUMBERS = re.compile(rf"{_NUMBER}( +{_NUMBER})+", re.IGNORECASE)
_TOP_LINES = 200


class Row(NamedTuple):
    """One row of the file, with the number of its first line."""

    line: int
    cells: list[str]

    @property
    def is_comment(self) -> bool:
        return bool(_COMMENT.match(self.cells[0]))

    @property
    def column_names(self) -> list[str]:
        """The names in this row, if it could be the header. Otherwise an empty list."""
        filled = [cell for cell in self.cells if cell]
        return filled if all(cell.isidentifier() for cell in filled) else []

    def uncommented(self) -> Row:
        """This row as it would be without a `#` at its start."""
        return Row(self.line, [self.cells[0].lstrip("# "), *self.cells[1:]])


def split_rows(text: str, name: str) -> tuple[list[Row], str]:
    """Returns the rows that are not empty, including comments, and the delimiter."""
    lines = [f"{line}\n" for line in _EXCEL_DELIMITER_HINT.sub("", text).split("\n")]
    if _is_spaced(lines[:_TOP_LINES]):
        rows = (Row(n, re.findall(r"#?\s*[^\s,;]+", line)) for n, line in enumerate(lines, 1))
        stripped = (Row(row.line, [cell.strip() for cell in row.cells]) for row in rows)
        return _limited((row for row in stripped if row.cells), name), SPACE
    delimiter = max(_DELIMITERS, key=lambda candidate: _score(lines[:_TOP_LINES], candidate))
    return _limited(_rows(lines, delimiter, name), name), delimiter


def _limited(rows: Iterator[Row], name: str) -> list[Row]:
    kept = []
    for row in rows:
        kept.append(row)
        if len(kept) > 2 * limits.CELLS:  # comments and titles count here too
            raise InputError(f"{name}: more than {limits.CELLS:,} shapes; split the file")
    return kept


def _is_spaced(lines: list[str]) -> bool:
    """Whether a header with several names is followed only by numbers with spaces between them."""
    filled = [line.strip() for line in lines if line.strip()]
    start = next((i for i, line in enumerate(filled) if _SPACED_NUMBERS.fullmatch(line)), 0)
    return (
        start > 0
        and len(re.findall(r"\w+", filled[start - 1])) > 1
        and all(_SPACED_NUMBERS.fullmatch(line) or line.startswith("#") for line in filled[start:])
    )


def _score(lines: list[str], delimiter: str) -> tuple[int, int]:
    """The most names that this delimiter gives for any row, and then for a commented one."""
    rows = [Row(0, [cell.strip() for cell in cells]) for cells in _top_rows(lines, delimiter)]
    return (
        max((len(row.column_names) for row in rows), default=0),
        max((len(row.uncommented().column_names) for row in rows), default=0),
    )


def _top_rows(lines: list[str], delimiter: str) -> list[list[str]]:
    try:
        return list(filter(None, csv.reader(lines, delimiter=delimiter, skipinitialspace=True)))
    except csv.Error:
        return []


def _rows(lines: list[str], delimiter: str, name: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    start = 0
    try:
        for row in reader:
            if any("\n" in cell for cell in row):
                # Only the strict reader notices that a quote is not closed. It is not used
                # throughout, because it also refuses a space after a closing quote.
                spanned = lines[start : reader.line_num]
                list(csv.reader(spanned, delimiter=delimiter, skipinitialspace=True, strict=True))
            cells = [cell.strip() for cell in row]
            if any(cells) and not (delimiter == "|" and _MARKDOWN_RULE.fullmatch("".join(cells))):
                yield Row(start + 1, cells)
            start = reader.line_num
    except csv.Error as error:
        problem = str(error)
        if '"' in lines[start]:
            problem = 'a quote is not closed; close it, and write a quote inside one as ""'
        raise InputError(f"{name}:{start + 1}: {problem}") from None
