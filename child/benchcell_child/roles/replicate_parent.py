"""Lets a timed child that has prepared its cell fork further replicates of it."""

from __future__ import annotations

from ..contract import system
from ..contract.messages import ReadyToFork
from ..forking.pages import OwnPages
from ..forking.safety import ForkSafety
from ..timing.threads import Threads


class ReplicateParent:
    """Create it before the model is built."""

    def __init__(self) -> None:
        self._safety = ForkSafety()
        self._pages: OwnPages | None = None

    def get_ready(self, threads: Threads) -> ReadyToFork:
        """Ends torch's worker threads, and says whether the child can now be forked."""
        if not system.is_allocator_steady():
            return ReadyToFork(problem="without `allocator: steady`, forks share one heap layout")
        system.release_free_heap()  # so that the forks need not copy it
        try:
            self._pages = OwnPages()
        except OSError as error:
            return ReadyToFork(problem=f"the kernel cannot give a fork its own pages ({error})")
        threads.stop_workers()
        problem = self._safety.problem(threads.mobile_pool)
        system.adopt_orphans(False)  # so that its forks pass to the keeper
        return ReadyToFork(problem, self._pages.size_bytes)

    def resume_in_fork(self, threads: Threads) -> None:
        """Gives a new fork what a fresh child has: its own pages and its own worker threads."""
        assert self._pages is not None
        system.bind_to_keeper()
        system.adopt_orphans()
        self._pages.copy()
        threads.start_workers()
