"""Finds the files that a manifest names, and reads them as text."""

from __future__ import annotations

import json
import logging
import os
import re
import unicodedata
from collections.abc import Callable
from pathlib import Path

from benchcell_child.contract.suggestions import closest_match

from ...errors import InputError
from . import limits

Notice = Callable[[str], None]

# The decoder logs a warning that names no file, even for an empty one. Without a handler Python
# would print it. `read_text` gives a notice of its own instead.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


def locate(name: str, folder: Path) -> Path:
    """The absolute path of `name`, which is relative to `folder`.

    If there is no such file, this tries Unicode's other way of spelling an accent, and reads
    backslashes as Windows does.
    """
    spellings = [name, *(unicodedata.normalize(form, name) for form in ("NFC", "NFD"))]
    spellings.append(name.replace("\\", "/"))
    paths = [Path(os.path.abspath(folder / os.path.expanduser(each))) for each in spellings]
    return next((path for path in paths if os.path.exists(path)), paths[0])


class PathResolver:
    """Decides what the paths in a manifest refer to.

    This class leaves them as they are. A comparison has a subclass that redirects them into the
    source tree of one side.
    """

    def manifest(self, path: Path) -> Path:
        """Where to read the manifest itself from."""
        return path

    def file(self, path: Path) -> Path:
        """Where to find a file that the manifest names."""
        return path

    def folder(self, path: Path) -> Path | None:
        """Where to find a folder that the manifest names, or None if it does not exist."""
        return path if path.exists() else None

    def variable(self, value: str) -> str:
        """The value to give an environment variable, which may contain paths."""
        return value

    def interpreter(self, name: str) -> str:
        """The name or path under which to look for an interpreter."""
        return name


def shown(path: Path) -> str:
    """A path as messages show it: relative, if it is under the current folder."""
    return str(path.relative_to(Path.cwd())) if path.is_relative_to(Path.cwd()) else str(path)


def missing(path: Path) -> str:
    """The message for a file that does not exist. It suggests a similar name in that folder."""
    try:
        names = sorted(file.name for file in path.parent.iterdir() if file.suffix == path.suffix)
    except OSError:
        names = []
    if match := closest_match(path.name, names):
        return f"there is no file {shown(path)}; did you mean {match!r}?"
    return f"there is no file {shown(path)}"


def read_text(path: Path, notice: Notice) -> str:
    """Reads a text file in any Unicode encoding or in Windows-1252, with any line endings."""
    from bs4 import UnicodeDammit  # here, so that `--help` does not pay for it

    try:
        with path.open("rb") as file:
            data = file.read(limits.FILE_BYTES + 1)
    except FileNotFoundError:
        raise InputError(missing(path)) from None
    except OSError as error:
        raise InputError(f"cannot read {shown(path)}: {error.strerror}") from None
    if len(data) > limits.FILE_BYTES:
        raise InputError(f"{shown(path)} is over {limits.FILE_BYTES // 10**6} MB; split it")
    decoded = UnicodeDammit(data, [json.detect_encoding(data), "windows-1252"])
    text = decoded.unicode_markup or ""
    if "\0" in text.rstrip("\x1a\0"):
        line = _line_of(r"\x00", text)
        raise InputError(
            f"{shown(path)}:{line}: this is not text, as it holds a NUL; save it as UTF-8 text"
        )
    if text and decoded.contains_replacement_characters:
        line = _line_of(r"\ufffd", text)
        notice(f"{shown(path)}:{line}: not UTF-8, and some characters are lost; save it as UTF-8")
    elif not (decoded.original_encoding or "").startswith("utf"):
        line = _line_of(r"[^\x00-\x7f]", text)
        notice(f"{shown(path)}:{line}: not UTF-8, so it is read as Windows-1252")
    # Drop a byte-order mark, and the Ctrl-Z or NUL padding that some programs put at the end.
    text = text.lstrip("\ufeff").rstrip("\x1a\0")
    if text.lstrip().startswith("```"):
        raise InputError(f"{shown(path)}:1: remove Markdown's ``` from the first and last lines")
    return re.sub(r"\r+\n?", "\n", text).replace("\xa0", " ")


def _line_of(pattern: str, text: str) -> int:
    """The number of the first line in which the pattern occurs, or 1 if it does not occur."""
    match = re.search(pattern, text)
    return text.count("\n", 0, match.start()) + 1 if match else 1
