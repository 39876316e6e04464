"""Turns the results of a measured pair into its comparison."""

from __future__ import annotations

import filecmp
import functools
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from benchcell_child.contract.paths import is_inside

from ..analysis import verdicts
from ..cells import Member
from ..errors import InputError
from ..results.causes import explained_share
from ..results.comparisons import Comparison, Verdict
from ..results.fingerprint import named_files_of
from ..results.records import Measured, Record
from .pairs import Pair
from .revisions.git import Repository


def judge(pair: Pair, results: Sequence[Measured]) -> Comparison:
    """Gives a pair its verdict. There is one result for each of the pair's members."""
    _require_each_side_ran_its_own_code(pair, results)
    base = _with_modules(results[0]) if pair.base else None
    head = _with_modules(results[-1]) if pair.head else None
    comparison = verdicts.in_turns(pair.id, base, head, pair.threshold)
    if comparison.verdict in (Verdict.ADDED, Verdict.REMOVED) and pair.why_missing:
        return replace(comparison, reason=f"{comparison.reason} ({pair.why_missing})")
    if comparison.time_ratio is None:
        return comparison
    if pair.stopping.against_itself and comparison.time_ratio_interval:
        low, high = comparison.time_ratio_interval
        comparison = replace(comparison, smallest_threshold=max(high, 1 / low) - 1)
    elif comparison.verdict is Verdict.SAME and (remark := _remark_on_packages(pair, results)):
        comparison = replace(comparison, reason=remark)
    elif comparison.verdict is Verdict.SAME and _ran_no_code_from_the_trees(pair, results):
        reason = "neither side imported any code from its own tree"
        comparison = replace(comparison, reason=reason)
    named = [gate.metric for gate in pair.stopping.gates if gate.is_named]
    comparison = verdicts.with_metrics(comparison, results[-1].changes, named)
    if comparison.verdict is Verdict.SLOWER and (causes := results[1].causes) is not None:
        return replace(comparison, causes=causes, explained_share=explained_share(causes))
    return comparison


def _with_modules(result: Measured) -> Record:
    """Returns the record, with the paths of the project's imported modules in its evidence."""
    record = result.record
    if record.evidence is None or result.provenance is None:
        return record
    evidence = record.evidence | {"modules": result.provenance.modules}
    return replace(record, evidence=evidence)


def _remark_on_packages(pair: Pair, results: Sequence[Measured]) -> str | None:
    """Says so if the sides' requirements made no difference to what they imported."""
    base, head = (member.side for member in pair.members)
    on_base, on_head = ((result.record.evidence or {}).get("packages", {}) for result in results)
    if base.requirements == head.requirements or on_base != on_head:
        return None
    if imported := [f"{name} {on_head[name]}" for name in head.packages if name in on_head]:
        return f"both sides imported {' and '.join(imported)}"
    return f"neither side imported {' or '.join(head.packages)}"


def _ran_no_code_from_the_trees(pair: Pair, results: Sequence[Measured]) -> bool:
    if len({(member.side.python, member.side.requirements) for member in pair.members}) > 1:
        return False  # it is the interpreters or their packages that are being compared
    return not any(result.provenance and result.provenance.own_code for result in results)


def _require_each_side_ran_its_own_code(pair: Pair, results: Sequence[Measured]) -> None:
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
