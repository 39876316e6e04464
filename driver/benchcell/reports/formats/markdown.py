"""Writes documents as GitHub-flavoured Markdown, within the size that GitHub accepts."""

from __future__ import annotations

import bisect
import re
import sys
import textwrap
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from tabulate import tabulate

from ...units import cut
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
from ..text import escape_controls, escape_markdown, escaped_lines

COMMENT_BYTES = 60_000  # GitHub allows 65,536 characters in a comment
_JOB_SUMMARY_BYTES = 1_000_000  # and drops a step's summary above 1 MiB
_LONGEST_TEXT = 500  # in a report that is too large
_FEWEST_BLOCKS = 12  # that are kept of a list of blocks, which is more than any fixed layout has

_Item = TypeVar("_Item")


def render(documents: Sequence[Document], most_bytes: int = _JOB_SUMMARY_BYTES) -> str:
    """If the whole is too large, it keeps the start of every list, and counts what is left out."""
    whole = _Writer(sys.maxsize, sys.maxsize).documents(documents)
    if len(whole.encode()) <= most_bytes:
        return whole

    def cut_to(items: int) -> str:
        return _Writer(items, _LONGEST_TEXT).documents(documents)

    counts = range(1, min(whole.count("\n"), most_bytes // 10))
    return cut_to(bisect.bisect(counts, most_bytes, key=lambda n: len(cut_to(n).encode())) or 1)


def _joined(paragraphs: Iterable[str]) -> str:
    return "\n\n".join(filter(None, paragraphs))


def _left_out(kinds: Sequence[str]) -> str:
    counts = ", ".join(f"{count:,} {kind}" for kind, count in Counter(kinds).items() if kind)
    listed = f" ({escape_markdown(counts)})" if counts else ""
    return f"{len(kinds):,} more{listed} did not fit; `--format html` has all." if kinds else ""


@dataclass(frozen=True)
class _Writer:
    most_items: int
    longest_text: int

    def documents(self, documents: Sequence[Document]) -> str:
        return self._each(documents, self._document, self.most_items) + "\n\n"

    def _each(self, items: Sequence[_Item], write: Callable[[_Item], str], most: int) -> str:
        return _joined([*map(write, items[:most]), _left_out([""] * len(items[most:]))])

    def _text(self, text: str, is_stressed: bool = False) -> str:
        text = escape_controls(text)  # which masks secrets, before a cut could split one
        text = escape_markdown(cut(text, self.longest_text))
        return f"**{text}**" if is_stressed and text else text

    def _document(self, document: Document) -> str:
        blocks = shown(document.blocks, "markdown")
        facts = [line for block in blocks if isinstance(block, Facts) for line in block.lines]
        most = max(self.most_items, _FEWEST_BLOCKS)
        bullets = "\n".join(f"- {self._text(fact)}" for fact in facts[:most])
        title = f"### benchcell: {self._text(document.title)}"
        return _joined([title, bullets, _left_out([""] * len(facts[most:])), self._blocks(blocks)])

    def _blocks(self, blocks: Sequence[Block]) -> str:
        most = max(self.most_items, _FEWEST_BLOCKS)
        return self._each(shown(blocks, "markdown"), self._block, most)

    def _block(self, block: Block) -> str:
        match block:
            case Section():
                body = self._blocks(block.blocks)
                return body and _joined([block.title and f"#### {self._text(block.title)}", body])
            case Paragraph():
                return (
                    f"{self._text(block.lead, is_stressed=True)} {self._text(block.text)}".strip()
                )
            case Verbatim():
                fence = "`" * max(3, 1 + max(map(len, re.findall("`+", block.text)), default=0))
                label = block.label and f"{self._text(block.label)}:"
                lines = [fence, *escaped_lines(block.text, block.is_code), fence]
                return _joined([label, "\n".join(lines)])
            case Notes():
                items = "\n".join(map(self._note, block.notes[: self.most_items]))
                return _joined([items, _left_out([n.tag for n in block.notes[self.most_items :]])])
            case Table() if block.rows:
                kinds = [row.kind for row in block.rows[self.most_items :]]
                return _joined([self._table(block), _left_out(kinds)])
        return ""

    def _note(self, note: Note) -> str:
        main = self._text("; ".join([f"{note.figure} {note.text}".strip(), *note.remarks]))
        parts = filter(None, [self._text(note.tag), self._text(note.name, is_stressed=True), main])
        start = f"{note.mark} " if note.mark.endswith(".") else f"- {self._text(note.mark)} "
        inside = textwrap.indent(self._blocks(note.blocks), "  ")
        return "\n".join(filter(None, [f"{start.rstrip()} {': '.join(parts)}", inside]))

    def _table(self, table: Table) -> str:
        """Pads only the numbers. One long note would otherwise lengthen every line."""
        rows = table.rows[: self.most_items]
        first, last = Column(table.group_title, is_text=True), Column("notes", is_text=True)
        columns = [first] * any(row.group for row in rows) + table.used_columns("markdown")
        columns += [last] * any(row.notes for row in rows)

        def text(row: Row, column: Column) -> str:
            if column is first or column is last:
                return "; ".join(map(self._text, [row.group] if column is first else row.notes))
            return self._text(row.text(column), row.entry(column).is_stressed)

        return tabulate(
            [[text(row, column) for column in columns] for row in rows],
            [self._text(column.title) for column in columns],
            "pipe",
            disable_numparse=True,
            stralign=None,
            colalign=[None if column.is_text else "right" for column in columns],
        )
