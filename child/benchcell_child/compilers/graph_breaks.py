"""Collects dynamo's graph breaks, one for each line of source that causes any."""

from __future__ import annotations

import os
from collections.abc import Sequence
from traceback import FrameSummary

from ..import_log import sources

_Line = tuple[str, int]  # a file's path and a line number


class GraphBreaks:
    """The lines at which graphs broke, each with the first reason that dynamo gave.

    Dynamo meets one line many times: in each function that inlines it, in the line's own
    function, and again in every recompile.
    """

    def __init__(self) -> None:
        self._breaks: dict[_Line, tuple[list[_Line], str]] = {}
        self._innermost_lines: set[_Line] = set()

    def add(self, reason: str, stack: Sequence[FrameSummary]) -> None:
        """Records a break. The stack has its outermost frame first."""
        lines = [
            (frame.filename, frame.lineno or 0)
            for frame in stack
            if not sources.is_in_standard_library(frame.filename)
        ]
        if not lines:
            return  # dynamo is in the standard library only because the call into it was a break
        outside_torch = [line for line in lines if not sources.is_in_torch(line[0])]
        # A break inside one of torch's own functions belongs to the line that called it.
        if outside_torch or lines[-1] not in self._innermost_lines:
            cause = (outside_torch or lines)[-1]
            self._breaks.setdefault(cause, (lines, reason))
        self._innermost_lines.add(lines[-1])

    def descriptions(self) -> list[str]:
        """Returns `file.py:line: reason` for each break, in the order in which they were met."""
        return [_describe(reason, cause, lines) for cause, (lines, reason) in self._breaks.items()]

    def stacks(self) -> list[tuple[list[_Line], str]]:
        """Returns the lines, outermost first, and the reason of each break."""
        return list(self._breaks.values())


def _describe(reason: str, cause: _Line, lines: Sequence[_Line]) -> str:
    """Names the user's own line first, and then the library's if the break is inside one."""
    users_lines = [line for line in lines if sources.is_users(line[0])]
    if users_lines and users_lines[-1] != cause:
        return f"{_text(users_lines[-1])}, in {_text(cause)}: {reason}"
    return f"{_text(cause)}: {reason}"


def _text(line: _Line) -> str:
    path, number = line
    return f"{os.path.basename(path)}:{number}"
