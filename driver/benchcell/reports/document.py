"""The blocks that a report is made of. Each kind of result builds them, and the writers show them.

Text in a block is plain, and never escaped or cut. `cells` lists the ids that a part is about, so
that the page's filter can hide it. Only the page draws charts.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal, TypeVar

from msgspec import Struct

Tone = Literal["good", "bad", "odd", ""]
Medium = Literal["text", "markdown", "page"]
Interval = tuple[float, float]

_TONES: dict[Tone, str] = {
    "good": "ok faster fixed better good fastest ties",
    "bad": "wrong error crashed timeout oom slower worse broken removed bad confirmed",
    "odd": "fallback inconclusive failing unchecked unconfirmed fragile",
}


class _Part(Struct, frozen=True, kw_only=True, omit_defaults=True):
    only: Medium | Literal["print"] | None = None  # "print" is text and Markdown
    cells: Sequence[str] = ()


class Block(_Part, frozen=True, tag=True):
    """A part of a document that starts on a new line."""


class Section(Block, frozen=True):
    """A heading and the blocks under it. It is left out if they show nothing."""

    title: str
    blocks: Sequence[Block]
    caption: str = ""  # how to read it on the page
    has_tabs: bool = False  # whether the page shows one of its sections at a time


class Paragraph(Block, frozen=True):
    text: str
    lead: str = ""  # stressed words before the text


class Facts(Block, frozen=True):
    """Short lines about the whole result. Markdown and the page have them under the title."""

    lines: Sequence[str]


class Verbatim(Block, frozen=True):
    """A command, a path, code or a log, which is kept whole so that it can be copied."""

    text: str
    label: str = ""
    starts_at_end: bool = False  # if it is too long to show at once
    is_code: bool = False  # if not, print shows a line break as an escape


class Note(_Part, frozen=True):
    """An item of a list, which reads `MARK TAG: NAME: FIGURE TEXT`."""

    text: str
    mark: str = ""  # as in "[1]" or "1."
    tag: str = ""
    tone: Tone = ""
    name: str = ""
    figure: str = ""  # what is stressed
    share: float | None = None  # drawn as a bar
    remarks: Sequence[str] = ()
    blocks: Sequence[Block] = ()


class Notes(Block, frozen=True):
    notes: Sequence[Note]
    names_cells: bool = False  # whether the page lists each note's cells


class Column(_Part, frozen=True):
    """A column of a table. It is left out if it is empty."""

    title: str
    is_text: bool = False  # and not numbers
    # A table that is too wide for the terminal continues in another, with the columns that have
    # the highest number here. One with 0 stays in the first.
    spare: int = 1
    under: str = ""  # the column under whose entries the page writes this one's
    caption: str = ""


class Entry(_Part, frozen=True):
    """What a row has in one column."""

    text: str
    value: float | None = None  # to sort by
    tone: Tone | None = None  # if set, the page draws it as a tag
    marks: str = ""  # of footnotes
    hint: str = ""  # shown under the pointer
    small: str = ""
    shade: float | None = None  # a speed-up, by which the page colours it
    is_stressed: bool = False


class Row(_Part, frozen=True):
    entries: Mapping[str, Entry | str]  # by the column's title
    group: str = ""  # a heading for the rows that share it
    kind: str = ""  # by which the rows that do not fit are counted
    notes: Sequence[str] = ()
    details: Callable[[], Sequence[Block]] | None = None  # what it opens onto on the page

    def entry(self, column: Column) -> Entry:
        found = self.entries.get(column.title, "")
        return Entry(found) if isinstance(found, str) else found

    def text(self, column: Column) -> str:
        entry = self.entry(column)
        return f"{entry.text} {entry.marks}".rstrip()


class Table(Block, frozen=True):
    """A table, whose first column names its rows."""

    columns: Sequence[Column]
    rows: Sequence[Row]
    group_title: str = ""  # of the column in which Markdown has the rows' groups

    def used_columns(self, medium: Medium) -> list[Column]:
        return [c for c in shown(self.columns, medium) if any(row.text(c) for row in self.rows)]


class Mean(_Part, frozen=True):
    """The geometric mean of the speed-ups of some of `cells`. The page applies its filter."""

    name: str
    over: str
    speedups: Mapping[str, float]  # by cell
    wins: Sequence[str] = ()


class Means(Block, frozen=True):
    means: Sequence[Mean]


class Bar(_Part, frozen=True):
    """A row of a `BarChart`. It has its tone's colour, or else one that goes with its name."""

    group: str
    name: str
    value: float | None
    text: str
    remark: str = ""
    interval: Interval | None = None
    bounds: Sequence[float] = ()  # drawn as dashed lines
    tone: Tone | None = None
    tag: str = ""


class BarChart(Block, frozen=True):
    """A row for each value: bars from zero, or else dots on a logarithmic scale."""

    bars: Sequence[Bar]
    unit: str  # a metric's, or "x" for a speed-up, or "%" for a ratio that is written as a change
    is_log: bool = True


class Point(Struct, frozen=True, array_like=True, omit_defaults=True):
    x: float
    y: float | None  # None breaks the line, and is a cross under the plot if it has a text
    text: str = ""
    interval: Interval | None = None
    cell: str = ""
    is_faint: bool = False


class Trace(_Part, frozen=True):
    points: Sequence[Point]
    name: str = ""  # for the legend
    style: Literal["dots", "line", "dots and line", "dotted"] = "dots"
    tone: Tone | None = None


class Axis(_Part, frozen=True):
    unit: str = ""  # as in `BarChart`. An axis with a unit is logarithmic
    ticks: Sequence[tuple[float, str]] = ()  # as many are drawn as there is room for
    title: str = ""
    least_room: float = 0.02  # around the values, as a share, so that noise does not fill it


class Span(_Part, frozen=True):
    """A stretch of a plot's x axis that is pointed out, or a line if it has no width."""

    start: float
    end: float
    text: str
    tone: Tone


class Plot(_Part, frozen=True):
    title: str
    x: Axis
    y: Axis
    traces: Sequence[Trace]
    spans: Sequence[Span] = ()
    levels: Sequence[tuple[float, Tone]] = ()  # horizontal lines


class Plots(Block, frozen=True):
    plots: Sequence[Plot]


class Document(Struct, frozen=True, omit_defaults=True):
    """The report on one result."""

    title: str
    blocks: Sequence[Block]
    folder: str = ""  # which the text ends with
    # Only the page has these.
    short_title: str = ""
    source: Sequence[str] = ()  # its name in the menu, then its date and commit
    banner: str = ""
    news: Sequence[tuple[str, Tone]] = ()
    axes: Mapping[str, Mapping[str, Sequence[str]]] = {}  # each cell's values, for the filter
    shape_keys: Sequence[str] = ()


_Shown = TypeVar("_Shown", bound=_Part)


def shown(parts: Iterable[_Shown], medium: Medium) -> list[_Shown]:
    """Returns the parts that a medium has."""
    return [p for p in parts if p.only in (None, medium, "print" if medium != "page" else None)]


def tone_of(word: str) -> Tone:
    """Says whether a status, a verdict or an outcome is good or bad news."""
    return next((tone for tone, words in _TONES.items() if word in words.split()), "")


def sentence(text: str) -> str:
    """Makes the first letter a capital, and leaves the others as they are."""
    return text[:1].upper() + text[1:]
