"""Refuses a comparison in which a side used the other's files, which would hide any change."""

from __future__ import annotations

import filecmp
import functools
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from benchcell_child.contract.paths import is_inside

from ..cells import Member
from ..errors import InputError
from ..results.fingerprint import named_files_of
from ..results.records import Measured
from .pairs import Pair
from .revisions.git import Repository


def require_each_side_ran_its_own_code(pair: Pair, results: Sequence[Measured]) -> None:
    """Raises if the sides shared a file of the project, which would hide any change in it."""
    provenances = [result.provenance for result in results if result.provenance]
    for provenance in provenances:
        if provenance.foreign:
            raise InputError(
                f"a side loaded {provenance.foreign[0]}, which belongs to another tree; load it "
                "by `import` or by a path relative to __file__, or name its package under `preload`"
            )
    roots = {member.side.tree.root for member in pair.members if member.side.tree}
    if len(roots) < 2:
        return
    for side, member, result in zip(("base", "head"), pair.members, results):
        if path := _changed_file_of_another_tree(member, result.sources, roots):
            raise InputError(
                f"{pair.id}: the {side} read {path}, which differs between the sides, and not its "
                "own copy; open the file by a path relative to the working directory, or from a "
                "variable that the manifest's `env` sets"
            )
    if len(provenances) < 2:
        return
    base, head = provenances
    for name, path in base.installed.items():
        if head.installed.get(name) == path:
            raise InputError(
                f"both sides imported {name} from one installed copy, {path}, and not from "
                "their own trees; put the folder that holds it under `pythonpath`, or give "
                "each side an environment with --build and --python '{tree}/.venv/bin/python'"
            )


def _changed_file_of_another_tree(
    member: Member, paths: Iterable[str], roots: Iterable[str]
) -> str | None:
    """Returns a tracked file that differs between `roots`, and was read from the wrong tree."""
    tree = member.side.tree
    assert tree is not None
    tracked_in = functools.cache(lambda root: Repository(Path(root)).tracked_files())

    def is_borrowed(path: str) -> bool:
        return any(is_inside(path, borrowed) for borrowed in tree.borrowed)

    # A benchmark that is newer than the side needs the files that came with it.
    is_newer = any(map(is_borrowed, named_files_of(member.cell)))
    for path in map(os.path.realpath, paths):
        own = tree.own(path)
        if own == path or is_borrowed(path) or (is_newer and not os.path.exists(own)):
            continue
        name = os.path.relpath(own, tree.root)
        # If the file was not found there, the side may have missed a copy of its own.
        holder = path.removesuffix(name) if os.path.exists(path) else tree.root
        if name in tracked_in(holder) and _differ(*(Path(root, name) for root in roots)):
            return path
    return None


def _differ(one: Path, other: Path) -> bool:
    if one.is_file() and other.is_file():
        return not filecmp.cmp(one, other, shallow=False)
    return one.exists() or other.exists()
