"""The report on `fastest`: the winner and its code first, and then why each other way lost."""

from __future__ import annotations

import math
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from .. import units
from ..cells import Member
from ..metrics import THROUGHPUT
from ..results.fastest import Fastest
from ..results.records import Record, Status, is_fragile
from ..results.saved import SavedFastest
from ..search.ways import choices
from . import accuracy, cells, run, run_charts, summary
from .document import (
    Bar,
    BarChart,
    Block,
    Document,
    Entry,
    Note,
    Notes,
    Paragraph,
    Row,
    Section,
    Tone,
    Verbatim,
    tone_of,
)
from .text import escape_controls

_DOCSTRING_WIDTH = 96
_BOUNDS = "--min-cosine, --max-score-drop or --min-snr-db"


def document(saved: SavedFastest) -> Document:
    answers, notes = {answer.group: answer for answer in saved.answers}, cells.Footnotes(saved)

    def own_entries(record: Record) -> dict[str, Entry]:
        answer = answers.get(record.group)
        word = outcome(record, answer) if answer else record.status.value
        rough = {"accuracy": Entry(_accuracy(record, answer))} if answer else {}
        return {"result": Entry(word, tone=_tone(word)), **rough}

    groups = summary.by_group(saved.records)
    settings = [Paragraph(text) for text in _best_settings(saved.answers, saved.records)]
    on_page, in_print, rows = list[Block](), list[Block](), list[Row]()
    for group in groups:
        answer, title = answers.get(group[0].group), summary.heading(group[0])
        ways = _in_order(answer, group) if answer else group
        table = cells.table(ways, saved, notes, own_entries, ("way", "result"))
        rows += table.rows
        table = replace(table, rows=[replace(row, group="") for row in table.rows], only="print")
        blocks = _case(answer, ways, table, saved) if answer else [table]
        on_page.append(Section(title, blocks, cells=[way.id for way in ways]))
        in_print.append(on_page[-1])
    every_cell = [replace(table, rows=rows, only=None)] if groups else []
    on_page += [notes.section(), *run_charts.others(groups)]
    on_page.append(Section("Every cell", every_cell, run.HOW_TO_OPEN))
    in_print.append(notes.block())
    if not groups and not saved.gap:
        in_print.append(Paragraph("Every cell is skipped."))
    return run.with_facts(_title(saved.answers), settings + on_page, in_print + settings, saved)


def _best_settings(answers: Sequence[Fastest], records: Sequence[Record]) -> Iterator[str]:
    """Says for each benchmark which way and setting has the most throughput within the limit."""
    limited = (answer for answer in answers if answer.max_p99_s)
    for benchmark, own in summary.grouped(limited, lambda answer: answer.benchmark).items():
        limit = f"a p99 of {units.time_text(own[0].max_p99_s)}"
        if (best := next((one for one in own if one.is_best_setting), None)) is None:
            yield f"No way of running {benchmark} stays within {limit}."
            continue
        winner = ways_of(best, records)[best.fuser or ""]
        unit = winner.unit or ("rows" if "batch" in winner.shape else "calls")
        yield (
            f"Within {limit}, the most throughput is {best.fuser} on {summary.heading(winner)} "
            f"with {units.count_text(winner.threads, 'thread')}: "
            f"{units.throughput_text(best.items_per_s, unit)}, at a p99 of "
            f"{units.time_text(best.p99_s)}."
        )


def _title(answers: Sequence[Fastest]) -> str:
    if len(best := [answer for answer in answers if answer.is_best_setting]) == 1:
        return f"{best[0].fuser} on {best[0].group} has the most throughput within the latency"
    winners = Counter(answer.fuser for answer in answers if answer.fuser)
    if not winners:
        return "No way wins" if answers else "The search has no answer"
    ((way, wins),), first = winners.most_common(1), answers[0]
    if len(answers) > 1:
        if list(winners.values()).count(wins) > 1:
            return f"The fastest way for each of {len(answers):,} cases"
        return f"{way} is fastest in {wins:,} of {len(answers):,} cases"
    if way == first.baseline_fuser or not first.speedup:
        return f"{way} is fastest"
    return f"{way} is fastest, {units.ratio_text(first.speedup)} over {first.baseline_fuser}"


def _case(
    answer: Fastest, ways: Sequence[Record], table: Block, saved: SavedFastest
) -> list[Block]:
    """Returns the answer for one model and shape, how each way did, and the winner's code."""
    first, *others = sentences(answer, ways)
    blocks = [Paragraph(" ".join(others), first, only="page"), table]
    blocks[:0] = [Paragraph(text, only="print") for text in (first, *others)]
    blocks.append(BarChart([_bar(way, answer) for way in ways], "x"))
    if answer.fuser and (path := saved.code_of(ways[0])):
        hint = f"Save this as a file, and call its function optimize. It is also in {path}"
        code = Verbatim(saved.read(path).decode(errors="replace"))
        blocks.append(Section(f"The code for {answer.fuser}", [code], hint, only="page"))
        blocks.append(Verbatim(str(path), f"The code for {answer.fuser}", only="print"))
    reasons = summary.grouped(answer.not_tried, answer.not_tried.__getitem__)
    not_tried = [Note(reason, name=", ".join(names)) for reason, names in reasons.items()]
    unsaved = [Note(why, name=way.fuser) for way in ways if (why := _why_not_saved(way))]
    return [
        *blocks,
        Section("Cannot be saved", [Notes(unsaved)]),
        Section("Not tried", [Notes(not_tried)]),
    ]


