"""Decides which shards belong together, and what is wrong with the set."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..errors import InputError
from ..units import count_text
from .records import Record
from .saved import Saved


@dataclass(frozen=True)
class Merger:
    shards: list[Saved]  # those that are used, in order
    records: list[tuple[Saved, Record]]  # in the plan's order
    problems: list[str]


def _plan_of(saved: Saved) -> tuple[object, ...]:
    assert saved.shard is not None
    return saved.shard.plan, saved.shard.count


def merge(folders: Sequence[Saved]) -> Merger:
    shards = [one for one in folders if one.shard]
    if not shards:
        raise InputError("none of these folders is a shard; name the --out of each `run --shard`")
    plan = Counter(map(_plan_of, shards)).most_common(1)[0][0]
    alike = [one for one in shards if _plan_of(one) == plan]
    commits = Counter(filter(None, (one.info.get("git_commit") for one in alike)))
    commit = commits.most_common(1)[0][0] if commits else None
    model = next(one for one in alike if one.info.get("git_commit") == commit or not commit)
    assert model.shard is not None

    used: dict[int, Saved] = {}
    placed, problems = [], []
    for one in folders:
        if problem := _why_foreign(one, model) or _other_code(one, used.values()):
            problems.append(f"{one.folder} {problem}; it is left out")
            continue
        assert one.shard is not None
        if other := used.get(one.shard.index):
            problems.append(
                f"shard {one.shard} is doubled: {other.folder} is used, "
                f"and {one.folder} is left out"
            )
            continue
        used[one.shard.index] = one
        records = {record.id: record for record in one.records}
        placed += [
            (at, one, records[cell]) for cell, at in one.shard.cells.items() if cell in records
        ]
        if lacking := [cell for cell in one.shard.cells if cell not in records]:
            problems.append(
                f"shard {one.shard} in {one.folder} is unfinished: it is missing "
                f"{count_text(len(lacking), 'cell')}, such as {lacking[0]}; run it with --resume"
            )
    count = model.shard.count
    absent = list(itertools.islice((i for i in range(1, count + 1) if i not in used), 20))
    problems += [f"shard {index}/{count} is missing" for index in absent]
    if more := count - len(used) - len(absent):
        problems.append(f"and {count_text(more, 'more shard')} too")
    placed.sort(key=lambda entry: entry[0])
    return Merger([used[i] for i in sorted(used)], [entry[1:] for entry in placed], problems)


def _why_foreign(one: Saved, model: Saved) -> str | None:
    assert model.shard is not None
    if one.shard is None:
        return "is not a shard" if one.folder.exists() else "does not exist"
    ours, theirs = model.info.get("git_commit"), one.info.get("git_commit")
    if one.shard.count != model.shard.count:
        difference = f"it is one of {one.shard.count}, not of {model.shard.count}"
    elif one.shard.plan != model.shard.plan:
        difference = "its cells, settings or model files differ"
    elif ours and theirs and ours != theirs:
        difference = f"it ran at commit {theirs[:10]}, not {ours[:10]}"
    else:
        return None
    return f"(shard {one.shard}) is from another plan than {model.folder}: {difference}"


def _other_code(one: Saved, others: Iterable[Saved]) -> str | None:
    """What a model imports is known only once it has run."""
    for other in others:
        theirs = other.info.get("sources", {})
        for path, digest in one.info.get("sources", {}).items():
            if theirs.get(path, digest) != digest:
                return (
                    f"(shard {one.shard}) is from another plan than {other.folder}: {path} differs"
                )
    return None
