"""Gives an unquoted word its type. A word that YAML 1.1 and 1.2 disagree on is refused."""

from __future__ import annotations

import math
import re

Scalar = str | int | float | bool | None

YES_NO = {"yes": True, "on": True, "no": False, "off": False}
_WORDS: dict[str, Scalar] = {"true": True, "false": False, "null": None, "~": None, "": None}
_INTEGER = re.compile(r"[-+]?\d+(_\d+)*", re.ASCII)
_DECIMAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)


class Ambiguous(ValueError):
    """A word that has no single meaning. With `word`, the message suggests quoting it."""

    def __init__(self, problem: str, word: str | None = None) -> None:
        super().__init__(f'{problem} or "{word}"' if word else problem)
        self.problem = problem


def read_scalar(text: str) -> Scalar:
    """Reads a word as a boolean, None, a number or text."""
    if text == "None":  # `none` is text, since it is a common choice of reduction or pooling
        return None
    word = text.lower()
    if word in _WORDS:
        return _WORDS[word]
    if word in YES_NO:
        truth = str(YES_NO[word]).lower()
        raise Ambiguous(f"{text} could be a word or {truth}; write {truth}", text)
    if re.fullmatch(r"[-+]?0\d+", text):
        plain = text.lstrip("+0") or "0"
        raise Ambiguous(f"{text} could be octal, decimal or text; write {plain}", text)
    if re.fullmatch(r"[-+]?\d+(:[0-5]?\d)+(\.\d*)?", text):
        raise Ambiguous(
            f"{text} could be a number in base 60, a time or text; "
            "write a duration with its unit (90s)",
            text,
        )
    if re.fullmatch(r"[-+]?\.(inf|nan)", word):
        raise Ambiguous(f"{text} cannot be stored in JSON; write a finite number", text)
    if re.fullmatch(r"0x[0-9a-f]{1,64}", word):
        return int(word, 16)
    if not _DECIMAL.fullmatch(text) and not _INTEGER.fullmatch(text):
        return text
    if len(text) > 100 or not math.isfinite(float(text)):
        raise Ambiguous(f"{text[:20]} is too large a number")
    if _INTEGER.fullmatch(text):
        return int(text)
    number = float(text)
    # 1e3 is how people and spreadsheets write a thousand, and sizes must be integers.
    return int(number) if "e" in word and number.is_integer() and abs(number) < 2**53 else number
