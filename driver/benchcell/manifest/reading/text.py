"""Finds and decodes the files that people save."""

from __future__ import annotations

import codecs
import os
import re
import unicodedata
from collections.abc import Callable
from pathlib import Path

from ...errors import InputError, nearest
from . import limits

Notice = Callable[[str], None]

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)


def locate(name: str, folder: Path) -> Path:
    """An absolute path. An accent has two spellings, and Windows has another slash."""
    forms = [name, *(unicodedata.normalize(form, name) for form in ("NFC", "NFD"))]
    forms.append(name.replace("\\", "/"))
    paths = [Path(os.path.abspath(folder / os.path.expanduser(form))) for form in forms]
    return next((path for path in paths if os.path.exists(path)), paths[0])


class PathResolver:
    """Where the paths in a manifest lead. A comparison leads them into one side's tree."""

    def manifest(self, path: Path) -> Path:
        return path

    def file(self, path: Path) -> Path:
        return path

    def folder(self, path: Path) -> Path | None:
        """None if there is no such folder."""
        return path if path.exists() else None

    def variable(self, value: str) -> str:
        return value

    def interpreter(self, name: str) -> str:
        return name


def shown(path: Path) -> str:
    return str(path.relative_to(Path.cwd())) if path.is_relative_to(Path.cwd()) else str(path)


def missing(path: Path) -> str:
    try:
        neighbours = sorted(p.name for p in path.parent.iterdir() if p.suffix == path.suffix)
    except OSError:
        neighbours = []
    hint = nearest(path.name, neighbours)
    return f"there is no file {shown(path)}" + (f"; {hint}" if hint.startswith("did") else "")


def read_text(path: Path, notice: Notice) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(limits.FILE_BYTES + 1)
    except FileNotFoundError:
        raise InputError(missing(path)) from None
    except OSError as error:
        raise InputError(f"cannot read {shown(path)}: {error.strerror}") from None
    if len(data) > limits.FILE_BYTES:
        raise InputError(f"{shown(path)} is over {limits.FILE_BYTES // 10**6} MB; split it")
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), None)
    if encoding is None and b"\0" in data[:2]:
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    try:
        text = data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        if encoding or b"\0" in data:
            raise InputError(f"{shown(path)}:{line}: this is not text; save it as UTF-8") from None
        notice(f"{shown(path)}:{line}: not UTF-8, so it is read as Windows-1252")
        text = data.decode("cp1252", errors="replace")
    return re.sub(r"\r+\n?", "\n", text.lstrip("\ufeff").rstrip("\x1a\0")).replace("\xa0", " ")
