"""Writes the commands that are printed for the user to copy."""

from __future__ import annotations

import shlex
import shutil
import sys
from argparse import Namespace
from pathlib import Path


def program() -> list[str]:
    """Returns the words that start this same benchcell again from the user's shell."""
    script = Path(sys.argv[0])
    if script.name != "benchcell":
        return [sys.executable, "-m", "benchcell"]
    on_path = shutil.which("benchcell")
    if on_path and script.samefile(on_path):
        return ["benchcell"]
    return [sys.argv[0]]


def how_to_resume(args: Namespace, folder: Path) -> str:
    """Returns the notice that gives the command with which to resume in `folder`."""
    return f"to resume: {shlex.join(_resuming_words(args, folder))}"


def how_to_explain_culprits(args: Namespace, folder: Path) -> str:
    """Returns the notice with the command that resumes a bisect to profile its culprits."""
    return f"to see why: {shlex.join([*_resuming_words(args, folder), '--profile'])}"


def _resuming_words(args: Namespace, folder: Path) -> list[str]:
    words = [*program(), *args.argv]
    if not args.resume:
        if not args.targets and args.argv[0] != "bisect":  # it may have stopped before saving
            words.insert(len(program()) + 1, "default")
        words.append("--resume")
    if not args.out:
        words += ["--out", str(folder)]
    return words
