"""Sets the time of each of the head's places against the base's time for the same work.

Work that only moved to another line, function or file cancels out. A line that replaces other code
is charged only what it costs beyond that code.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean, median

from benchcell_child.contract.profiles import Part, Place

from .matching import pair_places
from .profiles import Gap, Profile, ProfilePair, tracing_share

GRAPH, WRAPPER, OUTSIDE = Place(Part.GRAPH), Place(Part.WRAPPER), Place(Part.OUTSIDE)
NO_OPERATOR = ""  # stands for an operator's name in the rest of a place's time
_MOSTLY_OPERATORS = 0.5  # as a share of a line's time

Calls = dict[str, dict[str, float]]  # how often operators are called, by name and then by shapes
_Shares = list[tuple[Place, float]]


@dataclass(frozen=True)
class _Piece:
    """A share of a place's time on one side: one operator's, or the rest."""

    place: Place
    home: Place  # the place that it is charged to, which differs for a backward pass
    share: float
    name: str = NO_OPERATOR
    shapes: str = ""
    calls: float = 0.0
    is_backward: bool = False


@dataclass
class Account:
    """What one of the head's places adds to a call. Each list has a value for each replicate."""

    added_s: list[float]
    by_operator_s: dict[str, list[float]] = field(default_factory=dict)
    base_calls: Calls = field(default_factory=dict)
    head_calls: Calls = field(default_factory=dict)
    base_place: Place | None = None  # None if the place is new
    events: float = 0.0  # how often the tracer runs there, on the head side
    runs_other_code: bool = True  # whether its text, or the number of its trace events, differs

    @property
    def changed_operators(self) -> list[str]:
        """The operators that the place now calls with other shapes, or another number of times."""
        return [
            name for name, calls in self.head_calls.items() if calls != self.base_calls.get(name)
        ]

    @property
    def is_changed(self) -> bool:
        """Whether anything but its time differs from the base's."""
        return self.runs_other_code or self.base_calls != self.head_calls


@dataclass(frozen=True)
class Ledger:
    """The account of every place that runs on the head side."""

    accounts: dict[Place, Account]
    tracing_s: list[float]  # how much of the accounts' sum is only the cost of tracing


def make_ledger(pairs: Sequence[ProfilePair], gap: Gap) -> Ledger:
    """Returns the accounts, in seconds at the speed that the machine had when `gap` was timed."""
    traced, average = tracing_share(pairs), fmean if gap.of_the_mean else median
    seconds = [(pair.base.seconds(traced), pair.head.seconds(traced)) for pair in pairs]
    base_places, head_places = (frozenset().union(*sides) for sides in zip(*seconds))
    paired = pair_places(base_places, head_places)
    accounts = {place: Account([0.0] * len(pairs)) for place in head_places}
    tracing_s = []
    for index, (pair, (base_s, head_s)) in enumerate(zip(pairs, seconds)):
        scale = _change_of_speed(pair, gap)

        def typical(values: Sequence[float], scale: float = scale) -> float:
            return scale * average(values)

        head = _pieces(pair.head, head_s)
        credits = _Credits(paired, head, {place: fmean(s) for place, s in head_s.items()})
        base = credits.rehome(_pieces(pair.base, base_s))
        _book(accounts, index, [(base, base_s, -1), (head, head_s, 1)], typical)
        if index == 0:
            _count_calls(accounts, base, head)
        excess = zip(pair.base.excess_s(traced), pair.head.excess_s(traced))
        tracing_s.append(0.0 if gap.of_the_mean else typical([new - old for old, new in excess]))
    base_events, head_events = pairs[0].base.events(), pairs[0].head.events()
    for place, account in accounts.items():
        account.events = head_events.get(place, 0.0)
    for old, new in paired.items():
        accounts[new].base_place = old
        same_events = base_events.get(old) == head_events.get(new)
        accounts[new].runs_other_code = old.text != new.text or not same_events
    return Ledger(accounts, tracing_s)


def _change_of_speed(pair: ProfilePair, gap: Gap) -> float:
    """Returns how much longer the same calls took when `gap` was timed than in this replicate."""
    if gap.of_the_mean:
        # A turn holds the rare, slow calls that a median leaves out, so the two do not compare.
        return 1.0
    plain_s = (median(turn.plain_s for turn in side.turns) for side in (pair.base, pair.head))
    return (gap.base_s + gap.head_s) / sum(plain_s)


def _pieces(profile: Profile, seconds: Mapping[Place, object]) -> list[_Piece]:
    uses = [use for use in profile.report.operators if use.place in seconds]
    totals: dict[Place, float] = defaultdict(float)
    for use in uses:
        totals[use.place] += use.share
    pieces = [_Piece(place, place, max(1 - totals[place], 0.0)) for place in seconds]
    for use in uses:
        home = use.forward if use.forward and use.forward in seconds else use.place
        share = use.share / max(totals[use.place], 1)
        pieces.append(
            _Piece(use.place, home, share, use.name, use.shapes, use.calls, home != use.place)
        )
    return pieces


