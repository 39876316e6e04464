"""Refuses a comparison in which a side ran the other's files, which would hide any change."""

from __future__ import annotations

from collections.abc import Sequence

from ..errors import InputError
from ..results.records import Measured
from .pairs import Pair


def require_each_side_ran_its_own_code(pair: Pair, results: Sequence[Measured]) -> None:
    """Raises if the sides shared project code, which would hide any change in that code."""
    provenances = [result.provenance for result in results if result.provenance]
    for provenance in provenances:
        if provenance.foreign:
            raise InputError(
                f"a side loaded {provenance.foreign[0]}, which belongs to another tree; load it "
                "by `import` or by a path relative to __file__, or name its package under `preload`"
            )
    roots = {member.side.tree.root for member in pair.members if member.side.tree}
    if len(provenances) < 2 or len(roots) < 2:
        return
    base, head = provenances
    for name, path in base.installed.items():
        if head.installed.get(name) == path:
            raise InputError(
                f"both sides imported {name} from one installed copy, {path}, and not from "
                "their own trees; put the folder that holds it under `pythonpath`, or give "
                "each side an environment with --build and --python '{tree}/.venv/bin/python'"
            )
