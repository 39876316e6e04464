"""Turns an exception in a child into the cell's status and reason."""

from __future__ import annotations

import errno
import re
import traceback
import unittest
from collections.abc import Iterator
from pathlib import Path

import benchcell_child

from .compilers import dynamo_internals
from .contract.messages import Failed
from .contract.outcomes import ReasonCode, SkippedBy, Status
from .contract.paths import is_installed

_OUT_OF_MEMORY = re.compile(
    r"out of memory|can't allocate memory|not enough memory|std::bad_alloc|"
    r"RESOURCE_EXHAUSTED|_ALLOC_FAILED|_ALLOCATION_FAILED|_OUT_OF_MEMORY|"
    r"Failed to allocate memory for requested buffer|is smaller than requested bytes|"
    r"CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate",  # it could not allocate its handle
    re.IGNORECASE,
)
_IN_USE = re.compile(r"address already in use|EADDRINUSE", re.IGNORECASE)
_MISSING_KERNEL = re.compile(
    r"not implemented for '(Half|BFloat16|Float8\w+|Complex\w+)'|"
    r"Could not run '[\w:.]+' with arguments from the '(CUDA|MPS|XPU)' backend"
)
_NO_GRADIENTS = "does not require grad and does not have a grad_fn"
_PACKAGE_FOLDER = benchcell_child.__path__[0]


class UnsupportedHere(Exception):
    """This machine or torch build cannot run the cell."""


class BadModel(Exception):
    """The user's model or settings cannot be run as asked. The message says how to fix it."""


class NotFound(BadModel):
    """The module or function that the manifest names does not exist."""


class BadSamples(BadModel):
    """The model's samples, or its `score` function, do not work in eager."""


class Unsuited(BaseException):
    """A test needs other values in its workload. It is no Exception, which the test might catch."""

    def __init__(self, reason: str, **needs: object) -> None:
        super().__init__(reason)
        self.needs = needs


def causes(error: BaseException) -> Iterator[BaseException]:
    """Yields the exception, then the one that caused it, and so on."""
    seen: list[BaseException] = []
    cause: BaseException | None = error
    while cause is not None and not any(cause is other for other in seen):
        seen.append(cause)
        yield cause
        cause = dynamo_internals.wrapped_exception(cause) or cause.__cause__


def is_out_of_memory(error: BaseException) -> bool:
    is_a_runtimes = isinstance(error, RuntimeError) or "onnxruntime" in type(error).__module__
    return (
        isinstance(error, MemoryError)
        or (isinstance(error, OSError) and error.errno == errno.ENOMEM)
        or (is_a_runtimes and bool(_OUT_OF_MEMORY.search(_text(error))))
    )


def _text(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return "(its message cannot be printed)"


def describe(error: BaseException) -> str:
    """Returns one line with the exception's type, its message, and the user's file and line."""
    lines = [line.strip() for line in _text(error).splitlines() if line.strip()]
    lines = [line for line in lines if not line.startswith("Exception from src/")]  # OpenVINO's
    summary = lines[0] if lines else ""
    if summary.startswith("The following operation failed"):  # TorchScript puts the cause last
        summary = lines[-1].removeprefix("RuntimeError: ")
    elif len(lines) > 1 and (summary.endswith(":") or len(summary) < 30):
        # The first line only introduces the rest, so add the line that names the error.
        summary += " " + next((line for line in lines[1:] if "error" in line.lower()), lines[1])
    user_frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(("<", _PACKAGE_FOLDER))
        and not is_installed(frame.filename)
    ]
    text = f"{type(error).__name__}: {summary[:400]}".rstrip(": ")
    if user_frames:
        innermost = user_frames[-1]
        text += f" ({Path(innermost.filename).name}:{innermost.lineno})"
    return text


def failure_message(error: BaseException) -> Failed:
    """Chooses the status and the reason for a child that raised this exception."""
    for cause in causes(error):
        if isinstance(cause, Unsuited):
            return Failed(Status.ERROR, str(cause), needs=cause.needs)
        if isinstance(cause, UnsupportedHere):
            return Failed(Status.SKIPPED, str(cause), SkippedBy.MACHINE)
        if isinstance(cause, unittest.SkipTest):
            reason = _text(cause)[:1000] or "the model gave no reason"
            return Failed(Status.SKIPPED, reason, SkippedBy.MODEL)
        if isinstance(cause, NotFound):
            return Failed(Status.ERROR, f"not found: {cause}", reason_code=ReasonCode.NOT_FOUND)
        if isinstance(cause, BadSamples):
            return Failed(Status.ERROR, str(cause), reason_code=ReasonCode.BAD_SAMPLES)
        if isinstance(cause, BadModel):
            return Failed(Status.ERROR, str(cause))
        if isinstance(cause, BlockingIOError) or _IN_USE.search(_text(cause)):
            return Failed(Status.ERROR, describe(error), reason_code=ReasonCode.IN_USE)
        if is_out_of_memory(cause):
            return Failed(Status.OOM, describe(cause))
        if isinstance(cause, RuntimeError) and _MISSING_KERNEL.search(_text(cause)):
            reason = f"this torch lacks a kernel: {describe(cause)}"
            return Failed(Status.SKIPPED, reason, SkippedBy.MACHINE)
        if isinstance(cause, RuntimeError) and _NO_GRADIENTS in _text(cause):
            advice = "a step that calls backward() itself runs only in mode `call`"
            return Failed(Status.ERROR, f"{describe(error)}; {advice}")
    return Failed(Status.ERROR, describe(error))
