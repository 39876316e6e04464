"""Writes the file that --output names. It replaces only what benchcell wrote for that purpose."""

from __future__ import annotations

import contextlib
import errno
import hashlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .. import signals
from ..errors import InputError, MachineError
from ..masking import masked_output
from .folder import (
    BISECT,
    COMPARISON,
    DISK_FULL,
    DROPPED,
    FASTEST,
    RESULTS,
    RUN,
    SUMMARY,
    write_atomically,
)

_SAVED_NAMES = (RESULTS, COMPARISON, BISECT, RUN, DROPPED, FASTEST)
_MOST_BYTES_READ = 16 * 2**20
# People add to code and to Markdown. So those end with a checksum, in a comment.
_SEALS = {b'"""': b"\n# benchcell checksum %s\n", b"###": b"\n<!-- benchcell checksum %s -->\n"}


@dataclass(frozen=True)
class Purpose:
    """What an output file is for, and how to recognise one that any release wrote."""

    noun: str
    signatures: tuple[bytes, ...]  # regular expressions, one of which matches at the file's start


REPORT = Purpose(
    "a report",
    (
        rb"<!doctype html>(?s:.{0,1000})<title>benchcell report</title>",
        rb"### (benchcell\b|History, over the cells)",
        rb"run,id,",
        rb'\[\n(\n\]\n\Z|\{"format": \d.*, "run": ")',
        rb'\[\n \{\n  "name": .*\n  "unit": "us",\n  "value": .*\n  "range": "\\u00b1 ',
        rb'\{\n "benchcell": \{\n  "version": ',
        rb"<\?xml version='1.0' encoding='us-ascii'\?>\n<testsuites",
        # Plain text: a table above the name of its folder, a bisect, a history, or an empty folder.
        rb"(?ms)(?=.*?^ *-{3,}(  -{3,})+$).*?^Results: \S",
        rb"good: (.*\n){1,9}bad:  ",
        rb"(.*\n){0,2}(.*\s)?in\s[\d,]+\s(night|run)s?\sof\s[\d,]+\scells?[.;]",
        rb"(.*\n){0,20}No cell has finished(, of [\d,]+ planned)?\.\n",
    ),
)
CODE = Purpose("code", (rb'"""The fastest way that benchcell found to run\s',))


def check_output(path: Path, purpose: Purpose) -> None:
    """Raises if `path` cannot be written, or that would destroy saved results or a user's file."""
    with writing(path):
        target = Path(os.path.realpath(path))
        is_summary = target.name == SUMMARY and target.with_name(COMPARISON).exists()
        if is_summary or target.name in _SAVED_NAMES:
            raise InputError(
                f"--output: {target.name} is the name of saved results; choose another"
            )
        if _is_stream(path):
            return
        require_writable(target)
        if not path.exists():
            return
        with path.open("rb") as file:
            content = file.read(_MOST_BYTES_READ).replace(b"\r\n", b"\n")
    if content.strip() and not any(re.match(sign, content) for sign in purpose.signatures):
        raise InputError(
            f"--output: {path} exists, and is not {purpose.noun} that benchcell wrote; "
            "choose another name, or remove the file"
        )
    if (
        seal := re.search(rb"\n\S+ benchcell checksum \w+", content)
    ) and content.strip() != _sealed(content[: seal.start()]).strip():
        raise InputError(
            f"--output: {path} has been edited; choose another name, or remove the file"
        )


def _sealed(data: bytes) -> bytes:
    seal = _SEALS.get(data[:3])
    return data + seal % hashlib.sha256(data).hexdigest()[:12].encode() if seal else data


def write_output(path: Path, text: str, purpose: Purpose) -> None:
    """Writes the file atomically: if that fails, the earlier one stays as it was."""
    check_output(path, purpose)
    data = masked_output(text).encode(errors="replace")
    with writing(path):
        if _is_stream(path):
            with path.open("ab") as stream:
                stream.write(data)
        else:
            target = Path(os.path.realpath(path))
            target.parent.mkdir(parents=True, exist_ok=True)
            with signals.deferred():
                write_atomically(target, [_sealed(data)])


def require_writable(target: Path) -> None:
    nearest = next(path for path in (target, *target.parents) if path.exists())
    if nearest != target and not nearest.is_dir():
        raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR))
    if not os.access(nearest, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))


def _is_stream(path: Path) -> bool:
    """Whether it is a pipe, a device or an open file such as /dev/stdout, which holds nothing."""
    is_open_file = re.fullmatch(r"/dev/std(out|err)|/(dev|proc/self)/fd/\d+", str(path))
    return bool(is_open_file) or path.is_fifo() or path.is_char_device()


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        kind = MachineError if error.errno in DISK_FULL else InputError
        raise kind(f"--output: cannot write to {path}: {error.strerror}") from None
