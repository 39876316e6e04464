"""Says what this machine has for jobs, what a group needs, and how many groups fit at once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...cells import Group
from ...processes.machine import cpus, gpus, memory
from ...processes.machine.gpus import VISIBLE_GPUS, alike_gpus
from ...units import count_text, size_text

JOB_BYTES = 10**9  # for a job's templates and its compiler, before any model
_SPENT_S = 30.0  # before this, the pace says little
_LEFT_S = 60.0


@dataclass(frozen=True)
class Device:
    """An accelerator on which a group could run."""

    name: str  # the same for every way of referring to it
    visible: str | None = None  # the CUDA_VISIBLE_DEVICES that moves a group from `cuda` to it


@dataclass(frozen=True)
class Resources:
    """The cores, memory and GPUs that jobs may use."""

    cores: tuple[tuple[int, ...], ...]  # the CPUs of each physical core, the least busy first
    free_bytes: int
    gpus: tuple[Device, ...] = ()  # those that can stand for plain `cuda`, if there are several


@dataclass(frozen=True)
class Needs:
    """What a group must have to itself."""

    cores: int
    devices: tuple[Device, ...] = ()  # any one of these; none for a group on the CPU


def find_resources(groups: Sequence[Group]) -> Resources:
    """Reads the machine. It looks for GPUs only if a group asks for `cuda`."""
    wants_cuda = any(group.members[0].cell.workload.device == "cuda" for group in groups)
    devices = tuple(
        Device(gpus.physical_name(f"cuda:{number}"), entry if number else None)
        for number, entry in enumerate(alike_gpus() if wants_cuda else ())
    )
    return Resources(tuple(cpus.physical_cores()), memory.available(), devices)


def needs_of(group: Group, resources: Resources) -> Needs | None:
    """Returns what the group needs, or None if it is to be measured alone."""
    members = [member for member in group.members if not member.skip]
    if not members:
        return None  # it takes no time, and needs no job
    cores = max(member.cell.workload.threads for member in members)
    if cores >= len(resources.cores):
        return None
    device = members[0].cell.workload.device
    if device.partition(":")[0] == "cpu":
        return Needs(cores)
    if any(VISIBLE_GPUS in dict(member.side.env) for member in members):
        return None  # its members may each use another GPU
    if device == "cuda" and resources.gpus:
        return Needs(cores, resources.gpus)
    return Needs(cores, (Device(gpus.physical_name(device)),))


def most_jobs(groups: Sequence[Group], resources: Resources) -> tuple[int, str | None]:
    """Returns how many of the groups can run at once, and why no more can.

    The reason is None if all of them can.
    """
    if not resources.cores:
        return 1, "processes cannot be pinned to cores on this system"
    fitting = _fitting(groups, resources)
    if (by_memory := max(resources.free_bytes // JOB_BYTES, 1)) < fitting:
        free, each = size_text(resources.free_bytes), size_text(JOB_BYTES)
        return by_memory, f"{free} of memory is free, and a job needs about {each}"
    if fitting == len(resources.cores):
        return fitting, f"benchcell may use {count_text(fitting, 'physical core')} here"
    if fitting < sum(any(not member.skip for member in group.members) for group in groups):
        return fitting, "each group needs a core for each thread, and its device to itself"
    return fitting, None


def _fitting(groups: Sequence[Group], resources: Resources) -> int:
    """Counts the groups that get their cores and a device, if the smallest go first."""
    all_needs = filter(None, (needs_of(group, resources) for group in groups))
    count, cores_left, taken = 0, len(resources.cores), set[str]()
    for needs in sorted(all_needs, key=lambda needs: (needs.cores, len(needs.devices))):
        free = [device.name for device in needs.devices if device.name not in taken]
        if needs.cores <= cores_left and (free or not needs.devices):
            count, cores_left = count + 1, cores_left - needs.cores
            taken.update(free[:1])
    return max(count, 1)


def is_long(spent_s: float, groups_done: int, groups_left: int) -> bool:
    """Whether a sweep has run for a while, and has enough left for --jobs to be worth a restart."""
    return spent_s >= _SPENT_S and spent_s / groups_done * groups_left >= _LEFT_S


def idle_cores_hint(groups: Sequence[Group]) -> str | None:
    """Returns the hint if several of these groups could run at once on cores that are idle now."""
    jobs, _ = most_jobs(groups, find_resources(groups))
    if jobs < 2 or (idle := cpus.idle_core_count()) < 2:
        return None
    return (
        f"this sweep measures one group at a time, and {count_text(idle, 'core')} are free; "
        f"--jobs {min(jobs, idle)} would finish sooner, but can change absolute times"
    )
