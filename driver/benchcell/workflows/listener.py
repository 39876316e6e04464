"""The interface through which a workflow reports progress. `Console` implements it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol


class Listener(Protocol):
    """Receives a workflow's progress and notices while the workflow runs."""

    def notice(self, text: str, /) -> None:
        """Receives something that the user should know, but that does not stop the work."""

    def line(self, text: str, /) -> None:
        """Receives a line of progress, such as the result of one step of a bisect."""

    def start(self, cells: int, /) -> None:
        """Receives the number of cells that are about to be measured."""

    def working_on(self, cell_id: str, phase: str, /) -> None:
        """Receives the cell that is being worked on, and a few words on what is being done."""

    def finished(self, outcomes: Sequence[tuple[str, str]], /) -> None:
        """Receives the id of each cell of a finished group, and a few words on how it went."""
