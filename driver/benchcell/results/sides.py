"""What each side of a comparison ran, as run.json saves it, so that a history can chain them."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class SavedSide:
    """One side's code and interpreter. A field is None if the side has no such fact."""

    commit: str | None = None  # for the working tree, the commit that was checked out
    committed: int | None = None  # the commit's date, in seconds since 1970
    uncommitted: str | None = None  # a digest of the working tree's changes to tracked files
    python: str | None = None  # only if this side was given an interpreter of its own
    requirements: tuple[str, ...] = ()  # laid over the interpreter
