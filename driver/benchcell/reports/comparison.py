"""Comparisons as a table for the terminal, and as Markdown for a pull request."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean

from .. import units
from ..results.comparisons import REGRESSIONS, Comparison, Verdict
from ..results.records import Record
from .operators import change_text
from .table import aligned
from .text import WIDTH, escape_controls, escaped, shortened, wrapped

MARKDOWN_BYTES = 60_000  # GitHub takes 65,536 characters in a comment
_TOLD_BY_THE_ROW = (Verdict.SLOWER, Verdict.FASTER)


def worst_first(comparisons: Sequence[Comparison]) -> list[Comparison]:
    order = list(Verdict)
    return sorted(comparisons, key=lambda c: (order.index(c.verdict), -(c.time_ratio or 0)))


def other_changes(base: Record | None, head: Record | None) -> str:
    if base is None or head is None:
        return ""
    changes = []
    for key in ("graph_breaks", "graphs", "fusion_groups"):
        old, new = ((record.evidence or {}).get(key) for record in (base, head))
        if old is not None and new is not None and old != new:
            changes.append(f"{key.replace('_', ' ')} {old} -> {new}")
    # These are single readings, so only a large step is worth a mention.
    for name, old, new, step, text in (
        ("compile time", base.compile_s, head.compile_s, 1.0, units.compile_text),
        ("peak memory", base.peak_memory_bytes, head.peak_memory_bytes, 5e6, units.size_text),
    ):
        if old is not None and new is not None and abs(new - old) > max(step, 0.2 * old):
            changes.append(f"{name} {text(old)} -> {text(new)}")
    return ", ".join(changes)


def row_of(comparison: Comparison, in_turns: bool) -> dict[str, str]:
    base, head, ratio = comparison.base, comparison.head, comparison.time_ratio
    interval = comparison.time_ratio_interval
    return {
        "cell": escape_controls(comparison.id),
        "base": units.time_text(base.time_s if base else None),
        "head": units.time_text(head.time_s if head else None),
        "time" if in_turns else "time (advice)": "" if ratio is None else f"{ratio - 1:+.1%}",
        "interval": f"{interval[0] - 1:+.1%} to {interval[1] - 1:+.1%}" if interval else "",
        "verdict": comparison.verdict.value,
    }


def remarks(comparison: Comparison) -> list[str]:
    reason = None if comparison.verdict in _TOLD_BY_THE_ROW else comparison.reason
    operators = ", ".join(map(change_text, comparison.operators))
    found = (reason, other_changes(comparison.base, comparison.head))
    return [text for text in (*found, operators and f"by operator: {operators}") if text]


def totals(comparisons: Sequence[Comparison], in_turns: bool) -> list[str]:
    counts = Counter(comparison.verdict for comparison in comparisons)
    found = ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in Verdict if counts[verdict])
    lines = [f"{units.count_text(len(comparisons), 'cell')}: {found}"]
    if ratios := [comparison.time_ratio for comparison in comparisons if comparison.time_ratio]:
        lines.append(
            f"Time, geometric mean: {geometric_mean(ratios) - 1:+.1%}, over only the "
            f"{len(ratios):,} of {len(comparisons):,} cells that are ok on both sides"
        )
    if ratios and not in_turns:
        lines.append("These times were not taken in turns. They are advice, and decide nothing.")
    return lines


def render(
    comparisons: Sequence[Comparison], header: Sequence[str], folder: Path | None, in_turns: bool
) -> str:
    lines = [line for text in header for line in wrapped(text, rest="  ")]
    if not comparisons:
        return "\n".join([*lines, "No cell has finished.\n"])
    ordered = worst_first(comparisons)
    rows = [row_of(comparison, in_turns) for comparison in ordered]
    excess = len(aligned(rows, ("cell", "verdict"))[1]) - WIDTH
    room = max(len(row["cell"]) for row in rows) - max(excess, 0)
    short = [{**row, "cell": shortened(row["cell"], max(room, 20))} for row in rows]
    title, rule, *body = aligned(short, ("cell", "verdict"))
    lines += ["", title, rule]
    for comparison, row, line in zip(ordered, short, body):
        lines.append(line)
        if row["cell"] != escape_controls(comparison.id) and comparison.verdict is not Verdict.SAME:
            lines.append(f"    {escape_controls(comparison.id)}")
        lines += [part for remark in remarks(comparison) for part in wrapped(remark, "    ")]
        for record in (comparison.base, comparison.head) if in_turns and folder else ():
            if folder and record and record.status.failed and record.log:
                lines.append(f"    log: {escape_controls(str(folder / record.log))}")
    lines += ["", *(line for text in totals(comparisons, in_turns) for line in wrapped(text))]
    return (
        "\n".join([*lines, *([f"Results: {escape_controls(str(folder))}"] if folder else [])])
        + "\n"
    )


def headline(comparisons: Sequence[Comparison]) -> str:
    if regressions := sum(comparison.verdict in REGRESSIONS for comparison in comparisons):
        return units.count_text(regressions, "regression")
    timed = any(comparison.time_ratio for comparison in comparisons)
    return "no regression" if timed else "nothing was comparable"


def markdown(
    comparisons: Sequence[Comparison],
    header: Sequence[str],
    in_turns: bool,
    most_bytes: int | None = MARKDOWN_BYTES,
) -> str:
    title = headline(comparisons)
    facts = [*header, *totals(comparisons, in_turns)]
    lines = [f"### benchcell: {title}", "", *(f"- {escaped(fact[:300])}" for fact in facts), ""]
    size = sum(len(line.encode()) + 1 for line in lines)
    for i, comparison in enumerate(worst_first(comparisons)):
        row = {**row_of(comparison, in_turns), "notes": "; ".join(remarks(comparison))[:300]}
        cells = {column: escaped(text[:300]) for column, text in row.items()}
        if comparison.verdict in REGRESSIONS:
            cells["verdict"] = f"**{cells['verdict']}**"
        if i == 0:
            lines += [f"| {' | '.join(row)} |", "|---|--:|--:|--:|--:|---|---|"]
        line = f"| {' | '.join(cells.values())} |"
        size += len(line.encode()) + 1
        if most_bytes and size > most_bytes - 300:
            lines += [
                "",
                f"{len(comparisons) - i:,} more cells, none worse, are in comparison.jsonl.",
            ]
            break
        lines.append(line)
    return "\n".join(lines) + "\n\n"
