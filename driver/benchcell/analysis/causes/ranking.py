"""Picks the suspects that stand out from the noise, and says when there are enough replicates."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from benchcell_child.contract.catalogue import fuser_entry
from benchcell_child.contract.profiles import OperatorsProfiled, Part, Place
from benchcell_child.contract.workload import Fuser

from ...results.causes import Cause, CauseKind
from ..ratios import NOMINAL_LEVEL
from . import compiled, lines
from .ledger import Account, make_ledger
from .profiles import Gap, ProfilePair
from .suspects import Suspect, interval, is_surely_positive, some, total

_MOST_CAUSES = 10
# A cause accounts for at least this share of the gap. Code in which nothing but the time differs is
# slowed by its neighbours' use of the caches too. So it needs more, and is listed only if the code
# that did change leaves most of the gap unexplained.
_SMALLEST_SHARE, _SMALLEST_UNCHANGED_SHARE, _MOSTLY = 0.03, 0.1, 0.5
_WIDEST_SHARE = 0.4  # of the gap, for an interval that needs no more replicates
_MOST_ADDED, _MOST_OFF_PYTHON = 0.25, 0.6  # the limits of the correction for tracing, as shares


@dataclass(frozen=True)
class Explanation:
    """The causes so far, largest first."""

    causes: tuple[Cause, ...]
    is_settled: bool  # whether more replicates are unlikely to change the list


def explain(pairs: Sequence[ProfilePair], gap: Gap, fuser: Fuser) -> Explanation:
    """Finds the causes in two or more replicates. `fuser` is the head's."""
    ledger, head = make_ledger(pairs, gap), pairs[0].head.report
    accounts = dict(ledger.accounts)
    suspects = compiled.take_suspects(accounts, pairs[0].base.report, head)
    breaks = [s.place for s in suspects if s.kind is CauseKind.GRAPH_BREAK and s.place]
    for place, account in accounts.items():
        suspects += _suspects_at(place, account, head, fuser)
    suspects = _without_tracing(_with_small_lines_joined(suspects, gap), ledger.tracing_s)
    suspects.sort(key=lambda suspect: -suspect.mean_s)

    large = [suspect for suspect in suspects if _is_large(suspect, gap)]
    changed = [suspect for suspect in large if suspect.is_changed]
    if sum(suspect.mean_s for suspect in changed) >= _MOSTLY * gap.seconds:
        large = changed
    listed = [s for s in _with_unsure_operators_joined(large) if is_surely_positive(s.added_s)]
    listed.sort(key=lambda suspect: -suspect.mean_s)
    listed = compiled.with_unlisted_breaks(listed[:_MOST_CAUSES], breaks)
    causes = tuple(_cause(suspect, gap) for suspect in listed)
    in_doubt = [suspect for suspect in large if not is_surely_positive(suspect.added_s)]
    if not causes or any(suspect.kind is CauseKind.GRAPH_BREAK for suspect in in_doubt):
        return Explanation(causes, is_settled=False)
    in_doubt_s = sum(suspect.mean_s for suspect in in_doubt)
    widths_s = [high - low for low, high in (cause.delta_interval for cause in causes)]
    is_settled = max(2 * in_doubt_s, *widths_s) <= _WIDEST_SHARE * gap.seconds
    return Explanation(causes, is_settled)


def _suspects_at(
    place: Place, account: Account, head: OperatorsProfiled, fuser: Fuser
) -> list[Suspect]:
    rest = Suspect(CauseKind.PYTHON, place.text, place, account.added_s, account.is_changed)
    if place.part is Part.LINE:
        formats = ", where it formats a tensor" if place in head.formatting else ""
        name = place.text or place.function
        return lines.divide(
            account, replace(rest, name=name, detail=f"in {place.function}{formats}")
        )
    entry = fuser_entry(fuser.use)
    adapter, rest = entry.module if entry else None, replace(rest, place=head.entry)
    if adapter == "torchscript":
        rest = replace(rest, kind=CauseKind.OVERHEAD, name="TorchScript's interpreter")
    elif adapter in ("eager", "dynamo", "user"):
        rest = replace(rest, name="library code that no line of the project's calls")
    else:  # another runtime, whose kernels torch's profiler does not see
        rest = replace(rest, name=compiled.COMPILED_CODE, in_kernels_s=rest.mean_s)
        return [replace(rest, kind=CauseKind.OPERATOR)]
    return lines.divide(account, rest)


def _is_large(suspect: Suspect, gap: Gap) -> bool:
    if suspect.kind in (CauseKind.GRAPH_BREAK, CauseKind.RECOMPILE):
        return suspect.mean_s > 0
    share = _SMALLEST_SHARE if suspect.is_changed else _SMALLEST_UNCHANGED_SHARE
    return suspect.mean_s >= share * gap.seconds


