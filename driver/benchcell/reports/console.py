"""Results go to stdout. Progress and notices go to stderr: a bar on a terminal, lines in CI."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from collections.abc import Sequence

from .. import units
from ..errors import MachineError
from .text import escape_controls, shortened

_BAR = 20
_QUIET_S = 60.0  # CI services end a job that prints nothing for too long


class StdoutClosed(MachineError):
    pass


def write_result(text: str) -> None:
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
    def __init__(self) -> None:
        self._terminal = bool(sys.stderr and sys.stderr.isatty()) and (
            os.environ.get("TERM") != "dumb" and not os.environ.get("CI")
        )
        self._total = self._done = 0
        self._started = self._printed = self._estimated = time.monotonic()
        self._first_s = self._left_s = 0.0
        self._first_done = 0
        self._bar_shown = False

    def _write(self, text: str) -> None:
        with contextlib.suppress(OSError, AttributeError):  # a run outlives its terminal
            sys.stderr.write(text)
            sys.stderr.flush()

    def clear(self) -> None:
        if self._bar_shown:
            self._write("\r\x1b[K")
            self._bar_shown = False

    def line(self, text: str) -> None:
        self.clear()
        self._write("".join(f"{escape_controls(line)}\n" for line in text.split("\n")))
        self._printed = time.monotonic()

    def notice(self, text: str) -> None:
        self.line(f"benchcell: {text}")

    def start(self, cells: int) -> None:
        self._total, self._done, self._first_done, self._left_s = cells, 0, 0, 0.0
        self._started = time.monotonic()

    def working_on(self, cell_id: str, phase: str) -> None:
        now = time.monotonic()
        if not self._terminal:
            if now - self._printed > _QUIET_S:
                self.line(f"[{self._done}/{self._total}] {cell_id}: {phase}")
            return
        filled = _BAR * self._done // max(self._total, 1)
        left_s = max(self._left_s - (now - self._estimated), 1)
        left = f", {units.duration_text(left_s)} left" if self._left_s else ""
        head = f"[{'#' * filled:-<{_BAR}}] {self._done}/{self._total}{left}  "
        try:
            columns = os.get_terminal_size(sys.stderr.fileno()).columns or 80
        except OSError:
            columns = 80
        name = shortened(cell_id, max(10, columns - len(head) - len(phase) - 3))
        self._write("\r" + f"{head}{name}: {phase}"[: columns - 1] + "\x1b[K")
        self._bar_shown = True

    def finished(self, outcomes: Sequence[tuple[str, str]]) -> None:
        """Takes the id of each cell of a group, and a word or two on how it went."""
        for cell_id, outcome in outcomes:
            self._done += 1
            if not self._terminal:
                self.line(f"[{self._done}/{self._total}] {cell_id}: {outcome}")
        self._estimated = time.monotonic()
        spent, done = self._estimated - self._started, self._done
        if self._first_done:  # the first group also paid for imports and the groundwork
            spent, done = spent - self._first_s, done - self._first_done
        else:
            self._first_s, self._first_done = spent, done
        self._left_s = spent / max(done, 1) * (self._total - self._done)
