"""Deals a plan's groups out to shards, in the same way on every machine."""

from __future__ import annotations

import dataclasses
import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from benchcell_child.contract.catalogue import fuser_entry, split_file_reference
from benchcell_child.contract.paths import file_digest

from ..cells import Group, Member
from ..errors import InputError

# Roughly what a small cell costs, in eager cells, by the compiler that it needs.
_COSTS = {"inductor": 20, "dynamo": 4}


@dataclass(frozen=True)
class Shard:
    """What a shard's folder says about itself, for `merge`."""

    index: int  # from 1
    count: int
    plan: str  # a digest, the same for every shard of one plan
    cells: dict[str, int]  # the place of each of its cells in the whole plan

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"


def parse(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise InputError(f"--shard: {text!r} must be I/N with I from 1 to N, as in 1/4")
    return int(found[1]), int(found[2])


def take(groups: Sequence[Group], index: int, count: int) -> tuple[Shard, list[Group]]:
    """Deals the dearest groups first, like cards. Each round starts one shard further on, or a
    shape axis with N values would put every large shape on one shard."""
    dealt = sorted(range(len(groups)), key=lambda i: -sum(map(_cost, groups[i].members)))
    mine = [groups[i] for i in sorted(dealt[n] for n in _turns_of(index, count, len(dealt)))]
    places = {m.cell.id: i for i, m in enumerate(m for group in groups for m in group.members)}
    cells = {m.cell.id: places[m.cell.id] for group in mine for m in group.members}
    return Shard(index, count, _digest(groups), cells), mine


def _turns_of(index: int, count: int, total: int) -> list[int]:
    return [n for n in range(total) if (n + n // count) % count == index - 1]


def _ruled_out(member: Member) -> bool:
    """Skip lists are left aside, since what they skip depends on the machine."""
    return member.skip is not None and member.skip.by == "rule"


def _cost(member: Member) -> int:
    entry = fuser_entry(member.cell.fuser.use)
    needs = entry.needs if entry else ()
    return 0 if _ruled_out(member) else max((_COSTS.get(need, 1) for need in needs), default=1)


def _digest(groups: Sequence[Group]) -> str:
    """It holds no path, because each CI job may have its checkout in another place."""
    known: dict[str, str] = {}

    def content(path: str) -> str:
        return known.get(path) or known.setdefault(path, file_digest(path))

    def portable(reference: str) -> object:
        in_file = split_file_reference(reference)
        return [content(in_file[0]), in_file[1]] if in_file else reference

    digest = hashlib.sha256()
    for group in groups:
        for member in group.members:
            cell, side = member.cell, member.side
            facts = [
                [cell.id, portable(cell.workload.model), cell.workload.seed, _ruled_out(member)],
                [content(path) for path in cell.workload.files.values()],
                {**dataclasses.asdict(cell.fuser), "use": portable(cell.fuser.use)},
                [cell.check, cell.tolerance, cell.min_snr_db, vars(group.stopping)],
                [side.env, side.preload, side.allocator],
            ]
            digest.update(json.dumps(facts, sort_keys=True).encode())
    return digest.hexdigest()[:16]
