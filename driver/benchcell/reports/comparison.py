"""Renders comparisons as a table for the terminal, and as Markdown for a pull request."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from .. import metrics
from ..analysis.verdicts import are_breaks_comparable, notable_changes
from ..results.comparisons import REGRESSIONS, Comparison, Verdict
from ..results.metric_changes import MetricVerdict
from ..results.records import Record
from . import causes
from .grids import aligned, markdown_table
from .headline import headline, is_far_slower_by_advice, totals, warnings_of
from .operators import change_text
from .text import escape_controls, escape_markdown, shortened, terminal_width, wrapped

MARKDOWN_BYTES = 60_000  # GitHub allows 65,536 characters in a comment

_LAST_LINE_BYTES = 300  # kept free for the line that counts the rows that did not fit
_LONGEST_MARKDOWN_TEXT = 300  # of each note or fact
_SHORTEST_ID = 20
_TEXT_COLUMNS = ("cell", "verdict")
_EVIDENCE_COUNTS = ("graph_breaks", "graphs", "fusion_groups")


@dataclass(frozen=True)
class Numbers:
    """A comparison's numbers as text. Each is empty if it was not measured."""

    base: str
    head: str
    change: str
    interval: str


def numbers_of(comparison: Comparison) -> Numbers:
    """Formats the time on each side, and the change between them."""
    base, head, ratio = comparison.base, comparison.head, comparison.time_ratio
    interval = comparison.time_ratio_interval
    return Numbers(
        base=metrics.TIME.text_of(base) if base else "",
        head=metrics.TIME.text_of(head) if head else "",
        change="" if ratio is None else f"{ratio - 1:+.1%}",
        interval=f"{interval[0] - 1:+.1%} to {interval[1] - 1:+.1%}" if interval else "",
    )


def worst_first(comparisons: Sequence[Comparison]) -> list[Comparison]:
    """Sorts by verdict, then puts cells with other changes first, and then by slow-down."""
    order = list(Verdict)
    return sorted(
        comparisons,
        key=lambda line: (
            order.index(line.verdict),
            not notable_changes(line),
            -(line.time_ratio or 0),
        ),
    )


def other_changes(base: Record | None, head: Record | None, judged: Collection[str] = ()) -> str:
    """Describes how the evidence and the metrics changed, except those that were `judged`."""
    if base is None or head is None:
        return ""
    changes = []
    for key in _EVIDENCE_COUNTS:
        old, new = (base.evidence or {}).get(key), (head.evidence or {}).get(key)
        if old is None or new is None or key.replace("_", "-") in judged:
            continue
        if old != new and (key != "graph_breaks" or are_breaks_comparable(base, head)):
            changes.append(f"{key.replace('_', ' ')} {old} -> {new}")
    for metric in metrics.METRICS:
        old, new = metric.value_of(base), metric.value_of(head)
        if (
            metric is not metrics.TIME
            and metric.name not in judged
            and metric.is_notable_change(old, new)
        ):
            changes.append(f"{metric.label} {metric.text(old)} -> {metric.text(new)}")
    return ", ".join(changes)


def remarks(comparison: Comparison) -> list[str]:
    """Returns the notes that are printed under a comparison's row."""
    texts = [change.text(name) for name, change in notable_changes(comparison).items()]
    # The reason ends with those notes. What a verdict on the numbers adds is already in the row.
    rest = (comparison.reason or "").removesuffix("; ".join(texts)).removesuffix("; ")
    if rest and comparison.verdict not in (Verdict.SLOWER, Verdict.WORSE, Verdict.FASTER):
        texts = [rest, *(text for text in texts if text not in rest)]
    outputs = comparison.metrics.get(metrics.OUTPUT_GATE.name)
    if outputs and outputs.verdict is MetricVerdict.SAME and outputs.reason:
        texts.append(outputs.text(metrics.OUTPUT_GATE.name))
    if changes := other_changes(comparison.base, comparison.head, judged=comparison.metrics):
        texts.append(changes)
    # The operators come from a single profile of each side, so the causes replace them.
    if comparison.operators and comparison.explained_share is None:
        texts.append(f"by operator: {', '.join(map(change_text, comparison.operators))}")
    return texts + [f"warning: {text}" for text in warnings_of(comparison)]


def _row(comparison: Comparison, in_turns: bool) -> dict[str, str]:
    numbers = numbers_of(comparison)
    change_title = "time" if in_turns else "time (advice)"
    is_unjudged = not in_turns and is_far_slower_by_advice(comparison)
    return {
        "cell": escape_controls(comparison.id),
        "base": numbers.base,
        "head": numbers.head,
        change_title: numbers.change,
        "interval": numbers.interval,
        "verdict": "time not judged" if is_unjudged else comparison.verdict.value,
    }


def _with_shorter_ids(rows: Sequence[dict[str, str]]) -> list[dict[str, str]]:
    """Shortens the longest ids by as much as the table is too wide."""
    _, rule, *_ = aligned(rows, _TEXT_COLUMNS)
    excess = max(len(rule) - terminal_width(), 0)
    width = max(max(len(row["cell"]) for row in rows) - excess, _SHORTEST_ID)
    return [{**row, "cell": shortened(row["cell"], width)} for row in rows]


