"""Reads the file that a Hugging Face model's shape names as its `texts`."""

from __future__ import annotations

import math
from pathlib import Path

from ..errors import InputError
from .reading import text

_MOST_TEXTS = 512


def read_texts(path: str, batch: int, notice: text.Notice) -> tuple[str, ...]:
    """Returns the lines that are not blank. Of a long file, it takes evenly spaced batches."""
    lines = [line.strip() for line in text.read_text(Path(path), notice).split("\n")]
    if not (lines := list(filter(None, lines))):
        raise InputError(f"{text.shown(Path(path))} has no text; write one on each line")
    batches, most = math.ceil(len(lines) / batch), max(_MOST_TEXTS // batch, 2)
    if batches <= most:
        return tuple(lines)
    starts = (number * batches // most * batch for number in range(most))
    chosen = tuple(line for start in starts for line in lines[start : start + batch])
    notice(f"{text.shown(Path(path))}: using {len(chosen):,} of its {len(lines):,} texts")
    return chosen
