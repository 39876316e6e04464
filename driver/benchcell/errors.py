"""The ways in which a command ends."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches
from enum import IntEnum


class ExitCode(IntEnum):
    OK = 0
    FAILED = 1
    BAD_INPUT = 2
    NO_ANSWER = 3
    INTERNAL = 4
    CANNOT_JUDGE = 125
    ABORT_BISECT = 128


class InputError(ValueError):
    """The user can mend this. The text names the place and the fix."""


class MachineError(RuntimeError):
    """benchcell cannot go on, though the input is good: a full disk, a closed stdout."""


class Interrupted(BaseException):
    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.signal_number = signal_number


def nearest(word: str, valid: Iterable[str]) -> str:
    """The end of a message about an unknown word."""
    words = list(valid)
    if near := get_close_matches(word, words, 1, cutoff=0.55):
        return f"did you mean {near[0]!r}?"
    return f"choose from {', '.join(words[:30])}" if words else "there is none to choose from"
