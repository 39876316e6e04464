"""Keeps users' text from acting on the terminal, and lines within its width."""

from __future__ import annotations

import re
import textwrap

WIDTH = 100
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~#@$!]|(?<=\w):(?=\S)|(?<=www)\.")
_CONTROL = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def escape_controls(text: str) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def wrapped(text: str, first: str = "", rest: str | None = None) -> list[str]:
    return textwrap.wrap(
        escape_controls(text),
        WIDTH,
        initial_indent=first,
        subsequent_indent=" " * len(first) if rest is None else rest,
        break_on_hyphens=False,
    )


def shortened(text: str, width: int) -> str:
    text = escape_controls(text)
    return text if len(text) <= width else text[: width // 2 - 1] + ".." + text[1 - width // 2 :]


def escaped(text: str) -> str:
    """For Markdown. Entities keep markup, mentions and links from coming alive."""
    return _MARKUP.sub(lambda found: f"&#{ord(found[0])};", escape_controls(text))
