"""Finds the steps and the creep in a chain of ratios.

The nights are numbered in order, and each has a level: the logarithm of its time, say. A link is
one measured difference between two levels. Its base is another night, or a version outside the
chain whose level is unknown. So a fixed base, a base that is the night before, and a base that
moves now and then are all the same regression: the level is a sum of a few steps and ramps, and
each link sees those that lie between its two ends.

A step or ramp is kept only if it lowers the weighted squared error by more than chance would
anywhere in the whole report. They are added greedily, and then moved or dropped one at a time.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist, median, median_low

import numpy as np
from numpy.typing import NDArray

from .ratios import t_quantile

_Array = NDArray[np.float64]
_Span = tuple[int, int]  # the level changes between these two nights; next to each other for a step

_MAD_OF_NORMAL = 0.6745
_SHORTEST_RAMP = 4  # nights
_EXTRA_DF = 10  # how many nights the intervals and the other cells are worth, in judging scatter
_NORMAL_DF = 200
_MARGIN, _LEAST_SHARE = 1.5, 0.5  # see `share_of_errors`
# These three are amounts of weighted squared error.
_RAMP_COST = 4.0  # a ramp has two ends to choose, and a step only one
_UNLIKELY_COST = 6.0  # for a step between two nights that ran the same code
_AS_GOOD = 4.0  # a night that fits worse by less than this may also be a step's place


@dataclass(frozen=True)
class Link:
    """The head's level less the base's, and the standard error of that."""

    base: Hashable  # a night's number, or anything but an int for a version outside the chain
    head: int
    value: float
    error: float


@dataclass(frozen=True)
class Shift:
    """A change in level after night `start`, which is complete on night `end`."""

    start: int
    end: int
    size: float
    error: float
    # The change lies between these nights. For a step, they are wider apart if its place is unsure.
    earliest: int
    latest: int

    @property
    def is_step(self) -> bool:
        return self.end == self.start + 1


@dataclass(frozen=True)
class Fit:
    """What best explains a chain. Levels are relative to the base of its first link."""

    shifts: list[Shift]  # in order
    first: (
        Shift | None
    )  # a difference from that base before any shift, on the first night to show it
    fitted: list[float]  # each night's level by the shifts
    measured: list[float]  # each link's head: its value, added to its base's fitted level
    scatter: float  # between nights, beyond the links' own errors


def scatter(links: Sequence[Link]) -> float:
    """Returns the standard deviation between nights that the links' own errors do not explain.

    It comes from the median change between nights, so a few steps do not raise it.
    """
    changes, errors = [], []
    for before, link in zip([None, *links], links):
        if before and before.base == link.base:
            changes.append((link.value - before.value) / math.sqrt(2))
        elif link.base == link.head - 1:
            changes.append(link.value)
        errors.append(link.error)
    if len(changes) < 2:
        return 0.0
    creep = median(changes) if len(changes) > _SHORTEST_RAMP else 0.0
    spread = median_low(abs(change - creep) for change in changes) / _MAD_OF_NORMAL
    return math.sqrt(max(spread**2 - median(errors) ** 2, 0.0))


def fit(
    links: Sequence[Link], risk: float, least_scatter: float = 0.0, unlikely: Collection[int] = ()
) -> Fit:
    """Explains links that connect the nights from 0 up, and are in the order of their heads.

    `risk` is the chance of a false shift that this chain may take. `unlikely` holds the nights that
    ran the same code as the night before.
    """
    search = _Search(links, max(scatter(links), least_scatter), risk, unlikely)
    # The median of a few changes is a rough guide. What is left after a fit corrects it both ways.
    if search.scatter > least_scatter and len(links) > _SHORTEST_RAMP:
        left = search.scatter_left([search.best_step()])
        search = _Search(links, max(min(left, search.scatter), least_scatter), risk, unlikely)
    spans = search.best()
    if (left := search.scatter_left(spans)) > search.scatter:
        search = _Search(links, left, risk, unlikely)
        spans = search.best()
    elif not search.scatter and (share := search.share_of_errors(spans)) < 1:
        links = [replace(link, error=link.error * share) for link in links]
        search = _Search(links, 0.0, risk, unlikely)
        spans = search.best()
    return search.describe(search.still_rising(spans))


def fit_counts(links: Sequence[Link]) -> Fit:
    """Explains links that are exact counts, in which every difference is a step."""
    search = _Search(links, 0.0, 0.5, ())
    return search.describe(search.improved([], ramps=False) if search.nights > 1 else [])


class _Search:
    """The weighted regression of one chain, and the search for its spans."""

    def __init__(
        self, links: Sequence[Link], scatter: float, risk: float, unlikely: Collection[int]
    ) -> None:
        self.scatter, self._links = scatter, links
        self.nights = 1 + max(
            end for link in links for end in (link.base, link.head) if isinstance(end, int)
        )
        outside = list(dict.fromkeys(k.base for k in links if not isinstance(k.base, int)))
        errors = np.hypot([link.error for link in links], scatter)
        self._weights, self._usual_error = 1 / errors, float(np.median(errors))
        self._values = np.array([link.value for link in links]) * self._weights

        # A link sees the step before night n if its head is at or after n, and its base is not.
        night = np.arange(1, self.nights)
        heads = np.array([[link.head] for link in links])
        bases = np.array([[link.base if isinstance(link.base, int) else 0] for link in links])
        self._steps = ((night <= heads) * 1.0 - (night <= bases)) * self._weights[:, None]
        is_base = [[link.base == version for version in outside] for link in links]
        self._outside = np.array(is_base, dtype=float) * self._weights[:, None]
        self._outside_versions = outside

        self._step_costs = np.array([_UNLIKELY_COST * (n in unlikely) for n in night.tolist()])
        self._bar = self._critical_value(risk / self.nights) ** 2

    def _critical_value(self, risk: float) -> float:
        """Returns how many standard errors a shift needs: more, if those rest on a few nights."""
        share = (self.scatter / self._usual_error) ** 2
        df = (len(self._links) - 1 + _EXTRA_DF) / max(share, 1e-3) ** 2
        if df > _NORMAL_DF:
            return NormalDist().inv_cdf(1 - risk / 2)
        return t_quantile(1 - risk, int(df))

    def best(self) -> list[_Span]:
        """Returns the spans. A staircase and a ramp look alike at first, so it tries each."""
        if self.nights == 1:
            return []
        with_ramps = self.improved([], ramps=True)
        if all(end == start + 1 for start, end in with_ramps):
            return with_ramps
        steps_first = self.improved(self.improved([], ramps=False), ramps=True)
        return min(with_ramps, steps_first, key=self._cost)

    def still_rising(self, spans: list[_Span]) -> list[_Span]:
        """Extends each ramp to the last night, unless the nights show that it ended."""
        for i, (start, end) in enumerate(spans):
            if start + 1 < end < self.nights - 1:
                longer = [*spans[:i], (start, self.nights - 1), *spans[i + 1 :]]
                if self._cost(longer) < self._cost(spans) + _AS_GOOD:
                    spans = longer
        return spans

    def best_step(self, spans: Sequence[_Span] = ()) -> _Span:
        """Returns the further step that explains most, whether or not it is worth its cost."""
        at = int(self._step_gains(*self._left_by(spans)).argmax())
        return at, at + 1

    def improved(self, spans: list[_Span], ramps: bool) -> list[_Span]:
        """Adds, replaces or drops spans for as long as that lowers the cost."""
        cost = self._cost(spans)
        while True:
            kept = [spans, *([*spans[:i], *spans[i + 1 :]] for i in range(len(spans)))]
            kept += [[*spans[:i], *spans[i + 2 :]] for i in range(len(spans) - 1)]
            for others in kept:
                trial = sorted({*others, *self._best_addition(others, ramps)})
                if trial != spans and (trial_cost := self._cost(trial)) < cost - 1e-6:
                    spans, cost = trial, trial_cost
                    break
            else:
                return spans

    def _design(self, spans: Sequence[_Span]) -> _Array:
        columns = [self._steps[:, start:end].mean(axis=1) for start, end in spans]
        return np.column_stack([self._outside, *columns])

    def _unexplained(self, spans: Sequence[_Span], columns: _Array) -> _Array:
        design = self._design(spans)
        return np.asarray(columns - design @ (np.linalg.pinv(design, 1e-9) @ columns))

    def _cost(self, spans: Sequence[_Span]) -> float:
        extras = (self._step_costs[a] if b == a + 1 else _RAMP_COST for a, b in spans)
        squares = np.sum(self._unexplained(spans, self._values) ** 2)
        return float(squares + self._bar * len(spans) + sum(extras))

    def _left_by(self, spans: Sequence[_Span]) -> tuple[_Array, _Array]:
        """Returns what the spans leave unexplained of the values, and of each possible step."""
        left = self._unexplained(spans, np.column_stack([self._values, self._steps]))
        return left[:, 0], left[:, 1:]

    def _step_gains(self, values: _Array, steps: _Array) -> _Array:
        gains = self._gain(values @ steps, np.sum(steps**2, axis=0))
        return np.asarray(gains - self._step_costs)

    def _gain(self, products: _Array, squares: _Array) -> _Array:
        """Returns by how much each column lowers the squared error. One of zeros gains nothing."""
        return np.asarray(products**2 / np.maximum(squares, 1e-6 / self._usual_error**2))

    def _pair_gains(self, values: _Array, columns: _Array) -> tuple[_Array, _Array]:
        """Returns the gain and the sum of squares for the difference of every two columns."""
        products, squares = values @ columns, columns.T @ columns
        own = squares.diagonal().copy()
        # In place, since new matrices would take most of a long history's time.
        squares *= -2
        squares += own
        squares += own[:, None]
        np.maximum(squares, 1e-6 / self._usual_error**2, out=squares)
        gains = np.subtract.outer(products, products)
        gains *= gains
        gains /= squares
        return gains, squares

    def _best_addition(self, spans: Sequence[_Span], ramps: bool) -> list[_Span]:
        """Returns the step, the step with its return, or the ramp that is most worth its cost."""
        values, steps = self._left_by(spans)
        options: list[tuple[float, list[_Span]]] = [(0.0, [])]
        if values @ values < self._bar:
            return []
        gains = self._step_gains(values, steps)
        at = int(gains.argmax())
        options.append((gains[at] - self._bar, [(at, at + 1)]))

        gains = self._pair_gains(values, steps)[0] - self._step_costs - self._step_costs[:, None]
        up, down = divmod(int(gains.argmax()), len(gains))
        options.append((gains[up, down] - 2 * self._bar, [(up, up + 1), (down, down + 1)]))

        if ramps:
            sums = np.column_stack([np.zeros(len(values)), steps.cumsum(axis=1)])
            gains, squares = self._pair_gains(values, sums)
            # A slope that each single night would show is a row of steps.
            is_slow = gains < 2 * self._bar * self._usual_error**2 * squares
            gains = np.triu(gains * is_slow, _SHORTEST_RAMP)
            start, end = divmod(int(gains.argmax()), len(gains))
            options.append((gains[start, end] - self._bar - _RAMP_COST, [(start, end)]))
        return max(options, key=lambda option: option[0])[1]

    def scatter_left(self, spans: Sequence[_Span]) -> float:
        """Returns the scatter between nights that the residuals show."""
        df = len(self._links) - self._design(spans).shape[1]
        if df < 2:
            return 0.0
        excess = np.sum(self._unexplained(spans, self._values) ** 2) / df - 1
        return math.sqrt(max(self.scatter**2 + excess * self._usual_error**2, 0.0))

    def share_of_errors(self, spans: Sequence[_Span]) -> float:
        """Returns how much of the links' errors many nights bear out, with a margin.

        An interval from a few replicates is several times as wide as its real error.
        """
        df = len(self._links) - self._design(spans).shape[1] - 1
        if df < _EXTRA_DF:
            return 1.0
        spans = [*spans, self.best_step(spans)]  # which the wide errors may be hiding
        seen = math.sqrt(np.sum(self._unexplained(spans, self._values) ** 2) / df)
        return max(_MARGIN * seen, _LEAST_SHARE)

    def _plausible_nights(self, span: _Span, spans: Sequence[_Span]) -> _Span:
        """Widens a step to the nights on either side on which it would fit about as well."""
        gains = self._step_gains(*self._left_by([other for other in spans if other != span]))
        near = np.flatnonzero(gains >= gains[span[0]] - _AS_GOOD)
        return int(near[0]), int(near[-1]) + 1

    def describe(self, spans: Sequence[_Span]) -> Fit:
        """Returns the sizes and the levels that these spans give."""
        inverse = np.linalg.pinv(self._design(spans), 1e-9)
        sizes, errors = inverse @ self._values, np.linalg.norm(inverse, axis=1)
        skip, night = len(self._outside_versions), np.arange(self.nights)
        shares = np.array([np.clip((night - a) / (b - a), 0, 1) for a, b in spans])
        shares = shares.reshape(len(spans), self.nights)
        shifts = [
            Shift(
                a,
                b,
                size,
                error,
                *(self._plausible_nights((a, b), spans) if b == a + 1 else (a, b)),
            )
            for (a, b), size, error in zip(spans, sizes[skip:].tolist(), errors[skip:].tolist())
        ]
        start = float(sizes[0]) if skip else 0.0
        fitted = (start + sizes[skip:] @ shares).tolist()
        level_of: dict[Hashable, float] = dict(enumerate(fitted))
        level_of |= zip(self._outside_versions, (start - sizes[:skip]).tolist())
        first = None
        for link in self._links:
            if isinstance(link.base, int):
                continue
            head, level = link.head, fitted[link.head]
            if link.base != self._outside_versions[0] or shares[:, head].any():
                break
            # Other nights may sharpen a night's difference, but must not lend it theirs.
            if level * link.value > 2 * abs(level) * link.error:
                error = float(np.linalg.norm(inverse[0]))
                if level**2 > self._bar * error**2:
                    first = Shift(head, head, level, error, head, head)
                break
        measured = [link.value + level_of[link.base] for link in self._links]
        return Fit(shifts, first, fitted, measured, self.scatter)