def _fitted(rows: Sequence[dict[str, str]]) -> tuple[list[dict[str, str]], Sequence[str]]:
    """Returns rows that fit the terminal, and the columns that must go under each row for that."""
    for moved in ((), ("base", "head"), ("base", "head", "interval")):
        fitted = _with_shorter_ids([row | dict.fromkeys(moved, "") for row in rows])
        if len(aligned(fitted, _TEXT_COLUMNS)[1]) <= terminal_width():
            break
    return fitted, moved


def _failure_logs(comparison: Comparison, folder: Path) -> list[str]:
    return [
        f"    log: {escape_controls(str(folder / record.log))}"
        for record in (comparison.base, comparison.head)
        if record and record.status.failed and record.log
    ]


def render(
    comparisons: Sequence[Comparison],
    header: Sequence[str],
    folder: Path | None,
    in_turns: bool,
    missing: int = 0,
) -> str:
    """Renders comparisons for the terminal, worst first. `missing` cells have no verdict."""
    lines = [line for text in header for line in wrapped(text, rest="  ")]
    if not comparisons:
        planned = f", of {missing:,} planned" if missing else ""
        return "\n".join([*lines, f"No cell has finished{planned}.\n"])
    ordered = worst_first(comparisons)
    full_rows = [_row(comparison, in_turns) for comparison in ordered]
    rows, moved = _fitted(full_rows)
    titles, rule, *body = aligned(rows, _TEXT_COLUMNS)
    lines += ["", titles, rule]
    for comparison, full_row, row, line in zip(ordered, full_rows, rows, body):
        lines.append(line)
        whole_id = escape_controls(comparison.id)
        if row["cell"] != whole_id and comparison.verdict is not Verdict.SAME:
            lines.append(f"    {whole_id}")
        numbers = ", ".join(f"{title} {full_row[title]}" for title in moved if full_row[title])
        for remark in (numbers, *remarks(comparison)):
            lines += wrapped(remark, "    ")
        if comparison.explained_share is not None:
            lines += causes.lines(comparison.causes, "    ")
        if folder and in_turns:  # the logs of a `diff` are in the folders of its two runs
            lines += _failure_logs(comparison, folder)
    lines.append("")
    for text in totals(comparisons, in_turns):
        lines += wrapped(text)
    lines += wrapped(f"Verdict: {headline(comparisons, in_turns, missing)}", rest="  ")
    if folder:
        lines.append(f"Results: {escape_controls(str(folder))}")
    return "\n".join(lines) + "\n"


def _as_markdown(text: str) -> str:
    return escape_markdown(text[:_LONGEST_MARKDOWN_TEXT])


def _markdown_table(comparisons: Sequence[Comparison], in_turns: bool) -> list[str]:
    rows = []
    for comparison in worst_first(comparisons):
        row = {title: _as_markdown(text) for title, text in _row(comparison, in_turns).items()}
        row["notes"] = "; ".join(map(_as_markdown, remarks(comparison)))
        if comparison.verdict in REGRESSIONS:
            row["verdict"] = f"**{row['verdict']}**"
        rows.append(row)
    titles = rows[0] if rows else ()
    return markdown_table(rows, right=set(titles) - {*_TEXT_COLUMNS, "notes"})


def _markdown_causes(
    comparisons: Sequence[Comparison], rerun: Sequence[str], most_bytes: int | None
) -> list[str]:
    """Returns the causes of the worst cells, or else the command that would find them."""
    profiled = [line for line in worst_first(comparisons) if line.explained_share is not None]
    if not profiled and (command := causes.command_for_comparisons(rerun, comparisons)):
        return ["To see why, run:", "", f"    {command}"]
    lines: list[str] = []
    for shown, line in enumerate(profiled):
        block = causes.markdown(line.causes, f"Why {line.id} is slower")
        if most_bytes and len("\n".join([*lines, *block]).encode()) > most_bytes:
            return [
                *lines,
                f"The causes of {len(profiled) - shown:,} more are in comparison.jsonl.",
            ]
        lines += block
    return lines


def markdown(
    comparisons: Sequence[Comparison],
    header: Sequence[str],
    in_turns: bool,
    most_bytes: int | None = MARKDOWN_BYTES,
    missing: int = 0,
    rerun: Sequence[str] = (),
) -> str:
    """Renders comparisons as Markdown, worst first. Rows beyond `most_bytes` are only counted.

    `rerun` is the command that repeats the comparison.
    """
    facts = [f"- {_as_markdown(fact)}" for fact in (*header, *totals(comparisons, in_turns))]
    table = _markdown_table(comparisons, in_turns)
    titles_and_rule, body = table[:2], table[2:]
    title = f"### benchcell: {headline(comparisons, in_turns, missing)}"
    lines = [title, "", *facts, "", *titles_and_rule]
    why = _markdown_causes(comparisons, rerun, most_bytes // 3 if most_bytes else None)
    size = sum(len(line.encode()) + 1 for line in (*lines, *why))
    for shown, line in enumerate(body):
        size += len(line.encode()) + 1
        if most_bytes and size > most_bytes - _LAST_LINE_BYTES:
            lines += ["", f"{len(body) - shown:,} more cells, none worse, are in comparison.jsonl."]
            break
        lines.append(line)
    return "\n".join([*lines, "", *why]).rstrip("\n") + "\n\n"
