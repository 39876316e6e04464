"""The interface between the measuring logic and the processes that it drives.

`ProcessHost` implements it with real processes. The tests implement it with a script and a fake
clock, so stopping rules, budgets, verdicts, resuming and bisecting are tested exactly.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol, TypeVar

from benchcell_child.contract import messages
from benchcell_child.contract.codec import Message
from benchcell_child.contract.downloads import ModelFound
from benchcell_child.contract.outcomes import Phase
from benchcell_child.contract.suites import Test

from ..cells import Member, Side
from ..processes.log import Log
from ..processes.shell_command import ShellCommand
from .memory_budget import MemoryBudget

Reply = TypeVar("Reply", bound=Message)

# Takes the id of the cell that is being worked on, and the phase that it has entered. The time
# until the next call counts as that phase's. START covers starting and ending processes.
Progress = Callable[[str, Phase], None]


class Runner(Protocol):
    """One child that times one member. Each request raises Fault if the child fails."""

    @property
    def pid(self) -> int: ...

    @property
    def phase(self) -> Phase: ...

    @property
    def spent_s(self) -> float:
        """How long the child has been running, not counting the time that it was frozen."""

    @property
    def is_alive(self) -> bool:
        """Whether a child that has been waiting for its next request is still there."""

    def first_reply(self, reply: type[Reply]) -> Reply:
        """Waits for the first reply to its job."""

    def first_reply_within(self, seconds: float, reply: type[Reply]) -> Reply | None:
        """Returns None if the child is still working after this long."""

    def preload_for_later(self) -> bool:
        """Has a template import what this first child did. Returns False if there is no need."""

    def ask(self, request: Message, reply: type[Reply]) -> Reply:
        """Sends a further request, and waits for its reply."""

    def freeze(self) -> None:
        """Stops the child until its next request, so that it cannot disturb another's turn."""

    def end(self) -> None:
        """Kills the child and its descendants, and removes its temp folder."""


class Host(Protocol):
    """The machine on which groups are measured."""

    def now(self) -> float:
        """Returns the seconds on a clock that never goes back."""

    def notice(self, text: str) -> None:
        """Tells the user something, on stderr."""

    def new_folder(self) -> Path:
        """Makes an empty temp folder, which is removed at the latest when the host is closed."""

    def free_memory(self) -> int: ...

    def idle_cores(self) -> int:
        """Returns how many cores this run may use that other programs have not used lately."""

    def claim_cpus(self, count: int) -> AbstractContextManager[tuple[list[int], bool]]:
        """Reserves CPUs for timing. Gives them, and whether no run shares them or the device."""

    def reserve_devices(self, members: Sequence[Member]) -> AbstractContextManager[None]:
        """Keeps other benchcell runs off the accelerators that these members use."""

    def make_room_for(self, sides: Sequence[Side]) -> None:
        """Ends idle templates, if there would be too many with those that these sides need."""

    def find_model(self, member: Member, log: Log) -> ModelFound:
        """Finds or downloads the files of a model by name. Raises Fault if its child fails."""

    def find_tests(self, side: Side, timeout_s: float) -> Sequence[Test]:
        """Has pytest collect a side's suite. Raises Fault if it cannot."""

    def prime_compiler(self, member: Member, log: Log, progress: Progress) -> None:
        """Does the compiler's one-off work. Raises Fault if the compiler cannot work here."""

    def start_runner(
        self,
        member: Member,
        job: Message,
        cache: Path,
        log: Log,
        budget: MemoryBudget,
        progress: Progress,
    ) -> Runner:
        """Starts a child on a job. Its compile caches are in `cache`."""

    def end_runners(self, runners: Sequence[Runner]) -> None:
        """Ends several children at once, which is faster than ending one after the other."""

    def run_job(self, member: Member, log: Log, job: Message, reply: type[Reply]) -> Reply:
        """Gives one job to a new child that runs alone and is not timed."""

    def recover(self) -> None:
        """Makes the host usable again after KeeperLost."""

    def known_build(self, side: Side) -> messages.Build | None:
        """Returns the side's Python and torch, if one of its processes has started."""

    def find_build(self, member: Member) -> messages.Build | None:
        """Returns the member's Python and torch, starting a process to ask if necessary."""

    def launch_method(self, side: Side) -> str:
        """Returns how the side's children are started: `fork` or `spawn`."""

    def run_command(
        self, command: ShellCommand, log: Log, each_second: Callable[[], None]
    ) -> int | None:
        """Runs a shell command, and returns its exit code, or None if it ran out of time."""
