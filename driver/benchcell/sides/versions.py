"""Says which code the sides of a comparison run, so that `--resume` and `merge` notice a change.

A checkout is in another temp folder each time, so nothing here depends on where a tree is.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace

from benchcell_child.contract.paths import bytes_digest, is_inside

from ..cells import Group, Member
from ..manifest.plan import shards
from ..results.comparisons import Comparison
from ..results.file_versions import current_digests, only_code
from ..results.fingerprint import BuildOf, fingerprint, what_changed
from ..results.records import Measured
from ..results.run_info import SavedSide
from .pairs import Pair
from .revisions.git import Repository, head_commit
from .revisions.paths import SideSpec


class SideVersions:
    """The state of both sides. Create it once they have been built."""

    def __init__(
        self, base: SideSpec, head: SideSpec, build: str | None, repository: Repository | None
    ) -> None:
        uses_working_tree = None in (base.commit, head.commit)
        working_tree = repository.state() if repository and uses_working_tree else None
        self._trees = [[side.commit or working_tree, build] for side in (base, head)]
        self._pythons = [_portable_interpreter(side.python) for side in (base, head)]
        self.saved_sides = [
            _saved_side(side, base.python != head.python, repository, working_tree or {})
            for side in (base, head)
        ]

    def stamped(self, pair: Pair, results: Sequence[Measured]) -> list[Measured]:
        """Gives each record a fingerprint, and paths to its sources, that outlast the checkout."""
        stamped = []
        for (member, tree), result in zip(self._members(pair), results, strict=True):
            paths = (path for path in result.sources if not _is_checked_out(member, path))
            sources = {_in_tree(member, path): result.sources[path] for path in paths}
            processes = tuple(
                replace(child, sources=tuple(sorted(sources)) if child.sources else ())
                for child in result.record.processes
            )
            stamp = fingerprint(member, pair.members[0], pair.stopping, result.build, sources, tree)
            record = replace(result.record, processes=processes, fingerprint=stamp)
            stamped.append(replace(result, record=record))
        return stamped

    def what_changed(self, pair: Pair, line: Comparison, build_of: BuildOf) -> str | None:
        """Says what has changed since a saved verdict was measured, or returns None."""
        if (pair.base is None, pair.head is None) != (line.base is None, line.head is None):
            return "a side gained or lost them"
        records = filter(None, (line.base, line.head))
        for (member, tree), record in zip(self._members(pair), records):
            if changed := what_changed(record, member, pair.group(), build_of, tree):
                return changed
        return None

    def take_shard(
        self, pairs: Sequence[Pair], index: int, count: int
    ) -> tuple[shards.Shard, list[Pair]]:
        """Returns one shard's pairs. Each keeps its share of the whole plan's false alarms."""
        groups = [Group(tuple(map(_portable, pair.members)), pair.stopping) for pair in pairs]
        shard, _ = shards.take(groups, index, count)
        facts = json.dumps([shard.plan, self._trees, self._pythons], sort_keys=True)
        shard = replace(shard, plan=bytes_digest(facts.encode()))
        return shard, [pair for pair in pairs if pair.id in shard.cells]

    def _members(self, pair: Pair) -> list[tuple[Member, object]]:
        both = zip((pair.base, pair.head), self._trees)
        return [(member, tree) for member, tree in both if member]


def uncommitted_sources(pair: Pair, comparison: Comparison) -> dict[str, str]:
    """Returns a digest of each imported file that is not in a checkout, by its relative path."""
    digests = {}
    for member, record in ((pair.base, comparison.base), (pair.head, comparison.head)):
        if member and record:
            for path, digest in only_code(current_digests(record, _root(member))).items():
                digests[os.path.relpath(os.path.join(_root(member), path))] = digest
    return digests


def uncommitted_paths(pair: Pair, comparison: Comparison) -> list[str]:
    """Returns the files outside the checkouts that the sides imported or read."""
    member, records = pair.members[0], filter(None, (comparison.base, comparison.head))
    paths = (path for record in records for child in record.processes for path in child.sources)
    return [os.path.realpath(path) for path in paths if not _is_checked_out(member, path)]


def _is_checked_out(member: Member, path: str) -> bool:
    """Whether a file is in a checkout, so that a commit and --build stand for it."""
    assert member.side.tree is not None
    return member.side.tree.is_in_a_checkout(os.path.realpath(path))


def _saved_side(
    side: SideSpec,
    has_own_python: bool,
    repository: Repository | None,
    working_tree: Mapping[str, object],
) -> SavedSide:
    commit = side.commit or (head_commit(repository.root) if repository else None)
    changes = None if side.commit else working_tree.get("changed")
    return SavedSide(
        commit=commit,
        committed=repository.date(commit) if repository and commit else None,
        uncommitted=bytes_digest(json.dumps(changes, sort_keys=True).encode()) if changes else None,
        python=side.python if has_own_python else None,
        requirements=side.requirements,
    )


def _root(member: Member) -> str:
    assert member.side.tree is not None
    return member.side.tree.root


def _in_tree(member: Member, path: str) -> str:
    """Makes a path relative to the member's tree, if it is inside it."""
    return os.path.relpath(path, _root(member)) if is_inside(path, _root(member)) else path


def _portable(member: Member) -> Member:
    """Takes the tree's folder out of the member's variables, which a shard's digest covers."""
    env = tuple((name, value.replace(_root(member), "{tree}")) for name, value in member.side.env)
    return replace(member, side=replace(member.side, env=env))


def _portable_interpreter(python: str) -> str:
    """Names an interpreter in the same way in jobs whose working directories differ."""
    if python == sys.executable:
        return ""
    return os.path.relpath(python) if is_inside(python, os.getcwd()) else python