def _book(
    accounts: dict[Place, Account],
    index: int,
    sides: Sequence[tuple[Sequence[_Piece], Mapping[Place, Sequence[float]], int]],
    typical: Callable[[Sequence[float]], float],
) -> None:
    """Enters one replicate. The sides are subtracted round by round, which cancels most noise."""
    by_round: dict[Place, dict[str, list[float]]] = defaultdict(dict)
    for pieces, seconds, sign in sides:
        for piece in pieces:
            turns = seconds[piece.place]
            sums = by_round[piece.home].setdefault(piece.name, [0.0] * len(turns))
            sums[:] = (so_far + sign * piece.share * s for so_far, s in zip(sums, turns))
    for place, by_name in by_round.items():
        account = accounts[place]
        account.added_s[index] = typical([sum(values) for values in zip(*by_name.values())])
        for name, values in by_name.items():
            samples = account.by_operator_s.setdefault(name, [0.0] * len(account.added_s))
            samples[index] = typical(values)


def _count_calls(accounts: dict[Place, Account], base: list[_Piece], head: list[_Piece]) -> None:
    for pieces, is_head in ((base, False), (head, True)):
        for piece in (piece for piece in pieces if piece.calls):
            account = accounts[piece.home]
            calls = (account.head_calls if is_head else account.base_calls).setdefault(
                piece.name, {}
            )
            calls[piece.shapes] = round(calls.get(piece.shapes, 0) + piece.calls, 6)


class _Credits:
    """Decides which of the head's places each piece of the base's time is set against."""

    def __init__(
        self, paired: Mapping[Place, Place], head: Sequence[_Piece], head_s: Mapping[Place, float]
    ) -> None:
        self._paired, self._head_s = paired, head_s
        old = set(paired.values())
        self._new_lines = [
            place for place in head_s if place.part is Part.LINE and place not in old
        ]
        # The head's calls that none of the base's has been matched with yet.
        self._unmatched: dict[tuple[str, str], dict[Place, float]] = defaultdict(dict)
        for piece in head:
            homes = self._unmatched[piece.name, piece.shapes]
            homes[piece.home] = homes.get(piece.home, 0.0) + piece.calls

    def rehome(self, base: Sequence[_Piece]) -> list[_Piece]:
        """Returns the base's pieces, divided so that the home of each is a place of the head's."""
        operators = [piece for piece in base if piece.calls]
        matched, left = self._match_calls(operators, only_in_place=True)
        moved, gone = self._match_calls(left, only_in_place=False)
        for piece in gone:
            heirs = [(GRAPH, 1.0)] if GRAPH in self._head_s else self._heirs(piece.home)
            moved += _divided(piece, heirs)
        followed: dict[Place, _Shares] = defaultdict(list)
        for piece in (*matched, *moved):
            if not piece.is_backward:
                followed[piece.place].append((piece.home, piece.share))
        for rest in (piece for piece in base if not piece.calls):
            # The cost of calling operators goes where they went, unless the line does much else.
            homes = followed[rest.place]
            follows = rest.place not in self._paired or any(home == GRAPH for home, _ in homes)
            follows = follows or sum(share for _, share in homes) > _MOSTLY_OPERATORS
            moved += _divided(rest, homes if follows and homes else self._heirs(rest.place))
        return matched + moved

    def _match_calls(
        self, pieces: Sequence[_Piece], only_in_place: bool
    ) -> tuple[list[_Piece], list[_Piece]]:
        """Matches calls of the same operator and shapes. Returns those matched, and the others."""
        matched, left = [], []
        for piece in pieces:
            homes, calls = self._unmatched[piece.name, piece.shapes], piece.calls
            for home, free in homes.items():
                may_match = not only_in_place or home == self._paired.get(piece.home)
                if may_match and (taken := min(calls, free)) > 0:
                    homes[home], calls = free - taken, calls - taken
                    matched.append(_part(piece, home, taken / piece.calls))
            if calls > 0:
                left.append(_part(piece, piece.home, calls / piece.calls))
        return matched, left

    def _heirs(self, place: Place) -> _Shares:
        """Returns the places that do the work of one of the base's now, with a weight for each."""
        if place in self._paired:
            return [(self._paired[place], 1)]
        if GRAPH in self._head_s:
            return [(GRAPH, 1)]
        if all(other.part is not Part.LINE for other in self._head_s):
            return [(OUTSIDE, 1)]
        nearby = [new for new in self._new_lines if new.function == place.function]
        return [(new, max(self._head_s[new], 0.0)) for new in nearby or self._new_lines]


def _part(piece: _Piece, home: Place, fraction: float) -> _Piece:
    return replace(piece, home=home, share=piece.share * fraction, calls=piece.calls * fraction)


def _divided(piece: _Piece, shares: _Shares) -> Iterator[_Piece]:
    total = sum(weight for _, weight in shares)
    return (_part(piece, home, weight / total) for home, weight in shares if weight > 0)
