"""Suggests the name that the user probably meant."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches


def closest_match(word: str, known: Iterable[str], similarity: float = 0.55) -> str | None:
    """Returns the known name most like `word`, or None if none reaches `similarity` (0 to 1)."""
    matches = get_close_matches(word, list(known), n=1, cutoff=similarity)
    return matches[0] if matches else None


def with_suggestion(problem: str, match: str | None) -> str:
    """Adds "did you mean" to a message, if there is a match."""
    return f"{problem}; did you mean {match!r}?" if match else problem
