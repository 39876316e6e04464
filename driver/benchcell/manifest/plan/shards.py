"""Divides a plan's groups among shards, in the same way on every machine."""

from __future__ import annotations

import functools
import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from benchcell_child.contract.catalogue import SetupStep, fuser_entry, split_file_reference
from benchcell_child.contract.outcomes import SkippedBy
from benchcell_child.contract.paths import file_digest

from ...cells import Group, Member, cell_ids
from ...errors import InputError
from .hashing import HashedFields

# Roughly how many times longer than eager a small cell takes, by the compiler that it needs.
_COSTS = {SetupStep.INDUCTOR: 20, SetupStep.DYNAMO: 4}


@dataclass(frozen=True)
class Shard:
    """One share of a plan. It is saved in the shard's folder, for `merge` to check."""

    index: int  # counted from 1
    count: int
    plan: str  # a digest of the whole plan, so the same in all of its shards
    cells: dict[str, int]  # the position of each of this shard's cells in the whole plan

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"

    @property
    def header_line(self) -> str:
        """The line with which a shard's reports say that they are only a part."""
        return f"shard {self}: merge all the shards for the whole result"


def parse(text: str) -> tuple[int, int]:
    """Reads the I/N of `--shard`."""
    match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f"--shard: {text!r} must be I/N with I from 1 to N, as in 1/4")
    return int(match[1]), int(match[2])


def take(groups: Sequence[Group], index: int, count: int) -> tuple[Shard, list[Group]]:
    """Assigns groups to shards round-robin, most expensive first, and returns one shard's.

    Each round starts one shard further on. Otherwise a shape axis with as many values as there
    are shards would put every large shape on the same shard.
    """
    costs = [sum(map(_cost, group.members)) for group in groups]
    by_cost = sorted(range(len(groups)), key=lambda position: -costs[position])
    taken = []
    for rank, position in enumerate(by_cost):
        round_number = rank // count
        if (rank + round_number) % count == index - 1:
            taken.append(position)
    shard_groups = [groups[position] for position in sorted(taken)]
    positions = {cell_id: position for position, cell_id in enumerate(cell_ids(groups))}
    cells = {cell_id: positions[cell_id] for cell_id in cell_ids(shard_groups)}
    return Shard(index, count, _digest(groups), cells), shard_groups


def _is_skipped_by_rule(member: Member) -> bool:
    """Whether a rule skips the cell. Skip lists do not count, as they depend on the machine."""
    return member.skip is not None and member.skip.by is SkippedBy.RULE


def _cost(member: Member) -> int:
    if _is_skipped_by_rule(member):
        return 0
    entry = fuser_entry(member.cell.fuser.use)
    needs = entry.needs if entry else ()
    return max((_COSTS.get(need, 1) for need in needs), default=1)


def _digest(groups: Sequence[Group]) -> str:
    """Hashes a plan, so that `merge` can tell whether shards belong together.

    Files count by their content and not by their path, because each CI job may have its checkout
    in a different place.
    """
    content = functools.cache(file_digest)
    hashed = HashedFields(portable=True)

    def without_path(reference: str) -> object:
        in_file = split_file_reference(reference)
        return [content(in_file[0]), in_file[1]] if in_file else reference

    digest = hashlib.sha256()
    for group in groups:
        stopping = hashed.of(group.stopping)
        for member in group.members:
            workload, fuser, fields = member.cell.workload, member.cell.fuser, hashed.of(member)
            fields["cell"]["workload"]["model"] = without_path(workload.model)
            references = map(without_path, fuser.references)
            fields["cell"]["fuser"].update(zip(("use", "function"), references))
            files = [content(path) for path in workload.files.values()]
            facts = [fields, files, stopping, _is_skipped_by_rule(member)]
            digest.update(json.dumps(facts, sort_keys=True).encode())
    return digest.hexdigest()[:16]
