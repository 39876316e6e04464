"""Writes documents as plain text that fits the terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from tabulate import tabulate

from ..document import (
    Block,
    Column,
    Document,
    Facts,
    Note,
    Notes,
    Paragraph,
    Row,
    Section,
    Table,
    Verbatim,
    shown,
)
from ..text import escape_controls, escaped_lines, terminal_width, wrapped

_LONG_NAME = 24  # a row's name gets a line of its own, before columns move to make room for more


def render(documents: Sequence[Document]) -> str:
    return "\n".join(map(_document, documents))


def _document(document: Document) -> str:
    lines = _blocks(document.blocks, "")
    if document.folder:
        lines.append(f"Results: {escape_controls(document.folder)}")
    return "\n".join(lines) + "\n"


def _blocks(blocks: Sequence[Block], indent: str) -> list[str]:
    """Puts an empty line around each table, and between the outermost blocks."""
    lines: list[str] = []
    before: Block | None = None
    for block in shown(blocks, "text"):
        if own := _block(block, indent):
            kinds = {type(before), type(block)}
            if lines and (Table in kinds or (not indent and kinds != {Facts})):
                lines.append("")
            lines, before = lines + own, block
    return lines


def _block(block: Block, indent: str) -> list[str]:
    match block:
        case Section(title=""):
            return _blocks(block.blocks, indent)
        case Section():
            body = _blocks(block.blocks, indent + "  ")
            return body and [*wrapped(block.title, indent, indent + "    "), *body]
        case Paragraph():
            return wrapped(f"{block.lead} {block.text}".strip(), indent)
        case Facts():
            return [line for fact in block.lines for line in wrapped(fact, indent, indent + "  ")]
        case Verbatim():
            label = block.label and f"{block.label}: "
            return [indent + line for line in escaped_lines(label + block.text, block.is_code)]
        case Notes():
            return [line for note in block.notes for line in _note(note, indent)]
        case Table():
            return fitted(block, indent)
    return []


def _note(note: Note, indent: str) -> list[str]:
    text = ": ".join(filter(None, [note.tag, note.name, f"{note.figure} {note.text}".strip()]))
    inner = indent + "    "
    lines = wrapped(text, f"{indent}{note.mark} ") if note.mark else wrapped(text, indent, inner)
    lines += [line for remark in note.remarks for line in wrapped(remark, inner)]
    return lines + _blocks(note.blocks, inner)


def fitted(table: Table, indent: str = "") -> list[str]:
    """Lays a table out, and cuts nothing. Columns that do not fit continue in another table."""
    if not (used := table.used_columns("text")):
        return []
    name, *others = used
    margin = indent + "  " * any(row.group for row in table.rows)
    widths = {c.title: _width(c, table.rows) for c in used}
    least_name = min(widths[name.title], _LONG_NAME)

    def room_beside(columns: Sequence[Column]) -> int:
        return terminal_width() - len(margin) - sum(widths[c.title] + 2 for c in columns)

    kept = list(others)
    while len(kept) > 1 and room_beside(kept) < least_name and any(c.spare for c in kept):
        most = max(column.spare for column in kept)
        leaving = [column for column in kept if column.spare == most]
        leaving = leaving if most > 1 and len(leaving) < len(kept) else leaving[-1:]
        kept = [column for column in kept if column not in leaving]
    lines = _lines(table.rows, [name, *kept], room_beside(kept), indent, margin)
    if moved := [column for column in others if column not in kept]:
        rows = [Row(r.entries, r.group) for r in table.rows if any(map(r.text, moved))]
        lines += ["", *fitted(Table([name, *moved], rows), indent)]
    return lines


def _width(column: Column, rows: Sequence[Row]) -> int:
    return max(len(column.title) + 2, *(len(escape_controls(row.text(column))) for row in rows))


def _ends_of_node_ids(names: Sequence[str], room: int) -> list[str]:
    """Cuts the folders, or the whole file, from a node id that does not fit, if it stays unique."""

    def end_of(name: str) -> str:
        path, is_node, rest = name.partition("::")
        ends = (name, f"...{path.rpartition('/')[2]}::{rest}", f"...::{rest}") if is_node else ()
        return next((end for end in ends if len(end) <= room), name)

    ends = {name: end_of(name) for name in names}
    uses = Counter(ends.values())
    return [ends[name] if uses[ends[name]] == 1 else name for name in names]


def _lines(
    rows: Sequence[Row], columns: Sequence[Column], name_room: int, indent: str, margin: str
) -> list[str]:
    texts = [[escape_controls(row.text(column)) for column in columns] for row in rows]
    for own, name in zip(texts, _ends_of_node_ids([name for name, *_ in texts], name_room)):
        own[0] = name
    titles, rule, *body = tabulate(
        [[name if len(name) <= name_room else "", *rest] for name, *rest in texts],
        [escape_controls(column.title) for column in columns],
        disable_numparse=True,
        colalign=["left" if column.is_text else "right" for column in columns],
    ).split("\n")
    lines, group = [margin + titles, margin + rule], ""
    for row, (name, *_), line in zip(rows, texts, body):
        if row.group != group:
            lines += wrapped(group := row.group, indent, indent + "    ")
        lines += [margin + name] * (len(name) > name_room) + [margin + line]
        lines += [line for note in row.notes for line in wrapped(note, margin + "    ")]
    return [line.rstrip() for line in lines]
