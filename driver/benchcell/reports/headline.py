"""Sums a comparison up: what got worse, what was not gated, and what is not known."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from ..analysis.verdicts import is_new_and_failing, is_time_open, notable_changes
from ..metrics import GATE_METRICS, MEAN_GATE, OUTPUT_GATE
from ..results.comparisons import REGRESSIONS, Comparison, Verdict
from ..results.metric_changes import MetricVerdict
from ..results.records import Record, WarningCode
from ..results.saved import gap_text
from ..units import change_text, count_text
from .accuracy import with_random_weights
from .document import Tone

_LARGE_SAVED_CHANGE = 1.25  # between two separate runs; smaller ones are common by chance
_THRESHOLD_STEP = 0.005


@dataclass(frozen=True)
class News:
    """One part of a comparison's headline."""

    title: str  # a few words, for a heading
    text: str
    tone: Tone


def headline(comparisons: Sequence[Comparison], in_turns: bool, missing: int = 0) -> str:
    """Returns one line, worst news first. `missing` counts the planned cells without a verdict."""
    return "; ".join(part.text for part in news(comparisons, in_turns, missing))


def news(comparisons: Sequence[Comparison], in_turns: bool, missing: int = 0) -> list[News]:
    """Returns the parts of the headline, worst first.

    It says "no regression" only if nothing got worse, and nothing was left open but a default gate.
    """
    cells = count_text(len(comparisons), "cell")
    regressions = count_text(sum(line.verdict in REGRESSIONS for line in comparisons), "regression")
    ungated = _changed(comparisons, MetricVerdict.WORSE, gated=False)
    failing = _cells_that("new and failing", filter(is_new_and_failing, comparisons))
    in_doubt = filter(_outputs_in_doubt, comparisons)
    regressed = News(f"{regressions} in {cells}", _regressions(comparisons), "bad")
    bad_news = [
        regressed,
        _short(gap_text(len(comparisons), missing) if missing else "", "bad"),
        News("worse, but not gated", _of_metrics("worse but not gated", ungated), "odd"),
        _short(failing, "bad"),
        News("inconclusive", _inconclusive(comparisons), "odd"),
        News("times may be worse", "" if in_turns else _unjudged_times(comparisons), "odd"),
    ]
    if not any(line.time_ratio for line in comparisons) and not regressed.text:
        bad_news.insert(0, _short("nothing was comparable", "odd"))
    elif not any(part.text for part in bad_news):
        text = "no regression" if in_turns else "no regression in status; times are not judged"
        bad_news = [_short(text, "good")]
    better = _of_metrics("better", _changed(comparisons, MetricVerdict.BETTER))
    always_failing = _with_verdict(comparisons, Verdict.FAILING)
    other_news = [
        _short(_cells_that("outputs may differ", in_doubt), "odd"),
        _short(_cells_that("failing on both sides", always_failing), "odd"),
        _short(_cells_that("faster", _with_verdict(comparisons, Verdict.FASTER)), "good"),
        News("better", better if in_turns else "", "good"),
        _short(_cells_that("warnings", filter(warnings_of, comparisons)), "odd"),
    ]
    parts = [_short(_smallest_threshold(comparisons), "good"), *bad_news, *other_news]
    return [part for part in parts if part.text]


def _short(text: str, tone: Tone) -> News:
    return News(text, text, tone)


def warnings_of(comparison: Comparison) -> list[str]:
    """Returns the warnings of both sides. One that both have is given once, in the head's words."""
    base, head = (
        {warning.code: warning.message for warning in record.warnings} if record else {}
        for record in (comparison.base, comparison.head)
    )
    texts = []
    for code, message in (base | head).items():
        if code == WarningCode.IMPRECISE:  # it is about a speed-up, which no comparison shows
            continue
        side = "" if code in base and code in head else " (base)" if code in base else " (head)"
        texts.append(f"{code}{side}: {message}")
    return texts