def _with_small_lines_joined(suspects: Sequence[Suspect], gap: Gap) -> list[Suspect]:
    """Joins the changed lines of a function that are each too small to be listed."""
    kept, small = [], defaultdict(list)
    for suspect in suspects:
        if suspect.place and suspect.is_changed and not _is_large(suspect, gap):
            is_plain = suspect.kind in (CauseKind.PYTHON, CauseKind.OPERATOR)
            if is_plain and suspect.mean_s > 0:
                small[suspect.place.file, suspect.place.function, suspect.kind].append(suspect)
        else:
            kept.append(suspect)
    for (_, function, kind), parts in small.items():
        largest = max(parts, key=lambda suspect: suspect.mean_s)
        count = len({part.place for part in parts})
        if count == 1:
            kept.append(_joined(parts))
            continue
        detail = f"with smaller costs on {count} lines of {function}"
        added_s = total(part.added_s for part in parts)
        kept.append(Suspect(kind, largest.name, largest.place, added_s, detail=detail))
    return kept


def _with_unsure_operators_joined(suspects: Sequence[Suspect]) -> list[Suspect]:
    """Joins a line's changed operators if their sum is clear, but not how it is divided.

    A line's time is measured in every turn, and its operators' shares in only a few calls.
    """
    kept, by_line = [], defaultdict(list)
    for suspect in suspects:
        if suspect.kind is CauseKind.OPERATOR and suspect.is_changed:
            by_line[suspect.place].append(suspect)
        else:
            kept.append(suspect)
    for parts in by_line.values():
        sure = [part for part in parts if is_surely_positive(part.added_s)]
        unsure = [part for part in parts if part not in sure]
        if unsure and is_surely_positive(_joined(unsure).added_s):
            kept += [*sure, _joined(unsure)]
        elif unsure and is_surely_positive(_joined(parts).added_s):
            # One clear operator keeps its own entry, unless it is the lesser part of the line.
            is_most = sum(part.mean_s for part in sure) >= _MOSTLY * _joined(parts).mean_s
            kept += sure if is_most else [_joined(parts)]
        else:
            kept += sure
    return kept


def _joined(parts: Sequence[Suspect]) -> Suspect:
    """Returns one suspect for several of the same kind and line, and names the largest first."""
    if len(parts) == 1:
        return parts[0]
    names = some([part.name for part in sorted(parts, key=lambda part: -part.mean_s)])
    added_s = total(part.added_s for part in parts)
    in_kernels_s = sum(part.in_kernels_s for part in parts)
    return Suspect(parts[0].kind, names, parts[0].place, added_s, in_kernels_s=in_kernels_s)


def _without_tracing(suspects: Sequence[Suspect], tracing_s: Sequence[float]) -> list[Suspect]:
    """Takes off what the traced calls' gap has beyond the plain calls'.

    Unchanged code comes first, because a traced Python loop takes so long that the code after it
    meets cold caches. The rest comes off the new Python code.
    """
    unchanged_s = [0.0 if s.is_changed else max(s.mean_s, 0.0) for s in suspects]
    python_s = [max(s.mean_s - s.in_kernels_s, 0.0) if s.is_changed else 0.0 for s in suspects]
    samples = [list(suspect.added_s) for suspect in suspects]
    for replicate, excess_s in enumerate(tracing_s):
        for weights, most in ((unchanged_s, 1.0), (python_s, _MOST_OFF_PYTHON)):
            share = min(max(excess_s / (sum(weights) or 1), -_MOST_ADDED), most)
            excess_s -= share * sum(weights)
            for added_s, weight in zip(samples, weights):
                added_s[replicate] -= share * weight
    return [replace(suspect, added_s=added_s) for suspect, added_s in zip(suspects, samples)]


def _cause(suspect: Suspect, gap: Gap) -> Cause:
    remarks = [suspect.detail, "in the mean time of a call" if gap.of_the_mean else None]
    return Cause(
        kind=suspect.kind,
        name=suspect.name,
        location=suspect.place.location if suspect.place and suspect.place.file else None,
        delta_s=suspect.mean_s,
        delta_interval=interval(suspect.added_s, NOMINAL_LEVEL),
        share=suspect.mean_s / gap.seconds,
        cell=gap.cell,
        detail="; ".join(filter(None, remarks)) or None,
        base_shapes=suspect.shapes[0],
        head_shapes=suspect.shapes[1],
        base_calls=suspect.calls[0],
        head_calls=suspect.calls[1],
    )
