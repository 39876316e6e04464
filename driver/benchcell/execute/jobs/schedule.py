"""Decides which group starts next, and on which cores and device. It starts no process itself."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass

from ...cells import Group
from .resources import Device, Needs, Resources, needs_of

_FEWEST_DISTURBED = 2  # of a benchmark's groups, before its others are not even tried in a job


@dataclass(frozen=True, eq=False)
class Placement:
    """A group, with the cores and the device that it has to itself."""

    group: Group
    cores: tuple[tuple[int, ...], ...]
    device: Device | None

    @property
    def cpus(self) -> list[int]:
        return [cpu for core in self.cores for cpu in core]

    @property
    def visible_gpu(self) -> str | None:
        return self.device.visible if self.device else None


class Schedule:
    """The groups that wait, those that run, and those that must be measured alone afterwards."""

    def __init__(self, groups: Sequence[Group], jobs: int, resources: Resources) -> None:
        self._groups, self._jobs, self._resources = groups, jobs, resources
        self._running: list[Placement] = []
        self._alone: set[int] = set()  # by the identity of the group
        self._disturbed: Counter[str] = Counter()
        self._undisturbed: Counter[str] = Counter()
        queues: dict[tuple[Needs, str], deque[Group]] = {}
        for group in groups:
            if needs := needs_of(group, resources):
                queues.setdefault((needs, _benchmark(group)), deque()).append(group)
            else:
                self._alone.add(id(group))
        # The groups with most threads go first. The others can then fill the gaps, and can use the
        # same templates; see `Job.can_take`.
        self._waiting = dict(sorted(queues.items(), key=lambda item: -item[0][0].cores))

    @property
    def alone(self) -> list[Group]:
        """The groups to measure when every job has ended, in the plan's order."""
        return [group for group in self._groups if id(group) in self._alone]

    @property
    def memory_share(self) -> int:
        """The bytes that each job may use. A group that needs more ends up being measured alone."""
        return self._resources.free_bytes // self._jobs

    def start_next(self) -> Placement | None:
        """Places the first waiting group that fits now. One always fits if none is running."""
        if len(self._running) >= self._jobs:
            return None
        taken = {core for placement in self._running for core in placement.cores}
        cores = [core for core in self._resources.cores if core not in taken]
        busy = {placement.device.name for placement in self._running if placement.device}
        for (needs, benchmark), queue in self._waiting.items():
            device = next((device for device in needs.devices if device.name not in busy), None)
            if needs.cores <= len(cores) and (device or not needs.devices):
                # Cores that no job needs are shared out, to keep a job's own loop off its child's.
                count = max(needs.cores, len(self._resources.cores) // self._jobs)
                self._running.append(Placement(queue.popleft(), tuple(cores[:count]), device))
                if not queue:
                    del self._waiting[needs, benchmark]
                return self._running[-1]
        return None

    def finish(self, placement: Placement) -> None:
        """Frees the cores and the device of a group whose results are kept."""
        self._running.remove(placement)
        self._undisturbed[_benchmark(placement.group)] += 1

    def set_aside(self, placement: Placement) -> None:
        """Frees a group's cores, and keeps the group to be measured again alone.

        If that happens to most groups of a benchmark, the rest of them are set aside too, so that
        they are not all measured twice.
        """
        self._running.remove(placement)
        self._alone.add(id(placement.group))
        benchmark = _benchmark(placement.group)
        self._disturbed[benchmark] += 1
        if self._disturbed[benchmark] >= max(_FEWEST_DISTURBED, self._undisturbed[benchmark] + 1):
            for key in [key for key in self._waiting if key[1] == benchmark]:
                self._alone.update(map(id, self._waiting.pop(key)))


def _benchmark(group: Group) -> str:
    return group.members[0].cell.benchmark