def is_far_slower_by_advice(comparison: Comparison) -> bool:
    """Whether a cell of a `diff` passes, though its saved times are far apart."""
    return comparison.verdict is Verdict.SAME and (comparison.time_ratio or 1) > _LARGE_SAVED_CHANGE


def totals(comparisons: Sequence[Comparison], in_turns: bool) -> list[str]:
    """Returns the count of each verdict, the mean change in time, and what was gated."""
    counts = Counter(comparison.verdict for comparison in comparisons)
    listed = ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in Verdict if counts[verdict])
    lines = [f"{count_text(len(comparisons), 'cell')}: {listed}"]
    if ratios := [comparison.time_ratio for comparison in comparisons if comparison.time_ratio]:
        text = f"Time, geometric mean: {change_text(geometric_mean(ratios))}"
        if len(ratios) < len(comparisons):
            cells = f"{len(ratios):,} of {len(comparisons):,} cells"
            text += f", over only the {cells} that are ok on both sides"
        lines.append(text)
    if ratios and not in_turns:
        lines.append("These times were not taken in turns. They are advice, and decide nothing.")
    elif any(MEAN_GATE.name in comparison.metrics for comparison in comparisons):
        lines.append(_what_is_gated(comparisons))
    heads = (line.head for line in comparisons if line.head and line.time_ratio)
    if cold := dict.fromkeys(head.benchmark for head in heads if head.cache != "warm"):
        lines.append(f"Timed with cold caches: {', '.join(cold)}")
    if random := with_random_weights(x for line in comparisons for x in (line.base, line.head)):
        lines.append(f"Timed with random weights: {random}")
    return lines + _releases(comparisons) + _noise(comparisons)


def _packages(record: Record | None) -> dict[str, str]:
    evidence = record.evidence if record and record.evidence else {}
    return dict(evidence.get("packages", {}))


def _releases(comparisons: Sequence[Comparison]) -> list[str]:
    """Names the versions in which the sides' requirements made their imports differ."""
    changes: dict[str, None] = {}
    for line in comparisons:
        base, head = _packages(line.base), _packages(line.head)
        differing = (name for name in base if head.get(name, base[name]) != base[name])
        changes |= {f"{name} {base[name]} -> {head[name]}": None for name in differing}
    return [f"Imported: {', '.join(changes)}"] if changes else []


def _what_is_gated(comparisons: Sequence[Comparison]) -> str:
    """Sorts the metrics into those that were gated, only compared, and not compared at all."""
    gated, ungated, absent = ["time"], [], []
    for name in GATE_METRICS:
        is_gated = [line.metrics[name].gated for line in comparisons if name in line.metrics]
        if not is_gated:
            absent.append(name)
        elif not any(is_gated):
            ungated.append(name)
        elif all(is_gated):
            gated.append(name)
        else:
            gated.append(f"{name} (in {sum(is_gated):,} of {len(is_gated):,} cells)")
    lists = {"Gated": gated, "Not gated": ungated, "Not compared": absent}
    return " ".join(f"{title}: {', '.join(names)}." for title, names in lists.items() if names)


def _with_verdict(comparisons: Sequence[Comparison], verdict: Verdict) -> list[Comparison]:
    return [line for line in comparisons if line.verdict is verdict]


def _cells_that(state: str, comparisons: Iterable[Comparison]) -> str:
    count = len(list(comparisons))
    return f"{state}: {count_text(count, 'cell')}" if count else ""


def _changed(
    comparisons: Sequence[Comparison], verdict: MetricVerdict, gated: bool | None = None
) -> Counter[str]:
    """Counts the cells in which each metric has this verdict, by the metric's label."""
    return Counter(
        GATE_METRICS[name].label
        for line in comparisons
        for name, change in notable_changes(line).items()
        if change.verdict is verdict and gated in (None, change.gated)
    )


def _of_metrics(title: str, counts: Counter[str]) -> str:
    listed = ", ".join(f"{label} in {count_text(count, 'cell')}" for label, count in counts.items())
    return f"{title}: {listed}" if counts else ""


