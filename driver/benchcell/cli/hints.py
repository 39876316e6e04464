"""Writes the commands that are printed for the user to copy."""

from __future__ import annotations

import contextlib
import shlex
import shutil
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ..errors import MachineError
from ..reports.console import Console
from ..requests.commands import LongRequest

if TYPE_CHECKING:
    from ..commands.fastest import FastestResult
    from ..commands.narrow import NarrowResult
    from ..commands.run import RunResult
    from ..commands.saving import ComparisonResult


_Result = TypeVar("_Result", "RunResult", "ComparisonResult", "FastestResult", "NarrowResult")


def program() -> list[str]:
    """Returns the words that start this same benchcell again from the user's shell."""
    script = Path(sys.argv[0])
    if script.name != "benchcell":
        return [sys.executable, "-m", "benchcell"]
    on_path = shutil.which("benchcell")
    if on_path and script.samefile(on_path):
        return ["benchcell"]
    return [sys.argv[0]]


def resuming(request: LongRequest, folder: Path, **changes: Any) -> str:
    """Returns the command that resumes a request, even if it stopped before saving anything."""
    targets = request.targets or ("default",)
    request = replace(request, targets=targets, resume=True, out=folder, **changes)
    return shlex.join([*program(), *request.to_words()])


def show_early_stop(
    request: LongRequest, console: Console, show: Callable[[_Result], None]
) -> Callable[[_Result], None]:
    """Returns a function that shows the results so far, and says how to get the rest."""

    def on_early_stop(partial: _Result) -> None:
        with contextlib.suppress(MachineError):  # a closed stdout must not hide the first error
            show(partial)
        console.notice(f"to resume: {resuming(request, partial.folder)}")

    return on_early_stop
