"""Keeps a notice from being shown more than once."""

from __future__ import annotations

from collections.abc import Callable


def without_repeats(notice: Callable[[str], None]) -> Callable[[str], None]:
    """Returns a function that passes each different text to `notice` only the first time."""
    shown: set[str] = set()

    def notice_once(text: str) -> None:
        if text not in shown:
            shown.add(text)
            notice(text)

    return notice_once