def _why_not_saved(record: Record) -> str | None:
    return (record.evidence or {}).get("cannot_save")


def _tone(outcome: str) -> Tone:
    """In a search, a way that is slower has only lost."""
    return "" if outcome == "slower" else "odd" if outcome == "less precise" else tone_of(outcome)


def _bar(way: Record, answer: Fastest) -> Bar:
    word, is_baseline = outcome(way, answer), way.fuser == answer.baseline_fuser
    figure = "baseline" if is_baseline else units.ratio_text(way.speedup)
    remark = ", ".join(filter(None, [units.time_text(way.time_s), _accuracy(way, answer)]))
    value, interval = 1.0 if is_baseline else way.speedup, way.speedup_interval
    return Bar(
        way.fuser, "", value, figure, remark, interval, (), _tone(word), word, cells=[way.id]
    )


def ways_of(answer: Fastest, records: Sequence[Record]) -> dict[str, Record]:
    """Returns the record of each way that was tried for this answer, by its name."""
    return {record.fuser: record for record in records if record.group == answer.group}


def sentences(answer: Fastest, records: Sequence[Record]) -> list[str]:
    """Returns the answer, with its most important sentence first."""
    ways = ways_of(answer, records)
    random_weights = _on_random_weights(ways.values())
    if answer.fuser is None:
        why = "none works, or could be shown to be right"
        if answer.too_slow:
            why = f"those that may win are over a p99 of {units.time_text(answer.max_p99_s)}"
        elif any(map(_why_not_saved, ways.values())):
            why = "those that work cannot be saved, or reduce precision"
        elif any(map(is_fragile, ways.values())):
            why = "those that work are fragile, or reduce precision"
        elif answer.baseline_fuser:
            why = "those that work reduce precision"
            why += "" if random_weights else f", which needs {_BOUNDS}"
        return [f"No way wins: {why}.", *random_weights]
    winner = ways[answer.fuser]
    if answer.fuser == answer.baseline_fuser:
        lines = [f"{winner.fuser} is fastest, at {units.time_text(winner.time_s)} a call."]
        if choices.loses_precision(winner):
            lines.append(f"Its accuracy is {accuracy.text(winner)}.")
    else:
        # Only a baseline that reduces precision can lose to a way that is slower than it.
        among = " of the ways that may win" if (winner.speedup or 1) < 1 else ""
        first = f"{winner.fuser} is fastest{among}: {_speed(winner)}."
        lines = [first, _costs(winner, answer, ways)]
    lines += _throughput(winner, ways[answer.baseline_fuser or winner.fuser])
    if winner.startup_s:
        lines.append(
            "A new process loads it and makes the first call in "
            f"{units.time_text(winner.startup_s)}, and needs "
            f"{units.size_text(winner.process_memory_bytes)} in all."
        )
    if answer.ties:
        lines.append(f"Not clearly different from it: {', '.join(answer.ties)}.")
    if choices.loses_precision(winner) and answer.lossless_fuser:
        lossless = ways[answer.lossless_fuser]
        speed = f": {_speed(lossless)}" if lossless.speedup else ""
        kind = _within_tolerance(lossless, answer) or "loses no precision"
        lines.append(f"Of those tried, the fastest way that {kind} is {lossless.fuser}{speed}.")
    if not answer.admits_loss and answer.baseline_fuser:
        lines += _what_a_floor_would_gain(winner, ways, answer.baseline_fuser)
    return lines + random_weights


def _on_random_weights(ways: Iterable[Record]) -> list[str]:
    """Says why the weights are random, and what follows from that. Empty if they are not."""
    if (record := next(filter(choices.has_random_weights, ways), None)) is None:
        return []
    why = (record.evidence or {}).get("missing_weights", "the shape has `pretrained: false`")
    return [
        f"The model has random weights, because {why}. They do not show what reduced precision "
        "would cost, so no way that reduces it can win."
    ]


def _speed(record: Record) -> str:
    interval = units.interval_text(record.speedup_interval)
    certainty = f"95% interval {interval}" if interval else "in one process"
    return (
        f"{units.ratio_text(record.speedup)} over {record.baseline_fuser} ({certainty}), "
        f"at {units.time_text(record.time_s)} a call"
    )


