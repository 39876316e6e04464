"""Exit codes, the errors that end a command, notices, and hints for a misspelt word."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from enum import IntEnum

from benchcell_child.contract.suggestions import closest_match


class ExitCode(IntEnum):
    """What a command exits with. docs/commands.md says when."""

    OK = 0
    FAILED = 1
    BAD_INPUT = 2
    NO_ANSWER = 3
    INTERNAL = 4
    CANNOT_JUDGE = 125
    ABORT_BISECT = 128


class InputError(ValueError):
    """A mistake that the user can fix. The message says where it is and how to fix it."""


class InterpreterNeedsTree(InputError):
    """An interpreter's path contains `{tree}`, and there is no side's tree to put there."""


class MachineError(RuntimeError):
    """The input is good, but benchcell cannot continue: the disk is full, or stdout is closed."""


class Interrupted(BaseException):
    """A signal such as Ctrl-C asked benchcell to stop."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.signal_number = signal_number


def nearest(word: str, valid: Iterable[str], otherwise: str | None = None) -> str:
    """Writes the hint that ends a message about an unknown word.

    The hint suggests the closest valid word. If none is close, it is `otherwise`, or by default
    a list of the valid words.
    """
    words = list(valid)
    if match := closest_match(word, words):
        return f"did you mean {match!r}?"
    if otherwise is not None:
        return otherwise
    return f"choose from {', '.join(words[:30])}" if words else "there is none to choose from"


def without_repeats(notice: Callable[[str], None]) -> Callable[[str], None]:
    """Returns a function that passes each different text to `notice` only the first time."""
    shown: set[str] = set()

    def notice_once(text: str) -> None:
        if text not in shown:
            shown.add(text)
            notice(text)

    return notice_once
