"""Names what one side of a comparison runs."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class SideSpec:
    """A version of the user's code, and the interpreter and packages to run it with."""

    commit: str | None  # None for the working tree
    python: str  # `{tree}` in it stands for the folder of that version's files
    requirements: tuple[str, ...] = ()  # pip's, to be laid over the interpreter
