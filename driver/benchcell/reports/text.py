"""Makes users' text safe to show, and keeps lines within the terminal's width."""

from __future__ import annotations

import re
import shutil
import textwrap

from ..masking import masked_output

WIDTH = 100  # of a wide terminal, a pipe or a file
_NARROWEST = 40

# Markdown's punctuation, and the characters that make GitHub turn `http://` or `www.` into a link.
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~#@$!]|(?<=\w):(?=\S)|(?<=www)\.")
# Control characters, line separators, changes of text direction, and what XML cannot hold.
_CONTROL = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
# What GitHub Actions and Azure Pipelines obey in a job's log. They ignore indentation.
_CI_COMMAND = re.compile(r"^[^\S\n]*(?=::)|##(?:vso)?(?=\[)", re.MULTILINE)


def terminal_width() -> int:
    """Returns how long a line may be: WIDTH, or less in a narrower terminal."""
    return max(_NARROWEST, min(WIDTH, shutil.get_terminal_size((WIDTH, 0)).columns))


def escape_ci_commands(text: str) -> str:
    """Puts a backslash into whatever a CI service would take as a command, such as `::error::`."""
    return _CI_COMMAND.sub(lambda match: match[0] + "\\", text)


def escape_controls(text: str) -> str:
    """Writes control characters as Python escapes, so that they cannot act on a terminal.

    Secrets are masked first, because they cannot be found in a text that is wrapped or cut.
    """
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], masked_output(text))


def escaped_lines(text: str, is_code: bool) -> list[str]:
    """Does what `escape_controls` does, but keeps the lines of code apart."""
    return list(map(escape_controls, masked_output(text).split("\n") if is_code else [text]))


def escape_markdown(text: str) -> str:
    """Writes punctuation as HTML entities, so that it makes no markup, mention or link."""
    return _MARKUP.sub(lambda match: f"&#{ord(match[0])};", escape_controls(text))


def wrapped(text: str, first: str = "", rest: str | None = None) -> list[str]:
    """Wraps text into lines. `first` starts the first line, and `rest` starts the others."""
    return textwrap.wrap(
        escape_controls(text),
        terminal_width(),
        initial_indent=first,
        subsequent_indent=" " * len(first) if rest is None else rest,
        break_on_hyphens=False,
    )


def shortened(text: str, width: int) -> str:
    """Replaces the middle of the text with two dots if it is longer than `width`."""
    text = escape_controls(text)
    if len(text) <= width:
        return text
    kept = width // 2 - 1
    return f"{text[:kept]}..{text[-kept:]}"
