"""The report on a comparison: what changed, and every cell's verdict, worst first."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterator, Sequence

from .. import metrics, units
from ..analysis.verdicts import are_breaks_comparable, notable_changes
from ..results.comparisons import REGRESSIONS, Comparison, Verdict
from ..results.metric_changes import MetricChange, MetricVerdict
from ..results.records import Record
from ..results.saved import SavedComparison
from . import causes, cells, headline
from .document import (
    Bar,
    BarChart,
    Block,
    Column,
    Document,
    Entry,
    Facts,
    Note,
    Notes,
    Row,
    Section,
    Table,
    Tone,
    Verbatim,
    sentence,
    tone_of,
)
from .operators import change_text

_EVIDENCE_COUNTS = ("graph_breaks", "graphs", "fusion_groups")
_TOLD_BY_THE_NUMBERS = (Verdict.SLOWER, Verdict.WORSE, Verdict.FASTER)


def document(saved: SavedComparison) -> Document:
    lines, in_turns, missing = _worst_first(saved.comparisons), saved.in_turns, len(saved.missing)
    title = headline.headline(lines, in_turns, missing)
    table = Table(list(_columns(lines, in_turns)), [_row(line, saved) for line in lines])
    why = causes.of_comparisons(lines)
    on_page = [
        Section("What changed", [Notes(list(_changes(lines, in_turns)))]),
        Section("Why it is slower", [why]),
        _chart(lines, saved),
        Section("Every cell", [table], "Click a title to sort, and a row for both sides."),
    ]
    nothing = f"No cell has finished{f', of {missing:,} planned' if missing else ''}."
    blocks = [
        Facts(saved.header),
        Section("", on_page, only="page"),
        Section("", [table, why, *_where_to_look(lines, saved)], only="print"),
        Facts(headline.totals(saved.comparisons, in_turns) if lines else [nothing]),
        Facts([f"Verdict: {title}"], only="text"),
    ]
    first, *others = headline.news(lines, in_turns, missing)
    news = others if first.title == first.text else [first, *others]
    whole = Document(
        title,
        blocks,
        short_title=sentence(first.title),
        news=[(part.text, part.tone) for part in news if part.text != saved.gap],  # it has a banner
        axes={
            x.id: cells.axes_of(x.head, x.base) | {"verdict": [_verdict(x, in_turns)]}
            for x in lines
        },
        shape_keys=cells.shape_keys(line.head or line.base for line in lines),
    )
    return cells.framed(whole, saved)


def _worst_first(lines: Sequence[Comparison]) -> list[Comparison]:
    """Sorts by verdict, then puts cells with other changes first, and then by slow-down."""
    order = list(Verdict)
    return sorted(
        lines, key=lambda x: (order.index(x.verdict), not notable_changes(x), -(x.time_ratio or 0))
    )


def _verdict(line: Comparison, in_turns: bool) -> str:
    is_unjudged = not in_turns and headline.is_far_slower_by_advice(line)
    return "time not judged" if is_unjudged else line.verdict.value


def _tone(line: Comparison, in_turns: bool) -> Tone:
    return tone_of(line.verdict) if _verdict(line, in_turns) == line.verdict else "odd"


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
        if metric.name not in (metrics.TIME.name, *judged) and metric.is_notable_change(old, new):
            changes.append(f"{metric.label} {metric.text(old)} -> {metric.text(new)}")
    return ", ".join(changes)


def remarks(line: Comparison) -> list[str]:
    """Returns the notes that go with a comparison's row."""
    texts = [change.text(name) for name, change in notable_changes(line).items()]
    if line.reason and line.verdict not in _TOLD_BY_THE_NUMBERS:
        # If the sides took turns, the reason was written with the other metrics in it.
        texts = [line.reason, *([] if line.time_verdict else texts)]
    outputs = line.metrics.get(metrics.OUTPUT_GATE.name)
    if outputs and outputs.verdict is MetricVerdict.SAME and outputs.reason:
        texts.append(outputs.text(metrics.OUTPUT_GATE.name))
    texts += filter(None, [other_changes(line.base, line.head, judged=line.metrics)])
    # The operators come from a single profile of each side, so the causes replace them.
    if line.operators and line.explained_share is None:
        texts.append(f"by operator: {', '.join(map(change_text, line.operators))}")
    return texts + [f"warning: {text}" for text in headline.warnings_of(line)]


def _time(record: Record | None) -> Entry:
    return Entry(units.time_text(record.time_s), record.time_s) if record else Entry("")


def _time_title(in_turns: bool) -> str:
    return "time" if in_turns else "time (advice)"


def _columns(lines: Sequence[Comparison], in_turns: bool) -> Iterator[Column]:
    yield from (Column("cell", is_text=True), Column("base", spare=2), Column("head", spare=2))
    yield Column(_time_title(in_turns), spare=0, caption="gated" * in_turns)
    yield Column("interval", under=_time_title(in_turns))
    yield Column("verdict", is_text=True, spare=0)
    for name in metrics.GATE_METRICS:
        gated = {line.metrics[name].gated for line in lines if name in line.metrics}
        gating = "partly gated" if len(gated) > 1 else "gated" if True in gated else "not gated"
        yield Column(name, caption=gating, only="page")


