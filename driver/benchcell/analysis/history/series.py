"""Chains each cell's readings from night to night, and fits steps and creep to each chain."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median_low

from .. import changepoints
from ..changepoints import Fit, Link
from .nights import Night, Version
from .tracks import Reading, Track

_RISK = 0.01  # of any false change in one track of a report
_FEWEST_CELLS = 3  # that can show what the cells have in common

Readings = dict[int, Reading]  # by the night's index


@dataclass(frozen=True)
class Chain:
    """Nights whose readings can be compared. The fit numbers them from 0."""

    nights: list[int]
    fit: Fit


@dataclass(frozen=True)
class Series:
    """One track of one cell. It has several chains if nothing links some nights to the others."""

    cell: str
    track: Track
    readings: Readings
    chains: list[Chain]

    @functools.cached_property
    def levels(self) -> dict[int, float]:
        """What each night measured: a ratio to the first base, or a figure."""
        return self._by_night(lambda fit: fit.measured)

    @functools.cached_property
    def fitted(self) -> dict[int, float]:
        """The same, as the steps and the creep that were fitted give it."""
        return self._by_night(lambda fit: fit.fitted)

    def _by_night(self, levels_of: Callable[[Fit], Sequence[float]]) -> dict[int, float]:
        shown = {}
        for chain in self.chains:
            for i, level in zip(chain.nights, levels_of(chain.fit)):
                count = round(level) if (amount := self.readings[i].amount) is None else amount
                shown[i] = count if self.track.is_count else math.exp(level)
        return shown


def read(track: Track, nights: Sequence[Night], cells: Sequence[str]) -> dict[str, Readings]:
    """Returns the readings of each cell that has any."""
    by_cell = {
        cell: {i: reading for i, night in enumerate(nights) if (reading := track.read(night, cell))}
        for cell in cells
    }
    return {cell: readings for cell, readings in by_cell.items() if readings}


def fitted(track: Track, nights: Sequence[Night], by_cell: Mapping[str, Readings]) -> list[Series]:
    """Returns a series for each cell."""
    linked = {cell: _chains(nights, readings) for cell, readings in by_cell.items()}
    # One cell has few nights to show its scatter, so it is taken to have at least the usual one.
    scatters = [changepoints.scatter(links) for chains in linked.values() for _, links in chains]
    usual_scatter = median_low(scatters) if len(scatters) >= _FEWEST_CELLS else 0.0
    least_scatter = max(track.least_scatter, usual_scatter)
    risk_a_night = _RISK / max(sum(map(len, by_cell.values())), 1)

    def chain(indices: list[int], links: list[Link]) -> Chain:
        code = [(nights[i].head, nights[i].torch) for i in indices]
        same_code = {n for n in range(1, len(code)) if code[n] == code[n - 1]}
        if len(same_code) == len(code) - 1:  # so no night is likelier than another
            same_code.clear()
        if track.is_count:
            return Chain(indices, changepoints.fit_counts(links))
        risk = risk_a_night * len(links)
        return Chain(indices, changepoints.fit(links, risk, least_scatter, same_code))

    return [
        Series(cell, track, by_cell[cell], [chain(*one) for one in chains])
        for cell, chains in linked.items()
    ]


def _bases(nights: Sequence[Night], readings: Readings) -> dict[int, Hashable]:
    """Returns what each reading is relative to: a night's index, or something outside them."""
    first_with: dict[Version, int] = {}
    for i in readings:
        first_with.setdefault(nights[i].head, i)
    last_with: dict[Version, int] = {}
    bases: dict[int, Hashable] = {}
    for i, reading in readings.items():
        if (base := nights[i].base) is None:
            bases[i] = (reading.scale,)
        else:
            night = last_with.get(base, first_with.get(base))
            bases[i] = base if night in (None, i) else night
        last_with[nights[i].head] = i
    return bases


def _chains(nights: Sequence[Night], readings: Readings) -> list[tuple[list[int], list[Link]]]:
    """Divides the readings into those that a common base, or a common head, connects."""
    bases = _bases(nights, readings)
    joined_to: dict[Hashable, Hashable] = {}

    def root(node: Hashable) -> Hashable:
        while joined_to.setdefault(node, node) != node:
            joined_to[node] = joined_to[joined_to[node]]
            node = joined_to[node]
        return node

    for i, base in bases.items():
        head = nights[i].head
        for other in (base, head) if nights[i].base and head != Version() else (base,):
            joined_to[root(i)] = root(other)
    members: dict[Hashable, list[int]] = {}
    for i in readings:
        members.setdefault(root(i), []).append(i)

    chains = []
    for indices in members.values():
        number: dict[Hashable, int] = {i: n for n, i in enumerate(indices)}
        links = [
            Link(number.get(bases[i], bases[i]), n, readings[i].value, readings[i].error)
            for n, i in enumerate(indices)
        ]
        chains.append((indices, links))
    return chains