def _throughput(winner: Record, baseline: Record) -> list[str]:
    if not (rate := THROUGHPUT.text_of(winner)):
        return []
    if winner is baseline:
        return [f"Its throughput is {rate}."]
    of_baseline = THROUGHPUT.text_of(baseline)
    return [f"Its throughput is {rate}, against {of_baseline} for {baseline.fuser}."]


def _within_tolerance(record: Record, answer: Fastest) -> str | None:
    """Words a pass under the user's own tolerance, which does not show that precision is kept."""
    tolerance = answer.tolerances.get(record.fuser)
    return None if tolerance is None else f"is within the given tolerance ({tolerance:g})"


def _costs(winner: Record, answer: Fastest, ways: dict[str, Record]) -> str:
    parts = [f"It {_within_tolerance(winner, answer) or 'loses no precision'}"]
    if choices.loses_precision(winner):
        parts = [f"Its accuracy is {accuracy.text(winner)}"]
    if not winner.startup_s and (memory := units.size_text(winner.peak_memory_bytes)):
        baseline = ways[answer.baseline_fuser or winner.fuser]
        of_baseline = units.size_text(baseline.peak_memory_bytes)
        parts.append(f"it needs {memory}, against {of_baseline} for {baseline.fuser}")
    if not winner.startup_s and winner.compile_s is not None:
        parts.append(f"it compiles in {units.time_text(winner.compile_s)}")
    return f"{'; '.join(parts)}."


def _what_a_floor_would_gain(winner: Record, ways: dict[str, Record], baseline: str) -> list[str]:
    best = choices.ranked(ways.values(), baseline, admit_loss=True)[0]
    snr_db = (best.accuracy or {}).get("snr_db")
    if not choices.loses_precision(best) or best is winner or snr_db is None:
        return []
    speed = f"about {units.ratio_text(best.speedup)}" if best.speedup else "faster,"
    return [
        f"{best.fuser} was {speed} at {accuracy.text(best)}. "
        f"With --min-snr-db {math.floor(snr_db) - 1}, it and other reduced precisions may win."
    ]


def outcome(record: Record, answer: Fastest) -> str:
    """Says in a word or two how a way did, as in `fastest` or `wrong`.

    One that is `slower` loses to the baseline, and one that is `beaten` only to the winner.
    """
    if record.fuser == answer.fuser:
        return "fastest"
    if record.fuser in answer.ties:
        return "ties"
    if record.status is not Status.OK:
        return str(record.status)
    if is_fragile(record):
        return "fragile"
    if record.fuser in answer.too_slow:
        return "over the p99"
    if _why_not_saved(record):
        return "cannot be saved"
    speedup = choices.speedup_of(record, answer.baseline_fuser or "")
    if speedup is None:
        return "unchecked"
    if speedup < (answer.speedup or 0):
        return "slower" if speedup < 1 else "beaten"
    is_admitted = answer.admits_loss and choices.may_win(record)
    if choices.loses_precision(record) and not is_admitted:
        return "less precise"
    if record.speedup_interval:  # it led, but a race or its own noise left that unproven
        return "beaten"
    return "unconfirmed"  # it led at first, but there was no time to measure it again


def _accuracy(record: Record, answer: Fastest) -> str:
    may_be_rough = record.status is Status.WRONG or record.fuser in answer.tolerances
    return accuracy.text(record, even_if_usual=may_be_rough and bool(accuracy.snr_db(record)))


def _in_order(answer: Fastest, ways: Sequence[Record]) -> list[Record]:
    def order(record: Record) -> tuple[bool, float]:
        speedup = choices.speedup_of(record, answer.baseline_fuser or "")
        return record.fuser != answer.fuser, -(speedup or 0)

    return sorted(ways, key=order)


def file_header(answer: Fastest, records: Sequence[Record], member: Member) -> str:
    """Returns the docstring of the file that --output writes: what was measured, and how."""
    ways, cell = ways_of(answer, records), member.cell
    winner = ways[cell.fuser.name]
    is_rough = choices.loses_precision(winner)
    facts = [*sentences(answer, records)[: 2 if winner.speedup or is_rough else 1]]
    facts.append(f"Measured with {summary.conditions([winner])}.")
    if member.cell.fuser.package:
        facts.append("Call `load()`, and use what it returns in place of the model.")
    elif is_rough:
        floor = (winner.accuracy or {})["min_snr_db"]
        facts.append(f"As a benchcell fuser, it needs a variant with `min_snr_db: {floor:g}`.")
    if member.side.env:
        facts.append(f"It was measured with {', '.join(dict(member.side.env))} set.")
    title = f"The fastest way that benchcell found to run {summary.heading(winner)}."
    paragraphs = [title, " ".join(facts)]
    escaped = (escape_controls(p).replace("\\", "\\\\").replace('"', "'") for p in paragraphs)
    text = "\n\n".join(textwrap.fill(p, _DOCSTRING_WIDTH, break_long_words=False) for p in escaped)
    return f'"""{text}\n"""\n\n'
