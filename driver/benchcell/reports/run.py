"""The report on a run: which fuser wins where, and every cell."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from statistics import geometric_mean

from .. import units
from ..results.records import Record, Status, is_unchecked
from ..results.saved import SavedFastest, SavedNothing, SavedRun, gap_text
from . import accuracy, causes, cells, overview, run_charts, summary
from .document import (
    Block,
    Column,
    Document,
    Entry,
    Facts,
    Means,
    Note,
    Notes,
    Row,
    Section,
    Table,
    Tone,
    sentence,
    tone_of,
)

HOW_TO_OPEN = "Click a title to sort, and a row for its samples, evidence, log and rerun command."


def document(saved: SavedRun | SavedNothing, is_brief: bool = False) -> Document:
    groups = summary.by_group(saved.records)
    records, notes = [record for group in groups for record in group], cells.Footnotes(saved)
    winners = {winner.id for winner in map(summary.winner, groups) if winner}

    def status(record: Record) -> dict[str, Entry]:
        text = "ok, fastest" if record.id in winners else record.status.value
        return {"status": Entry(text, tone=tone_of(record.status))}

    table, means = cells.table(records, saved, notes, status), summary.means(records, winners)
    noun, lines = "finished cell" if saved.missing else "cell", []
    for mean in means:
        coverage = f"{len(mean.speedups):,} of its {units.count_text(len(mean.cells), noun)}"
        speedup = units.ratio_text(geometric_mean(mean.speedups.values()))
        lines.append(Note(f"{speedup} over {mean.over}, on {coverage}", name=mean.name))
    why = causes.of_records(records)
    on_page = [
        Means(means),
        notes.section(),
        _who_wins_where(groups, winners),
        run_charts.speedups(records),
        Section("Why a fuser is slower than its baseline", [why]),
        *run_charts.others(groups),
        Section("Every cell", [table], HOW_TO_OPEN),
    ]
    printed: list[Block] = [table]
    if is_brief and overview.is_needed(groups):
        printed, notes = overview.blocks(groups, winners, saved)
    in_print = [
        *printed,
        Section("Geometric mean of the speed-ups", [Notes(lines)]),
        notes.block(),
        why,
    ]
    return with_facts(_title(groups, winners), on_page, in_print, saved, _news(records))


def with_facts(
    title: str,
    on_page: Sequence[Block],
    in_print: Sequence[Block],
    saved: SavedRun | SavedFastest | SavedNothing,
    news: Sequence[tuple[str, Tone]] = (),
) -> Document:
    """Returns the document of some records, with their conditions and the count of each status."""
    records, missing = saved.records, len(saved.missing)
    counts = f"{units.count_text(len(records), 'cell')}: {summary.status_counts(records)}"
    if not records:
        counts = f"No cell has finished{f', of {missing:,} planned' if missing else ''}."
    elif missing:
        others = summary.status_counts(records)
        counts = f"{sentence(gap_text(len(records), missing))}. The others: {others}"
    blocks = [
        Section("", on_page, only="page"),
        Section("", in_print, only="print"),
        Facts(list(filter(None, [summary.conditions(records), counts, *saved.header]))),
        Facts([f"Results: {saved.folder}"], only="markdown"),
    ]
    axes = {r.id: cells.axes_of(r) | {"status": [r.status.value]} for r in records}
    keys = cells.shape_keys(records)
    return cells.framed(Document(title, blocks, news=news, axes=axes, shape_keys=keys), saved)


def _title(groups: Sequence[Sequence[Record]], winner_ids: set[str]) -> str:
    """Says which fuser is the fastest most often, or else which one leads."""
    records = [record for group in groups for record in group]
    ok = [record for record in records if record.status is Status.OK]
    if not ok:
        return "No cell is ok" if records else "No cell has finished"
    best, doubt = [record for record in ok if record.id in winner_ids], ""
    verb, plural = "is fastest", "are each fastest"
    if not best:
        best, verb, plural = list(filter(None, map(summary.leader, groups))), "leads", "each lead"
        has_intervals = any(record.speedup_interval for record in ok)
        doubt = ", but not clearly" if has_intervals else " (a quick run, without intervals)"
    if not best:
        return f"{units.count_text(len(ok), 'cell')} timed"
    if len(groups) == 1:
        gain = f", {units.ratio_text(best[0].speedup)} over {best[0].baseline_fuser}"
        return f"{best[0].fuser} {verb}{gain if best[0].speedup else ''}{doubt}"
    wins = Counter(record.fuser for record in best)
    most = max(wins.values())
    names = [fuser for fuser in wins if wins[fuser] == most]
    who = f"{' and '.join(names)} {verb if len(names) == 1 else plural}"
    return f"{who} in {most:,} of {len(groups):,} cases{doubt}"


def _news(records: Sequence[Record]) -> list[tuple[str, Tone]]:
    counts: list[tuple[int, str, Tone]] = [
        (sum(record.status.failed for record in records), "failed", "bad"),
        (sum(record.status is Status.FALLBACK for record in records), "fell back to eager", "odd"),
        (sum(record.status is Status.SKIPPED for record in records), "skipped", ""),
        (sum(bool(record.warnings) for record in records), "with warnings", "odd"),
    ]
    return [(f"{units.count_text(n, 'cell')} {what}", tone) for n, what, tone in counts if n]


def _who_wins_where(groups: Sequence[Sequence[Record]], winners: set[str]) -> Section:
    """Returns a row for each group and a column for each fuser, if there are several of both."""

    def entry(record: Record) -> Entry:
        ids, time = [record.id], units.time_text(record.time_s)
        if record.status is not Status.OK:
            tone = tone_of(record.status)
            return Entry(record.status, tone=tone, hint=record.reason or "", cells=ids)
        if is_unchecked(record):
            return Entry(time, small="unchecked", cells=ids)
        return Entry(
            units.ratio_text(record.speedup) or time,
            record.speedup or record.time_s,
            hint=units.interval_text(record.speedup_interval),
            small=accuracy.text(record),
            shade=record.speedup,
            is_stressed=record.id in winners,
            cells=ids,
        )

    rows, fusers = [], summary.distinct(record.fuser for group in groups for record in group)
    for group in groups:
        entries = {"": Entry(summary.heading(group[0])), **{r.fuser: entry(r) for r in group}}
        rows.append(Row(entries, cells=[record.id for record in group]))
    table = Table([Column("", is_text=True), *map(Column, fusers)], rows)
    caption = "Speed-up over the baseline, whose time is shown."
    caption += " A box marks a winner whose interval overlaps no other." * bool(winners)
    return Section("Which fuser wins where", [table] * (len(groups) > 1 < len(fusers)), caption)
