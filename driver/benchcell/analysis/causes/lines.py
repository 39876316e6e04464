"""Says whether the time that a line adds is its operators' or Python's."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from statistics import fmean

from ...results.causes import CauseKind
from .ledger import NO_OPERATOR, Account
from .suspects import CALLING_S, Suspect, is_surely_positive, scaled, total

_NOTABLE_SHARE = 0.2  # of a line's added time, for Python or the operators to be named at all
_SMALLEST_OPERATOR_SHARE = 0.1  # of the operators' added time; a few smaller ones are folded in
_MOST_SHAPES = 2


def divide(account: Account, rest: Suspect) -> list[Suspect]:
    """Returns the suspects of a place. `rest` describes what it does besides calling operators.

    An operator's time includes that of calling it, unless the line also does much else.
    """
    added = account.by_operator_s
    names = [name for name in account.changed_operators if name in added] or [
        name for name in account.head_calls if is_surely_positive(added[name])
    ]
    weights = {name: fmean(added[name]) for name in names if fmean(added[name]) > 0}
    whole_s, operators_s = fmean(account.added_s), sum(weights.values())
    new_calls = sum(
        max(_count(account.head_calls[name]) - _count(account.base_calls.get(name, {})), 0)
        for name in weights
    )
    if not weights or operators_s < _NOTABLE_SHARE * whole_s:
        return [rest]
    suspects, to_divide = [], account.added_s
    if fmean(added[NO_OPERATOR]) - CALLING_S * new_calls > _NOTABLE_SHARE * whole_s:
        suspects.append(replace(rest, added_s=added[NO_OPERATOR]))
        to_divide = total([to_divide, scaled(added[NO_OPERATOR], -1)])
    large = {n: s for n, s in weights.items() if s >= _SMALLEST_OPERATOR_SHARE * operators_s}
    if sum(large.values()) >= (1 - _NOTABLE_SHARE) * operators_s:
        weights = large
    left_over = total([to_divide, *(scaled(added[name], -1) for name in weights)])
    for name, weight in weights.items():
        base, head = account.base_calls.get(name, {}), account.head_calls[name]
        suspects.append(
            Suspect(
                CauseKind.OPERATOR,
                name,
                rest.place,
                total([added[name], scaled(left_over, weight / sum(weights.values()))]),
                is_changed=base != head,
                shapes=(_shapes(base, head), _shapes(head, base)),
                calls=(_count(base), _count(head)),
                in_kernels_s=max(weight - CALLING_S * max(_count(head) - _count(base), 0), 0),
            )
        )
    return suspects


def _count(calls: Mapping[str, float]) -> float:
    return sum(calls.values())


def _shapes(calls: Mapping[str, float], other_side: Mapping[str, float]) -> str | None:
    """Lists one side's shapes, or only those whose calls differ from the other side's."""
    differing = [shapes for shapes, count in calls.items() if count != other_side.get(shapes)]
    listed = list(filter(None, differing or calls))
    more = [f"{len(listed) - _MOST_SHAPES} more"] if len(listed) > _MOST_SHAPES else []
    return " and ".join([*listed[:_MOST_SHAPES], *more]) or None
