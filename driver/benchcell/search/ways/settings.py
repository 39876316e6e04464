"""Chooses among the shapes and thread counts of a search that has a limit on the latency."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ...cells import Group, Member, Stopping
from ...execute.executor import Executor
from ...results.fastest import Fastest
from . import choices

_CLOSE = 1.5  # the machine's speed can drift by this much between two searches


def timed_together(
    answers: Sequence[Fastest],
    winners: Mapping[str, Member],
    stopping: Stopping,
    executor: Executor,
) -> Iterator[Fastest]:
    """Times each benchmark's best settings in turns, and yields their answers with new figures."""
    for best in (answer for answer in answers if answer.is_best_setting):
        least = (best.items_per_s or 0) / _CLOSE
        rivals = [x for x in answers if x.benchmark == best.benchmark and x is not best]
        close = [best, *(one for one in rivals if (one.items_per_s or 0) > least)]
        members = tuple(winners[one.group].with_cell(check=False) for one in close)
        for done in executor.submit([Group(members, stopping)]) if close[1:] else ():
            rates = [choices.throughput_of(result.record) for result in done.results]
            if rates[0] and best.items_per_s:  # on the scale of the figure that the best had
                scale = best.items_per_s / rates[0]
                for answer, rate in zip(close, rates):
                    yield replace(answer, items_per_s=rate * scale) if rate else answer
