"""Writes results to stdout, and progress and notices to stderr.

Progress is a bar on a terminal, and plain lines anywhere else.
"""

from __future__ import annotations

import contextlib
import os
import sys
import time
from collections.abc import Sequence

from .. import units
from ..errors import MachineError
from .text import escape_controls, shortened

_BAR_WIDTH = 20
_QUIET_S = 60.0  # CI services end a job that prints nothing for too long


class StdoutClosed(MachineError):
    """Nothing reads stdout any more, as when it is piped into `head`."""


def write_result(text: str) -> None:
    """Writes to stdout. Characters that its encoding lacks are written as escapes."""
    try:
        if sys.stdout is None:
            raise BrokenPipeError(0, "it is closed")
        encoding = sys.stdout.encoding or "utf-8"
        sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))
        sys.stdout.flush()
    except OSError as error:
        kind = StdoutClosed if isinstance(error, BrokenPipeError) else MachineError
        raise kind(f"cannot write to stdout: {error.strerror}") from None


class Console:
    """Shows progress and notices on stderr."""

    def __init__(self) -> None:
        self._terminal = bool(sys.stderr and sys.stderr.isatty()) and (
            os.environ.get("TERM") != "dumb" and not os.environ.get("CI")
        )
        self._total = self._done = 0
        self._started_at = self._printed_at = self._estimated_at = time.monotonic()
        self._left_s = 0.0  # the estimate made at `_estimated_at`
        self._first_group_s = 0.0
        self._first_group_cells = 0
        self._bar_shown = False

    def _write(self, text: str) -> None:
        with contextlib.suppress(OSError, AttributeError):  # keep running if stderr is gone
            sys.stderr.write(text)
            sys.stderr.flush()

    def clear(self) -> None:
        """Removes the progress bar, so that other text can be printed."""
        if self._bar_shown:
            self._write("\r\x1b[K")
            self._bar_shown = False

    def line(self, text: str) -> None:
        """Prints text as it is, apart from control characters."""
        self.clear()
        self._write("".join(f"{escape_controls(line)}\n" for line in text.split("\n")))
        self._printed_at = time.monotonic()

    def notice(self, text: str) -> None:
        """Prints a message from benchcell itself."""
        self.line(f"benchcell: {text}")

    def start(self, cells: int) -> None:
        """Starts to count progress towards this number of cells."""
        self._total = cells
        self._done = self._first_group_cells = 0
        self._left_s = 0.0
        self._started_at = time.monotonic()

    def working_on(self, cell_id: str, phase: str) -> None:
        """Shows the current cell. Without a terminal, prints it only after a long silence."""
        now = time.monotonic()
        if not self._terminal:
            if now - self._printed_at > _QUIET_S:
                self.line(f"[{self._done}/{self._total}] {cell_id}: {phase}")
            return
        filled = _BAR_WIDTH * self._done // max(self._total, 1)
        left_s = max(self._left_s - (now - self._estimated_at), 1)
        left = f", {units.duration_text(left_s)} left" if self._left_s else ""
        head = f"[{'#' * filled:-<{_BAR_WIDTH}}] {self._done}/{self._total}{left}  "
        try:
            columns = os.get_terminal_size(sys.stderr.fileno()).columns or 80
        except OSError:
            columns = 80
        name = shortened(cell_id, max(10, columns - len(head) - len(phase) - 3))
        self._write("\r" + f"{head}{name}: {phase}"[: columns - 1] + "\x1b[K")
        self._bar_shown = True

    def finished(self, outcomes: Sequence[tuple[str, str]]) -> None:
        """Counts a finished group, given each cell's id and a word or two on how it went."""
        for cell_id, outcome in outcomes:
            self._done += 1
            if not self._terminal:
                self.line(f"[{self._done}/{self._total}] {cell_id}: {outcome}")
        self._estimate_time_left()

    def _estimate_time_left(self) -> None:
        """Extrapolates from the cells so far.

        The first group also pays for imports and compiler set-up, so it is left out of the
        average as soon as there is a second one.
        """
        self._estimated_at = time.monotonic()
        spent_s, cells = self._estimated_at - self._started_at, self._done
        if self._first_group_cells:
            spent_s -= self._first_group_s
            cells -= self._first_group_cells
        else:
            self._first_group_s, self._first_group_cells = spent_s, cells
        self._left_s = spent_s / max(cells, 1) * (self._total - self._done)
