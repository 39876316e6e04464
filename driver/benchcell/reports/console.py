"""Writes results to stdout, and progress and notices to stderr.

Progress is a status line on a terminal, and plain lines anywhere else. A thread keeps it coming
while the main thread waits for a long build or compilation.
"""

from __future__ import annotations

import contextlib
import os
import sys
import threading
import time
from collections.abc import Callable, Sequence

from .. import units
from ..errors import MachineError
from ..masking import masked, masked_output
from ..timesheet import Activity
from .text import escape_ci_commands, escape_controls, shortened
from .wall_time import TimeLeft

_BAR_WIDTH = 10
_REDRAW_S = 1.0
_HEARTBEAT_S = 30.0  # CI services end a job that prints nothing for too long
_MOST_NAMED = 4  # of the cells that are being worked on, in a heartbeat
_SHORTEST_NAME = 16  # on a terminal


class StdoutClosed(MachineError):
    """Nothing reads stdout any more, as when it is piped into `head`."""


def write_result(text: str, verbatim: bool = False) -> None:
    """Writes to stdout. Characters that its encoding lacks are written as escapes.

    `verbatim` is for data formats, whose syntax the escapes for a CI job's log would break.
    """
    text = masked_output(text)
    text = text if verbatim else escape_ci_commands(text)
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
    """Shows progress and notices on stderr. Call `clear` when the work has ended."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._terminal = bool(sys.stderr and sys.stderr.isatty()) and (
            os.environ.get("TERM") != "dumb" and not os.environ.get("CI")
        )
        self._clock, self._started_at = clock, clock()
        self._total = self._done = self._later = 0
        self._time_left: TimeLeft | None = None
        self._activities: Sequence[Activity] = ()
        self._status_shown = False
        self._writing = threading.RLock()
        self._stop_beating: threading.Event | None = None

    def _write(self, text: str) -> None:
        with contextlib.suppress(OSError, AttributeError):  # keep running if stderr is gone
            sys.stderr.write(text)
            sys.stderr.flush()

    def _erase_status(self) -> None:
        if self._status_shown:
            self._write("\r\x1b[K")
            self._status_shown = False

    def clear(self) -> None:
        """Stops the heartbeat and removes the status line, so that other text can be printed."""
        with self._writing:
            if self._stop_beating:
                self._stop_beating.set()
            self._stop_beating, self._activities = None, ()
            self._erase_status()

    def line(self, text: str) -> None:
        """Prints text as it is, apart from control characters."""
        with self._writing:
            self._erase_status()
            lines = "".join(f"{escape_controls(line)}\n" for line in masked(text).split("\n"))
            self._write(escape_ci_commands(lines))

    def notice(self, text: str) -> None:
        """Prints a message from benchcell itself."""
        self.line(f"benchcell: {text}")

    def start(self, cells: int) -> None:
        """Starts to count progress towards this number of cells. The pace so far is kept."""
        self._total, self._done = cells, 0
        self._time_left = self._time_left or TimeLeft(self._clock())

    def expect_later(self, cells: int) -> None:
        """Adds cells to the estimate of the time left, beyond those that are being counted."""
        self._later = cells

    def working_on(self, activities: Sequence[Activity]) -> None:
        """Notes what is being done. A terminal shows it at once, and a pipe at the next beat."""
        with self._writing:
            changed, self._activities = activities != self._activities, activities
            if self._stop_beating is None:
                stop = self._stop_beating = threading.Event()
                threading.Thread(target=self._keep_beating, args=(stop,), daemon=True).start()
            if self._terminal and changed:
                self.beat()

    def finished(self, outcomes: Sequence[tuple[str, str]]) -> None:
        """Counts a finished group, given each cell's id and a word or two on how it went."""
        if not self._terminal:
            for done, (cell_id, outcome) in enumerate(outcomes, self._done + 1):
                self.line(f"[{done}/{self._total}] {cell_id}: {outcome}")
        self.advance(len(outcomes))

    def advance(self, cells: int) -> None:
        """Counts a finished group, and prints nothing."""
        with self._writing:
            self._done += cells
            if self._time_left:
                self._time_left.add_group(cells, len(self._activities), self._clock())

    def _keep_beating(self, stop: threading.Event) -> None:
        while not stop.wait(_REDRAW_S if self._terminal else _HEARTBEAT_S):
            self.beat()

    def beat(self) -> None:
        """Shows what is being done, and how long it has taken and may still take."""
        with self._writing:
            if not self._activities:
                return
            if self._terminal:
                self._write(f"\r{self._status_line()}\x1b[K")
                self._status_shown = True
                return
            count = f"[{self._done}/{self._total}] " if self._total else ""
            left = self._left_text() or "no estimate yet"
            work = _work_text(self._activities, _MOST_NAMED, sys.maxsize)
            self.line(f"{count}{self._spent_text()} so far, {left}; {work}")

    def _status_line(self) -> str:
        try:
            width = (os.get_terminal_size(sys.stderr.fileno()).columns or 80) - 1
        except OSError:
            width = 79
        head = ", ".join(filter(None, [self._spent_text(), self._left_text()])) + "  "
        if self._total:
            bar = "#" * (_BAR_WIDTH * self._done // self._total)
            head = f"[{bar:-<{_BAR_WIDTH}}] {self._done}/{self._total} {head}"
        # Name as many cells as fit, and shorten their ids before leaving one out.
        for named in range(len(self._activities), 0, -1):
            spare = width - len(head + _work_text(self._activities, named, _SHORTEST_NAME))
            if spare >= 0:
                break
        work = _work_text(self._activities, named, _SHORTEST_NAME + max(spare, 0) // named)
        return escape_controls(head + work)[:width]

    def _spent_text(self) -> str:
        return units.duration_text(self._clock() - self._started_at)

    def _left_text(self) -> str | None:
        cells_left = self._total - self._done + self._later
        if self._time_left is None or not cells_left:
            return None
        left_s = self._time_left.seconds(cells_left, len(self._activities), self._clock())
        if left_s is None:
            return None
        return f"about {units.duration_text(max(left_s, 1))} left" if left_s else "overdue"


def _work_text(activities: Sequence[Activity], named: int, name_width: int) -> str:
    """Describes the first `named` activities, and counts the others."""
    texts = [
        f"{one.stage} {shortened(masked(one.subject), name_width)}" for one in activities[:named]
    ]
    if len(activities) > named:
        texts.append(f"+{len(activities) - named} more")
    return ", ".join(texts)
