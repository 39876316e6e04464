"""How an exception in a child becomes a status and a reason."""

from __future__ import annotations

import errno
import re
import traceback
import unittest
from collections.abc import Iterator
from pathlib import Path

from .contract.messages import Failed
from .contract.outcomes import ReasonCode, SkippedBy, Status
from .contract.paths import is_installed

_OUT_OF_MEMORY = re.compile(
    r"out of memory|can't allocate memory|not enough memory|std::bad_alloc|"
    r"RESOURCE_EXHAUSTED|_STATUS_ALLOC_FAILED",
    re.IGNORECASE,
)
_MISSING_KERNEL = re.compile(r"not implemented for '(Half|BFloat16|Float8\w+|Complex\w+)'")
_PACKAGE = str(Path(__file__).parent)


class UnsupportedHere(Exception):
    """This machine or torch build cannot run the cell."""


class BadModel(Exception):
    """The user's model or settings cannot be run as asked. The text names the fix."""


class NotFound(BadModel):
    """The module or function that the manifest names does not exist."""


def causes(error: BaseException) -> Iterator[BaseException]:
    seen: list[BaseException] = []
    link: BaseException | None = error
    while link is not None and not any(link is other for other in seen):
        seen.append(link)
        yield link
        link = getattr(link, "inner_exception", None) or link.__cause__


def _is_out_of_memory(error: BaseException) -> bool:
    return (
        isinstance(error, MemoryError)
        or (isinstance(error, OSError) and error.errno == errno.ENOMEM)
        or (isinstance(error, RuntimeError) and bool(_OUT_OF_MEMORY.search(_text(error))))
    )


def _text(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return "(its message cannot be printed)"


def describe(error: BaseException) -> str:
    """One line: the type, the gist of the message, and the last line of user code."""
    lines = [line.strip() for line in _text(error).splitlines() if line.strip()]
    gist = lines[0] if lines else ""
    if gist.startswith("The following operation failed"):  # TorchScript puts the cause last
        gist = lines[-1].removeprefix("RuntimeError: ")
    elif len(lines) > 1 and (gist.endswith(":") or len(gist) < 30):
        gist += " " + next((line for line in lines[1:] if "error" in line.lower()), lines[1])
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(("<", _PACKAGE)) and not is_installed(frame.filename)
    ]
    place = f" ({Path(frames[-1].filename).name}:{frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {gist[:400]}".rstrip(": ") + place


def failure_message(error: BaseException) -> Failed:
    """Chooses the status and the reason for a child that raised this exception."""
    for cause in causes(error):
        if isinstance(cause, UnsupportedHere):
            return Failed(Status.SKIPPED, str(cause), SkippedBy.MACHINE)
        if isinstance(cause, unittest.SkipTest):
            reason = _text(cause)[:1000] or "the model gave no reason"
            return Failed(Status.SKIPPED, reason, SkippedBy.MODEL)
        if isinstance(cause, NotFound):
            return Failed(Status.ERROR, f"not found: {cause}", reason_code=ReasonCode.NOT_FOUND)
        if isinstance(cause, BadModel):
            return Failed(Status.ERROR, str(cause))
        if _is_out_of_memory(cause):
            return Failed(Status.OOM, describe(cause))
        if isinstance(cause, RuntimeError) and _MISSING_KERNEL.search(_text(cause)):
            reason = f"this torch lacks a kernel: {describe(cause)}"
            return Failed(Status.SKIPPED, reason, SkippedBy.MACHINE)
    return Failed(Status.ERROR, describe(error))
