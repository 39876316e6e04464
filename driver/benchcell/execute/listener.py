"""The interface through which a command reports progress. `Console` implements it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from ..timesheet import Activity


class Listener(Protocol):
    """Receives a command's progress and notices while the command runs."""

    def notice(self, text: str, /) -> None:
        """Receives something that the user should know, but that does not stop the work."""

    def line(self, text: str, /) -> None:
        """Receives a line of progress, such as the result of one step of a bisect."""

    def start(self, cells: int, /) -> None:
        """Receives the number of cells that are about to be measured."""

    def expect_later(self, cells: int, /) -> None:
        """Receives a guess at how many more cells will be measured after those of `start`."""

    def working_on(self, activities: Sequence[Activity], /) -> None:
        """Receives what each job is doing now."""

    def advance(self, cells: int, /) -> None:
        """Receives the size of a finished group, whose outcome the command reports by itself."""

    def finished(self, outcomes: Sequence[tuple[str, str]], /) -> None:
        """Receives the id of each cell of a finished group, and a few words on how it went."""
