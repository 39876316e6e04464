"""Finds the files that a manifest names, and reads them as text."""

from __future__ import annotations

import io
import logging
import os
import re
from collections.abc import Callable
from pathlib import Path

from benchcell_child.contract.suggestions import closest_match

from ...errors import InputError

Notice = Callable[[str], None]

_MOST_BYTES = 16_000_000
_NOT_IN_TEXT = re.compile(r"[\0\x1a]")

# The decoder logs a warning for an empty file. Without a handler Python would print it.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


def locate(name: str, folder: Path) -> Path:
    """The absolute path of `name`, which is relative to `folder`."""
    return Path(os.path.abspath(folder / os.path.expanduser(name)))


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

    def suite(self, path: Path) -> Path:
        """Where to find a folder or a file of tests."""
        return path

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


def decoded(data: bytes, name: str, notice: Notice) -> str:
    """Turns a file's bytes into text in which every line ends in a newline alone.

    A byte-order mark decides the encoding, and otherwise the first of the list that fits. Latin-1
    always fits, so the library never goes on to ask a detector that may happen to be installed.
    """
    from bs4 import UnicodeDammit  # here, so that `--help` does not pay for it

    read = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252", "latin-1"])
    if read.original_encoding in ("windows-1252", "latin-1"):
        notice(f"{name} is not UTF-8, so it is read as {read.original_encoding}")
    return io.StringIO(read.unicode_markup, newline=None).read()


def read_text(path: Path, notice: Notice) -> str:
    """Reads a manifest, or a file that one names."""
    try:
        with path.open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
    except FileNotFoundError:
        raise InputError(missing(path)) from None
    except OSError as error:
        raise InputError(f"cannot read {shown(path)}: {error.strerror}") from None
    if len(data) > _MOST_BYTES:
        raise InputError(f"{shown(path)} is over {_MOST_BYTES // 10**6} MB; split it")
    text = decoded(data, shown(path), notice)
    if found := _NOT_IN_TEXT.search(text):
        line = text.count("\n", 0, found.start()) + 1
        raise InputError(
            f"{shown(path)}:{line}: U+{ord(found[0]):04X} is not text; "
            "save the file as UTF-8, without that character"
        )
    return text
