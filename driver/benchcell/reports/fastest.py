"""Words the answer of `fastest`: the winner first, and then why each other way lost."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence
from pathlib import Path

from .. import units
from ..cells import Member
from ..results.fastest import Fastest
from ..results.records import Record, Status
from ..ways import choices
from . import accuracy, summary, table
from .columns import number_columns
from .grids import aligned
from .text import escape_controls, shortened, wrapped

_COLUMNS = ("time", "speed-up", "95% interval", "compile", "memory")
_DOCSTRING_WIDTH = 96


def ways_of(answer: Fastest, records: Sequence[Record]) -> dict[str, Record]:
    """Returns the record of each way that was tried for this answer, by its name."""
    return {record.fuser: record for record in records if record.group == answer.group}


def sentences(answer: Fastest, records: Sequence[Record]) -> list[str]:
    """Returns the answer, with its most important sentence first."""
    ways = ways_of(answer, records)
    if answer.fuser is None:
        why = "none works, or could be shown to be right"
        if answer.baseline_fuser:
            why = "those that work reduce precision, which needs --min-snr-db"
        return [f"No way wins: {why}."]
    winner = ways[answer.fuser]
    if answer.fuser == answer.baseline_fuser:
        lines = [f"{winner.fuser} is fastest, at {units.time_text(winner.time_s)} a call."]
    else:
        lines = [f"{winner.fuser} is fastest: {_speed(winner)}.", _costs(winner, answer, ways)]
    if answer.ties:
        lines.append(f"Not clearly different from it: {', '.join(answer.ties)}.")
    if choices.loses_precision(winner) and answer.lossless_fuser:
        lossless = ways[answer.lossless_fuser]
        speed = f": {_speed(lossless)}" if lossless.speedup else ""
        lines.append(f"The fastest way that loses no precision is {lossless.fuser}{speed}.")
    if answer.min_snr_db is None and answer.baseline_fuser:
        lines += _what_a_floor_would_gain(winner, ways, answer.baseline_fuser)
    return lines


def _speed(record: Record) -> str:
    interval = units.interval_text(record.speedup_interval)
    certainty = f"95% interval {interval}" if interval else "in one process"
    return (
        f"{units.ratio_text(record.speedup)} over {record.baseline_fuser} ({certainty}), "
        f"at {units.time_text(record.time_s)} a call"
    )


def _costs(winner: Record, answer: Fastest, ways: dict[str, Record]) -> str:
    parts = ["It loses no precision"]
    if choices.loses_precision(winner):
        parts = [f"Its accuracy is {accuracy.text(winner)}"]
    if memory := units.size_text(winner.peak_memory_bytes):
        baseline = ways[answer.baseline_fuser or winner.fuser]
        of_baseline = units.size_text(baseline.peak_memory_bytes)
        parts.append(f"it needs {memory}, against {of_baseline} for {baseline.fuser}")
    if winner.compile_s is not None:
        parts.append(f"it compiles in {units.compile_text(winner.compile_s)}")
    return f"{'; '.join(parts)}."


def _what_a_floor_would_gain(winner: Record, ways: dict[str, Record], baseline: str) -> list[str]:
    best = choices.ranked(ways.values(), baseline, admit_loss=True)[0]
    snr_db = (best.accuracy or {}).get("snr_db")
    if not choices.loses_precision(best) or best is winner or snr_db is None:
        return []
    return [
        f"{best.fuser} was about {units.ratio_text(best.speedup)} at {accuracy.text(best)}. "
        f"With --min-snr-db {math.floor(snr_db) - 1}, it and other reduced precisions may win."
    ]


def outcome(record: Record, answer: Fastest) -> str:
    """Says in a word or two how a way did, as in `fastest`, `slower` or `wrong`."""
    if record.fuser == answer.fuser:
        return "fastest"
    if record.fuser in answer.ties:
        return "ties"
    if record.status is not Status.OK:
        return str(record.status)
    speedup = choices.speedup_of(record, answer.baseline_fuser or "")
    if speedup is None:
        return "unchecked"
    if speedup < (answer.speedup or 0):
        return "slower"
    if answer.min_snr_db is None and choices.loses_precision(record):
        return "less precise"
    return "unconfirmed"  # it led at first, but there was no time to measure it again


def _accuracy(record: Record) -> str:
    if record.status is Status.WRONG and (snr_db := (record.accuracy or {}).get("snr_db")):
        return f"{round(snr_db)} dB"
    return accuracy.text(record)


def _table(answer: Fastest, ways: Sequence[Record], notes: table.Notes) -> list[str]:
    def order(record: Record) -> tuple[bool, float]:
        speedup = choices.speedup_of(record, answer.baseline_fuser or "")
        return record.fuser != answer.fuser, -(speedup or 0)

    rows, columns = [], {column.title: column for column in number_columns()}
    for record in sorted(ways, key=order):
        time, speedup, interval, compiling, memory = (columns[c].text(record) for c in _COLUMNS)
        rows.append(
            {
                "way": shortened(record.fuser, 32),
                "time": time,
                "speed-up": "baseline" if record.fuser == answer.baseline_fuser else speedup,
                "95% interval": interval,
                "accuracy": _accuracy(record),
                "compile": compiling,
                "memory": memory,
                "result": f"{outcome(record, answer)} {notes.add(record)}".rstrip(),
            }
        )
    return [f"  {line}" for line in aligned(rows, ("way", "result"))]


def not_tried(answer: Fastest) -> list[str]:
    """Returns a line for each reason why some ways were not tried."""
    names_by_reason: dict[str, list[str]] = {}
    for name, reason in answer.not_tried.items():
        names_by_reason.setdefault(reason, []).append(name)
    return [f"{', '.join(names)}: {reason}" for reason, names in names_by_reason.items()]


def render(answers: Sequence[Fastest], records: Sequence[Record], folder: Path) -> str:
    """Renders each answer above the table of its ways."""
    notes, blocks = table.Notes(), []
    for answer in answers:
        ways = list(ways_of(answer, records).values())
        if not ways:
            continue
        lines = [line for text in sentences(answer, records) for line in wrapped(text, "  ")]
        blocks += [[*wrapped(summary.heading(ways[0])), *lines], _table(answer, ways, notes)]
        if reasons := not_tried(answer):
            lines = [line for text in reasons for line in wrapped(text, "    ", "      ")]
            blocks.append(["  Not tried:", *lines])
    ending = [*wrapped(table.conditions(records)), f"Results: {escape_controls(str(folder))}"]
    blocks += [notes.lines(folder, None), ending] if answers else [["Every cell is skipped."]]
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def file_header(answer: Fastest, records: Sequence[Record], member: Member) -> str:
    """Returns the docstring of the file that --output writes: what was measured, and its limits."""
    ways, cell = ways_of(answer, records), member.cell
    winner = ways[cell.fuser.name]
    facts = [*sentences(answer, records)[: 2 if winner.speedup else 1]]
    facts.append(f"Measured with {table.conditions([winner])}.")
    limits = ["The callable is for inputs of the example's shapes, with the same constants."]
    if cell.fuser.quantize or cell.workload.baseline_dtype:
        limits.append("`optimize` may change the model in place, and outputs may be narrower.")
    if choices.loses_precision(winner):
        floor = (winner.accuracy or {})["min_snr_db"]
        limits.append(f"As a benchcell fuser, it needs a variant with `min_snr_db: {floor:g}`.")
    if member.side.env:
        limits.append(f"It was measured with {', '.join(dict(member.side.env))} set.")
    title = f"The fastest way that benchcell found to run {summary.heading(winner)}."
    paragraphs = [title, " ".join(facts), " ".join(limits)]
    escaped = (escape_controls(p).replace("\\", "\\\\").replace('"', "'") for p in paragraphs)
    text = "\n\n".join(textwrap.fill(p, _DOCSTRING_WIDTH, break_long_words=False) for p in escaped)
    return f'"""{text}\n"""\n\n'