def _regressions(comparisons: Sequence[Comparison]) -> str:
    counts = Counter(line.verdict for line in comparisons if line.verdict in REGRESSIONS)
    if not counts:
        return ""
    kinds = [f"{counts[v]:,} {v}" for v in REGRESSIONS if counts[v] and v is not Verdict.WORSE]
    kinds.append(_of_metrics("worse", _changed(comparisons, MetricVerdict.WORSE, gated=True)))
    return f"{count_text(counts.total(), 'regression')} ({'; '.join(filter(None, kinds))})"


def _inconclusive(comparisons: Sequence[Comparison]) -> str:
    """Counts the cells that are left open, including those whose mean may well be worse."""
    open_cells = [
        line
        for line in comparisons
        if line.verdict is Verdict.INCONCLUSIVE
        or (line.verdict not in REGRESSIONS and _open_metrics(line))
    ]
    if not open_cells:
        return ""
    labels = list(dict.fromkeys(label for line in open_cells for label in _open_metrics(line)))
    if times := [line.time_ratio or 1 for line in open_cells if is_time_open(line)]:
        labels.insert(0, f"time, which reads up to {change_text(max(times))}")
    cells = f"{len(open_cells):,} of {count_text(len(comparisons), 'cell')}"
    return f"inconclusive: {cells} ({'; '.join(labels)})"


def _open_metrics(comparison: Comparison) -> list[str]:
    """Returns the undecided gates. In a cell that has passed, the default ones do not count."""
    is_open = comparison.verdict is Verdict.INCONCLUSIVE
    return [
        GATE_METRICS[name].label
        for name, change in notable_changes(comparison).items()
        if change.verdict is MetricVerdict.INCONCLUSIVE
        and change.gated
        and (is_open or name == MEAN_GATE.name)
    ]


def _outputs_in_doubt(comparison: Comparison) -> bool:
    change = comparison.metrics.get(OUTPUT_GATE.name)
    is_undecided = change is not None and change.verdict is MetricVerdict.INCONCLUSIVE
    return is_undecided and OUTPUT_GATE.label not in _open_metrics(comparison)


def _unjudged_times(comparisons: Sequence[Comparison]) -> str:
    ratios = [line.time_ratio or 1 for line in comparisons if is_far_slower_by_advice(line)]
    if not ratios:
        return ""
    return (
        f"times are not judged, but read up to {change_text(max(ratios))} in "
        f"{count_text(len(ratios), 'cell')}; `compare` can tell whether that is real"
    )


def _rounded_up(share: float) -> str:
    return f"{math.ceil(share / _THRESHOLD_STEP) * _THRESHOLD_STEP * 100:.3g}%"


def _smallest_threshold(comparisons: Sequence[Comparison]) -> str:
    shares = [line.smallest_threshold for line in comparisons if line.smallest_threshold]
    return f"the smallest usable threshold is {_rounded_up(max(shares))}" if shares else ""


def _noise(comparisons: Sequence[Comparison]) -> list[str]:
    """Returns what `compare --self` found out about the machine. Empty for any other comparison."""
    lines = [line for line in comparisons if line.smallest_threshold]
    if not lines:
        return []
    largest = max(abs((line.time_ratio or 1) - 1) for line in lines)
    noisiest = max(lines, key=lambda line: line.smallest_threshold or 0)
    texts = [
        f"Noise: the same code differed from itself by up to {largest:.1%}. Below a threshold of "
        f"{_rounded_up(noisiest.smallest_threshold or 0)}, {noisiest.id} would be inconclusive."
    ]
    widest: dict[str, float] = {}
    for line in lines:
        for name, change in line.metrics.items():
            if change.gated and change.interval:
                low, high = change.interval
                widest[name] = max(widest.get(name, 0.0), high - 1, 1 / low - 1)
    listed = ", ".join(f"{name} {_rounded_up(share)}" for name, share in widest.items())
    return [*texts, f"The other intervals reached: {listed}."] if listed else texts
