"""Lays rows of text out as a table, for the terminal or for Markdown."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from tabulate import tabulate

Row = Mapping[str, str]  # the text under each column's title


def without_empty_columns(rows: Sequence[Row]) -> list[dict[str, str]]:
    """Leaves out the columns in which no row has any text."""
    titles = rows[0] if rows else ()
    used = [title for title in titles if any(row[title] for row in rows)]
    return [{title: row[title] for title in used} for row in rows]


def aligned(rows: Sequence[Row], left: Collection[str]) -> list[str]:
    """Returns the titles, a rule, and a line for each row, without the empty columns.

    The columns named in `left` are aligned to the left, and the others to the right.
    """
    rows = without_empty_columns(rows)
    alignment = ["left" if title in left else "right" for title in rows[0]]
    table = tabulate(rows, "keys", disable_numparse=True, colalign=alignment)
    return [line.rstrip() for line in table.split("\n")]


def markdown_table(rows: Sequence[Row], right: Collection[str] = ()) -> list[str]:
    """Returns the titles, a rule, and a line for each row. The text must be escaped already.

    Only the columns named in `right` are padded. Otherwise one long note would lengthen every
    line, and fewer rows would fit in a comment on a pull request.
    """
    if not rows:
        return []
    alignment = ["right" if title in right else None for title in rows[0]]
    table = tabulate(rows, "keys", "pipe", disable_numparse=True, stralign=None, colalign=alignment)
    return table.split("\n")
