"""Compiles the first children of several groups together, if one group would leave cores idle.

All of them are ready and frozen before anything is timed. The groups are then measured in order.
The user's code is never run ahead: it may overwrite a file that an earlier group is still reading,
in ways that cannot all be seen, and that group would be timed on the wrong data.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from benchcell_child.contract.catalogue import fuser_entry
from benchcell_child.contract.model_catalogue import model_entry

from ..cells import Group, Member, Side
from ..processes.faults import Fault, KeeperLost
from .building import build_together, may_overlap
from .group import new_states, remove_folders, set_up
from .member_state import MemberState
from .runner import Progress
from .sampler import Children, Sampler
from .timing import request_for

_COMPILES_FOR_A_CORE = 2  # so that a long compile is evened out by short ones
_MEMORY_SHARE = (
    0.25  # of the budget; the rest is for the group that is measured while the others wait
)


class HeadStarts:
    """Builds ahead for a list of groups, until some of them do not fit in memory together."""

    def __init__(
        self, groups: Sequence[Group], installed: Callable[[Group], Group], sampler: Sampler
    ) -> None:
        self._groups, self._installed = groups, installed
        self._sampler, self._host = sampler, sampler.host
        self._built: dict[int, list[MemberState]] = {}  # by the group's position
        self._has_given_up = False

    def take(self, position: int) -> list[MemberState] | None:
        """Returns the states of a group whose first children are ready, if there are any."""
        if not (self._built or self._has_given_up) and len(wave := self._wave(position)) > 1:
            self._built = dict(enumerate(self._build(wave), position))
            self._has_given_up = len(self._built) < len(wave)
        states = self._built.pop(position, [])
        runners = [state.head_start[0] for state in states if state.head_start]
        if all(runner.is_alive for runner in runners):
            return states or None
        self._host.end_runners(runners)
        remove_folders(states)
        return None

    def _wave(self, position: int) -> list[Group]:
        """Returns this group and as many of the next as keep the idle cores compiling."""
        wave: list[Group] = []
        threads = 0
        for number in range(position, len(self._groups)):
            group = self._groups[number]
            members = [member for member in group.members if not member.skip]
            compiling = [member for member in members if _compiles_slowly(member)]
            if not (compiling and all(map(_keeps_to_itself, members))):
                break
            needed = sum(member.cell.workload.threads for member in compiling)
            if _sides(group) != _sides(self._groups[position]):  # so that they share the templates
                break
            cores, threads = self._host.idle_cores(), threads + needed
            if needed >= cores or threads > _COMPILES_FOR_A_CORE * cores:
                break
            wave.append(group)
        return wave

    def _build(self, wave: Sequence[Group]) -> list[list[MemberState]]:
        """Returns the states of the groups up to the first that must be built alone."""
        groups = [(group, new_states(group, self._host)) for group in map(self._installed, wave)]
        try:
            count = self._sampler.replicate(_Wave(groups, self._sampler.progress))
        except KeeperLost:
            self._host.recover()
            count = 0
        for _, states in groups[count:]:
            remove_folders(states)
        return [states for _, states in groups[:count]]


class _Wave:
    """The probe that builds the first children of some groups, and hands them to their states."""

    def __init__(
        self, groups: Sequence[tuple[Group, list[MemberState]]], progress: Progress
    ) -> None:
        self._groups, self._progress = groups, progress

    def on_fault(self, children: Children, state: MemberState, fault: Fault) -> None:
        """Fails the member. A lack of memory never comes here unless it passed its own limit."""
        state.fault = fault

    def measure(self, children: Children) -> int:
        """Returns how many of the groups, from the first on, keep their children."""
        for _, states in self._groups:
            set_up(states, children.host, self._progress)
        stopping = {
            state: group.stopping
            for group, states in self._groups
            for state in children.shuffled(states)
            if state.healthy
        }
        with children.budget.reduced_to(_MEMORY_SHARE):
            ready = build_together(children, list(stopping), lambda s: request_for(s, stopping[s]))
        for count, (_, states) in enumerate(self._groups):
            healthy = [state for state in states if state.healthy]
            if not all(state in ready for state in healthy):
                return count
            for state in healthy:
                state.head_start = children.runners.pop(state), ready[state]
        return len(self._groups)


def _keeps_to_itself(member: Member) -> bool:
    """Whether a member runs only code that is known to share no file, lock or port."""
    model, fuser, side = model_entry(member.cell.workload.model), member.cell.fuser, member.side
    has_users_code = fuser.function or fuser.prelude or side.preload or side.tree
    is_known = model is not None and model.module != "torchbench"
    return is_known and not has_users_code and may_overlap(member)


def _compiles_slowly(member: Member) -> bool:
    entry = fuser_entry(member.cell.fuser.use)
    return bool(entry and entry.priming)


def _sides(group: Group) -> set[Side]:
    return {member.side for member in group.members}
