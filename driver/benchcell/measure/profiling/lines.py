"""The probe for a profile: a child of each side, whose lines are timed in turns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from benchcell_child.contract.messages import Prepare
from benchcell_child.contract.paths import is_installed
from benchcell_child.contract.profiles import (
    LinesTraced,
    ListPackages,
    OperatorsProfiled,
    Package,
    PackagesListed,
    ProfileOperators,
    TraceLines,
)

from ...analysis.causes.profiles import Gap, Profile, ProfilePair
from ...processes.faults import Fault
from ..member_state import MemberState
from ..sampler import Children

_WARMUP_CALLS = 3
_TURN_S, _ROUNDS_S = 0.001, 0.3
_FEWEST_ROUNDS, _MOST_ROUNDS, _LONG_ROUND_S = 3, 24, 1.0
# A cost that only some calls pay needs many calls in a row, and more time.
_CALLS_FOR_THE_MEAN, _TURN_FOR_THE_MEAN_S, _ROUNDS_FOR_THE_MEAN_S = 24, 0.02, 1.0


class LinesProbe:
    """Profiles two members. A replicate raises Fault if one of their children fails."""

    def __init__(self, states: Sequence[MemberState], gap: Gap, steady: bool) -> None:
        """`states` holds the faster member, and then the slower one.

        With `steady`, the gap was seen under that allocator, and so is profiled under it.
        """
        self._states, self._gap, self._steady = states, gap, steady
        self._packages: tuple[str, ...] | None = None

    def on_fault(self, children: Children, state: MemberState, fault: Fault) -> None:
        raise fault

    def measure(self, children: Children) -> ProfilePair:
        base, head = (state.member.cell.fuser.use for state in self._states)
        for state in children.shuffled(self._states):
            is_new = self._packages is None and state is self._states[1] and head != base
            names_kernels = is_new and head.removeprefix("dynamo:") == "inductor"
            children.start(state, Prepare(first=False, profiled=True, names_kernels=names_kernels))
        if self._packages is None:
            self._packages = self._own_packages(children)
        with children.on_claimed_cpus():
            for state in self._states:
                children.warm_up(state, _WARMUP_CALLS + state.slow_calls, self._steady)
            turns = self._take_rounds(children, self._packages)
            request = ProfileOperators(2 * _CALLS_FOR_THE_MEAN if self._gap.of_the_mean else 0)
            profiles = []
            for state in self._states:
                with children.running(state):
                    operators = children.runners[state].ask(request, OperatorsProfiled)
                profiles.append(Profile(tuple(turns[state]), operators))
        return ProfilePair(*profiles)

    def _own_packages(self, children: Children) -> tuple[str, ...]:
        """Returns the installed packages in which causes are located, as in the project's files."""
        listed, names = [], set[str]()
        for state in self._states:
            with children.running(state):
                listed.append(children.runners[state].ask(ListPackages(), PackagesListed).packages)
            names.update(state.member.side.libraries)
            if state.first_report and state.first_report.provenance:
                names.update(state.first_report.provenance.installed)
        return tuple(sorted(names | differing_packages(*listed)))

    def _take_rounds(
        self, children: Children, packages: tuple[str, ...]
    ) -> dict[MemberState, list[LinesTraced]]:
        turn_s, rounds_s = _TURN_S, _ROUNDS_S
        if self._gap.of_the_mean:
            turn_s = max(_TURN_FOR_THE_MEAN_S, _CALLS_FOR_THE_MEAN * self._gap.base_s)
            rounds_s = _ROUNDS_FOR_THE_MEAN_S
        turns: dict[MemberState, list[LinesTraced]] = {state: [] for state in self._states}
        started = children.host.now()
        for done in range(1, _MOST_ROUNDS + 1):
            # Turns of one length could always miss a cost that recurs.
            request = TraceLines(turn_s * children.chance.uniform(0.75, 1.25), packages)
            for state in children.shuffled(self._states):
                with children.running(state):
                    turns[state].append(children.runners[state].ask(request, LinesTraced))
            spent_s = children.host.now() - started
            if spent_s > rounds_s and (done >= _FEWEST_ROUNDS or spent_s / done > _LONG_ROUND_S):
                break
        return turns


def differing_packages(one: Mapping[str, Package], other: Mapping[str, Package]) -> set[str]:
    """Returns the installed packages of which two sides have imported different releases."""
    return {
        name
        for name in one.keys() & other.keys()
        if (is_installed(one[name].path) or is_installed(other[name].path))
        and one[name].path != other[name].path
        and not (one[name].version and one[name].version == other[name].version)
    }
