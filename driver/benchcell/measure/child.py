"""A child that serves one member, with its private folders and its limits."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from benchcell_child.contract.catalogue import fuser_entry
from benchcell_child.contract.channel import Message

from ..cells import Member
from ..machine import environment, memory
from ..processes.keeper_link import KeeperLost
from ..processes.launcher import Launcher
from ..processes.log import Log
from ..processes.process import Fault
from ..processes.scratch import remove_tree
from ..units import size_text

_USABLE_SHARE = 0.85
_SMALL_BYTES = 64 << 20  # a child this small is not why the machine is short


def needs_of(member: Member) -> list[str]:
    entry, workload = fuser_entry(member.cell.fuser.use), member.cell.workload
    needs = list(entry.needs if entry else ())
    if "inductor" in needs and workload.device == "cpu":
        needs.append("inductor-cpu")
    if workload.mode == "train" and not needs:
        needs.append("dynamo")  # torch.optim imports it
    return needs


@dataclass
class MemoryBudget:
    """The memory that the children alive together may use."""

    free_bytes: int = field(default_factory=lambda: memory.available())
    used: dict[int, int] = field(default_factory=dict)

    @property
    def limit(self) -> int:
        return int(self.free_bytes * _USABLE_SHARE)


class OverLimit(Fault):
    """Over the cell's own `memory_limit`, which has nothing to do with the other children."""


class Child:
    def __init__(
        self,
        launcher: Launcher,
        member: Member,
        log: Log,
        room: MemoryBudget,
        on_phase: Callable[[str], None],
    ) -> None:
        self._launcher, self._member, self._room = launcher, member, room
        on_phase("start")
        self.process = launcher.child(member.side, needs_of(member), member.cell.timeout_s, log)
        self.process.spent_s, self.process.limit_s = 0.0, member.cell.timeout_s
        self.process.on_phase = on_phase
        self.process.watch_memory = self._watch_memory
        self._idle_bytes = memory.held(self.process.pid)
        self._temp = launcher.new_folder()

    def begin(self, job: Message, expected: str, cache: Path | None = None) -> Message:
        cell, side = self._member.cell, self._member.side
        self.process.log.note(f"{job['type']} child, pid {self.process.pid}")
        job = {
            "workload": dataclasses.asdict(cell.workload),
            "fuser": dataclasses.asdict(cell.fuser),
            "env": environment.private_folders(cache or self._temp / "cache", self._temp),
            "tree": side.tree and dataclasses.asdict(side.tree),
            "pythonpath": side.pythonpath,
            **job,
        }
        return self.process.ask(job, expected)

    def _watch_memory(self, reported: int | None) -> None:
        pid, room, phase = self.process.pid, self._room, self.process.phase
        limit = self._member.cell.memory_limit_bytes
        used, starved = reported or 0, False
        if reported is None:
            used = memory.held(pid) - self._idle_bytes
            used += memory.held_by_descendants(pid, min(limit or room.limit, room.limit) - used)
            starved = used > _SMALL_BYTES and memory.available() < room.free_bytes // 20
        room.used[pid] = used
        if limit is not None and used > limit:
            reason = f"the child and its descendants passed memory_limit ({size_text(limit)})"
            raise OverLimit("oom", reason, phase)
        if starved or sum(room.used.values()) > room.limit:
            reason = f"it needs more memory than the {size_text(room.free_bytes)} that was free"
            raise Fault("oom", reason, phase)

    @staticmethod
    def end(children: list[Child]) -> None:
        if children:
            children[0]._launcher.end([child.process for child in children])
        for child in children:
            child._room.used.pop(child.process.pid, None)
            remove_tree(child._temp)


def ask_once(launcher: Launcher, member: Member, log: Log, job: Message, expected: str) -> Message:
    """Gives one job to a child that is alone and is not timed."""
    children = []
    try:
        children.append(Child(launcher, member, log, MemoryBudget(), lambda phase: None))
        return children[0].begin(job, expected)
    except KeeperLost:
        launcher.replace_keeper()
        raise Fault("crashed", "benchcell's keeper was killed", "check") from None
    finally:
        Child.end(children)
