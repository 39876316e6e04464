"""Finds a smallest set of a model's operations that still shows a fault.

The operations are added one at a time, which makes a line that a bisect can halve. The one at
which the fault appears is needed. If it does not show the fault alone, the search is repeated for
its partners, the nearest first. So each needed operation costs a logarithmic number of steps.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence

from benchcell_child.contract.subgraphs import Operation

from ...cells import Cutoff
from ...metrics import TIME
from ...results.bisects import Reading, Step
from ...results.comparisons import Verdict
from ..bisecting.history import Mixes
from ..bisecting.narrowing import Narrowing, Range
from ..bisecting.outcomes import Outcome, outcome_of
from ..bisecting.questions import Answers, Question

Positions = tuple[int, ...]
# Judges a subgraph at some attempt. The logarithm of its ratio is its share of the fault.
Gauge = Callable[[Positions, int], Reading]

MOST = Cutoff(math.exp(0.5), math.exp(0.35), math.exp(0.65))
_MOST_PARTS = 6  # a fault that needs more is spread over the model
_CELL = "subgraph"


def reading_of(share: float, least: float, most: float) -> Reading:
    """Returns what a gauge gives for a share of the fault, and its interval."""
    low, ratio, high = (math.exp(max(-20.0, min(x, 20.0))) for x in (least, share, most))
    return Reading(Verdict.SLOWER, MOST.threshold, ratio, (low, high))


def shows(gauge: Gauge, positions: Positions) -> bool:
    """Whether a subgraph has most of the fault. An unclear one is measured once more."""
    reading = gauge(positions, 1)
    if outcome_of(reading, Verdict.SLOWER, MOST) is Outcome.INCONCLUSIVE:
        reading = gauge(positions, 2)
    return (reading.ratio or 1) > MOST.ratio


def alike(operations: Sequence[Operation], positions: Iterable[int]) -> list[Positions]:
    """Groups the calls of one operator on one line, such as those in each of a model's layers."""
    groups = defaultdict(list)
    for position in positions:
        one = operations[position]
        groups[one.operator, one.site, one.module, one.in_backward].append(position)
    return list(map(tuple, groups.values()))


def components(operations: Sequence[Operation], positions: Positions) -> list[Positions]:
    """Splits a subgraph into the parts between which no tensor passes, the largest first."""
    neighbours, left, parts = _neighbours(operations, positions), set(positions), []
    while left:
        parts.append(tuple(sorted(_distances(neighbours, [min(left)]))))
        left -= {*parts[-1]}
    return sorted(parts, key=lambda part: -sum(operations[position].elements for position in part))


def smallest(
    operations: Sequence[Operation],
    parts: Sequence[Positions],
    gauge: Gauge,
    on_progress: Callable[[Positions], None],
) -> Positions:
    """Returns the fewest of `parts` that it finds to show the fault, which all of them do."""
    needed, others = list[Positions](), list(parts)
    neighbours = _neighbours(operations, _joined(parts))
    while others and len(needed) < _MOST_PARTS:
        line = [_joined([*needed, *others[:count]]) for count in range(len(others) + 1)]
        count = _first_that_shows(line, gauge, is_near=bool(needed))
        on_progress(line[count])
        needed.append(others[count - 1])
        others = others[: count - 1]
        if others and shows(gauge, _joined(needed)):
            others = []
        distances = _distances(neighbours, _joined(needed))
        others.sort(key=lambda part: (min(distances.get(x, math.inf) for x in part), -part[0]))
    return _joined([*needed, *others])


class _FromTheStart(Mixes):
    """A line whose culprit is probably near its start, so it is tried in steps that double."""

    def suspects(self, good: Sequence[str], bad: str) -> list[str]:
        last_good, left = max(map(int, good)), super().suspects(good, bad)
        best = min(max(2 * last_good, 1), int(left[0]))
        return sorted(left, key=lambda name: abs(int(name) - best))


def _first_that_shows(line: Sequence[Positions], gauge: Gauge, is_near: bool) -> int:
    def ask(question: Question) -> Step:
        return question.answered({_CELL: gauge(line[int(question.head)], question.attempt)})

    names = list(map(str, range(len(line))))
    history = _FromTheStart(names) if is_near else Mixes(names)
    searched = Range(names[0], (), names[-1], TIME.name, {_CELL: reading_of(1, 1, 1)})
    search = Narrowing(history, Answers(ask), Verdict.SLOWER, searched, _CELL, MOST, lambda _: None)
    return max(map(int, search.suspects()))


def _joined(parts: Iterable[Positions]) -> Positions:
    return tuple(sorted(position for part in parts for position in part))


def _neighbours(operations: Sequence[Operation], positions: Positions) -> dict[int, set[int]]:
    """Links each operation with those whose results it reads, and an in-place one with readers."""
    makers = {name: position for position in positions for name in operations[position].defines}
    for position in positions:
        if not operations[position].defines:
            makers = dict.fromkeys(operations[position].reads[:1], position) | makers
    neighbours: dict[int, set[int]] = {position: set() for position in positions}
    for position in positions:
        for maker in (makers[name] for name in operations[position].reads if name in makers):
            neighbours[position].add(maker)
            neighbours[maker].add(position)
    return neighbours


def _distances(neighbours: dict[int, set[int]], start: Collection[int]) -> dict[int, int]:
    distances, queue = dict.fromkeys(start, 0), list(start)
    for position in queue:
        for other in neighbours[position] - distances.keys():
            distances[other] = distances[position] + 1
            queue.append(other)
    return distances
