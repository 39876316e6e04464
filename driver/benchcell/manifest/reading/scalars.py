"""Gives an unquoted word its type. A word that YAML 1.1 and 1.2 disagree on is refused."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

Scalar = str | int | float | bool | None

YES_NO = {"yes": True, "on": True, "no": False, "off": False}
_WORDS: dict[str, Scalar] = {"true": True, "false": False, "null": None, "~": None, "": None}
_INTEGER = re.compile(r"[-+]?\d+(_\d+)*", re.ASCII)
_DECIMAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
# Spreadsheets save a boolean in the user's language, and text is true even if it says FALSCH.
_FOREIGN_BOOLEANS = (
    "WAHR|FALSCH|VRAI|FAUX|VERDADERO|VERDADEIRO|VERO|FALSO|WAAR|ONWAAR|SANT|FALSKT|SAND|FALSK|"
    "SANN|USANN|TOSI|EPÄTOSI|PRAWDA|FAŁSZ|PRAVDA|NEPRAVDA|IGAZ|HAMIS|DOĞRU|YANLIŞ|ИСТИНА|ЛОЖЬ"
)
# Text that was probably meant as something else, with what to write in its place.
_DOUBTS = (
    (r"\(.*\)", "write a list with brackets, as [3, 224]"),
    (r"range\(.*\)|\d+ ?(-|\.\.+) ?\d+", "write a range as {from: 1, to: 8, step: 1}"),
    (r"\d[\d.]*([,; ]+\d[\d.]*)+", "write several values as [1, 8], and a thousand as 1000"),
    (r"(?=.*\d)[\W\d_]+|[-+]?\d+,\d+e[-+]?\d+", "write a plain number, such as 1024 or 0.5"),
    (r"[-+]?(nan|inf|infinity)", "write a finite number"),
    (rf"(?-i:{_FOREIGN_BOOLEANS})", "write true or false"),
    (r"(?-i:NA|<NA>)|#?N/A", "write a value, or null"),
    (r"\d+(\.\d+)? ?ki?", "write the number in full, such as 4000 or 4096"),
    (r"\$\w+|.*(\$\{.+\}|\{\{.+\}\}).*", "write the value, since variables are not expanded"),
    (r"[\u2018\u201c\u201e].*[\u2019\u201c\u201d]|'.*'", "remove the quotes"),
    (r"(.*\s)?(#|//\s|/\*).*|\d[\d.]*#.*", "remove the comment"),
)
_DOUBT_PATTERNS = [(re.compile(pattern, re.IGNORECASE), fix) for pattern, fix in _DOUBTS]
_LONGEST_DOUBTED = 200


def is_number(text: str) -> bool:
    return bool(_DECIMAL.fullmatch(text))


def doubt_about(value: object) -> str | None:
    """Writes a notice for unquoted text that looks like a number or a list, or returns None."""
    if type(value) is not str or len(value) > _LONGEST_DOUBTED:
        return None
    for pattern, fix in _DOUBT_PATTERNS:
        if pattern.fullmatch(value):
            return f"{value!r} is read as text; if that is not meant, {fix}"
    return None


def split_parentheses(words: Sequence[str]) -> tuple[int, str] | None:
    """Finds words such as `(3` and `224)`. Returns the first one's position, and their whole."""
    start = depth = 0
    for position, word in enumerate(words):
        if not depth:
            start = position
        was_open, depth = depth > 0, max(0, depth + word.count("(") - word.count(")"))
        if was_open and not depth:
            return start, ", ".join(filter(None, words[start : position + 1]))
    return None


class Ambiguous(ValueError):
    """A word that has no single meaning. With `word`, the message suggests quoting it."""

    def __init__(self, problem: str, word: str | None = None) -> None:
        super().__init__(f'{problem} or "{word}"' if word else problem)
        self.problem = problem


def read_scalar(text: str) -> Scalar:
    """Reads a word as a boolean, None, a number or text."""
    if text == "None":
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