def _row(line: Comparison, saved: SavedComparison) -> Row:
    verdict, tone = _verdict(line, saved.in_turns), _tone(line, saved.in_turns)
    entries = {
        "cell": Entry(line.id),
        "base": _time(line.base),
        "head": _time(line.head),
        _time_title(saved.in_turns): Entry(units.change_text(line.time_ratio), line.time_ratio),
        "interval": Entry(units.change_interval_text(line.time_ratio_interval)),
        "verdict": Entry(verdict, tone=tone, is_stressed=line.verdict in REGRESSIONS),
    }
    entries |= {n: metric_entry(n, c) for n, c in line.metrics.items() if n in metrics.GATE_METRICS}
    opened = functools.partial(_both_sides, line, saved)
    return Row(entries, kind=verdict, notes=remarks(line), details=opened, cells=[line.id])


def metric_entry(name: str, change: MetricChange) -> Entry:
    """Describes one metric of one cell in a few characters."""
    metric, size, text = metrics.GATE_METRICS[name], change.ratio, change.verdict.value
    is_same, base, head = change.verdict is MetricVerdict.SAME, change.base, change.head
    is_slight = base is not None and head is not None and abs(head - base) < metric.smallest_change
    if metric is metrics.OUTPUT_GATE:
        size, text = (
            float(not is_same),
            "changed" if change.verdict is MetricVerdict.WORSE else text,
        )
    elif size and is_same and is_slight and abs(size - 1) > (metric.threshold or 0):
        size = 1.0  # it passes only because its amounts are small, so the ratio alone would alarm
    elif size is not None:
        text = units.change_text(size) + "?" * (change.verdict is MetricVerdict.INCONCLUSIVE)
    elif base is not None and head is not None:
        size, text = head - base, f"{metric.text(base)} → " * (not is_same) + metric.text(head)
    is_ungated = change.verdict is MetricVerdict.WORSE and not change.gated
    tone: Tone = "odd" if is_ungated else tone_of(change.verdict)
    return Entry(text, size, None if is_same else tone, hint=change.text(name))


def _both_sides(line: Comparison, saved: SavedComparison) -> list[Block]:
    known = [c.text(name) for name, c in line.metrics.items() if name in metrics.GATE_METRICS]
    blocks: list[Block] = [Verbatim("\n".join(known), "Other metrics")]
    for side, record in (("Base", line.base), ("Head", line.head)):
        if record:
            # A metric that was compared has its own, paired figures above.
            own = [
                f"{k}: {e.text}" for k, e in cells.numbers(record).items() if k not in line.metrics
            ]
            details = cells.details(record, saved, with_rerun=False)
            numbers = Verbatim("\n".join(own), "Numbers")
            blocks.append(Section(f"{side}: {record.status}", [numbers, *details]))
    return [*blocks, Verbatim(saved.rerun(line.id), "Rerun")]


def _changes(lines: Sequence[Comparison], in_turns: bool) -> Iterator[Note]:
    """Yields a note for each cell with anything to say. It stresses what the verdict is about."""
    for line in lines:
        texts = remarks(line)
        if line.verdict is Verdict.SKIPPED or (line.verdict is Verdict.SAME and not texts):
            continue
        time = ""
        if line.time_ratio:
            change = units.change_text(line.time_ratio, line.time_ratio_interval)
            time = f"time: {_time(line.base).text} -> {_time(line.head).text}, {change}"
        is_about_time = in_turns and (line.time_verdict or line.verdict) is line.verdict
        if is_about_time and line.verdict is not Verdict.SAME:
            texts.insert(0, time)
        else:
            texts.insert(1, time)
        figure, *rest = list(filter(None, texts)) or [""]
        tag, tone = _verdict(line, in_turns), _tone(line, in_turns)
        text, figure = (figure, "") if line.verdict is Verdict.SAME else ("", figure)
        yield Note(text, "", tag, tone, line.id, figure, remarks=rest, cells=[line.id])


def _chart(lines: Sequence[Comparison], saved: SavedComparison) -> Section:
    bars = []
    for line in sorted(lines, key=lambda line: -(line.time_ratio or 0)):
        if line.time_ratio:
            threshold = (saved.info.thresholds or {}).get(line.id)
            bar = Bar(
                line.id,
                "",
                line.time_ratio,
                units.change_text(line.time_ratio),
                units.change_interval_text(line.time_ratio_interval),
                line.time_ratio_interval,
                bounds=[1 / (1 + threshold), 1 + threshold] if threshold else [],
                tone=tone_of(line.time_verdict or line.verdict) if saved.in_turns else "",
                cells=[line.id],
            )
            bars.append(bar)
    caption = "From base to head, so right is slower. The scale shrinks away from zero."
    caption += " Dashed lines are the threshold." * any(bar.bounds for bar in bars)
    caption += " These times were not taken in turns, and are only advice." * (not saved.in_turns)
    return Section("Change in time", [BarChart(bars, "%")], caption)


def _where_to_look(lines: Sequence[Comparison], saved: SavedComparison) -> Iterator[Block]:
    """Yields the logs of the failures, and the command that would find the causes."""
    if not saved.in_turns:  # the logs of a `diff` are in the folders of its two runs
        return
    sides = ((line.id, record) for line in lines for record in (line.base, line.head) if record)
    logs = [
        Verbatim(str(saved.folder / record.log), cell)
        for cell, record in sides
        if record.status.failed and record.log
    ]
    yield Section("Logs", logs, only="text")
    is_profiled = any(line.explained_share is not None for line in lines)
    if not is_profiled and (command := causes.command_for_comparisons(saved)):
        yield Verbatim(command, "To see why, run", only="markdown")
