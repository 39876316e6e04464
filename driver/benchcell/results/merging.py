"""Joins shards into one result, and finds any that are missing, repeated or from another plan."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from ..errors import InputError
from ..manifest.plan.shards import Shard
from ..units import count_text
from .comparisons import Comparison
from .fastest import Fastest
from .records import Record
from .run_info import MergedShard, RunInfo
from .saved import Saved, SavedFastest

_MOST_MISSING_NAMED = 20


@dataclass(frozen=True)
class Merger:
    """The result of merging shards."""

    shards: list[Saved]  # those that are used, by index
    lines: list[tuple[Saved, Record | Comparison]]  # each with its shard, in the plan's order
    problems: list[str]

    @property
    def is_comparison(self) -> bool:
        return bool(self.shards[0].info.in_turns)

    @property
    def answers(self) -> list[Fastest] | None:
        """What the shards of a `fastest` found, in the plan's order. None for other shards."""
        if not _is_search(self.shards[0]):
            return None
        found = {answer.group: answer for saved in self.shards for answer in _answers(saved)}
        groups = dict.fromkeys(line.group for _, line in self.lines if isinstance(line, Record))
        return [found[group] for group in groups if group in found]

    @property
    def info(self) -> RunInfo:
        """The merged folder's run.json. Its header repeats the problems in every later report."""
        infos = [saved.info for saved in self.shards]
        header = [f"Incomplete merge: {problem}" for problem in self.problems]
        first = infos[0]
        if self.is_comparison:
            shard_line = _shard_of(self.shards[0]).header_line
            header[:0] = [line for line in first.header or () if line != shard_line]
            first = replace(first, strict=any(info.strict for info in infos))
        elif first.planned_cases is not None:
            cases = sum(info.planned_cases or 0 for info in infos)
            first = replace(first, planned_cases=cases)
        return replace(
            first,
            shard=None,
            jobs=max(info.jobs or 1 for info in infos),
            shards=tuple(
                MergedShard(
                    str(info.shard), info.started, info.machine, info.environment, info.workers
                )
                for info in infos
            ),
            header=tuple(header),
        )


def merge(folders: Sequence[Saved]) -> Merger:
    """Merges the folders that belong to the most common plan, and reports on the others."""
    reference = _reference(folders)
    used: dict[int, Saved] = {}
    by_position: dict[int, tuple[Saved, Record | Comparison]] = {}
    problems = []
    for saved in folders:
        if problem := _plan_mismatch(saved, reference) or _source_mismatch(saved, used.values()):
            problems.append(f"{saved.folder} {problem}; it is left out")
            continue
        shard = _shard_of(saved)
        if earlier := used.get(shard.index):
            problems.append(
                f"shard {shard} is doubled: {earlier.folder} is used, "
                f"and {saved.folder} is left out"
            )
            continue
        used[shard.index] = saved
        lines = {line.id: line for line in saved.lines}
        for cell_id, position in shard.cells.items():
            if cell_id in lines:
                by_position[position] = saved, lines[cell_id]
        if missing := _what_is_missing(saved, lines):
            problems.append(
                f"shard {shard} in {saved.folder} is unfinished: it is missing {missing}; "
                "run it with --resume"
            )
    return Merger(
        shards=[used[index] for index in sorted(used)],
        lines=[by_position[position] for position in sorted(by_position)],
        problems=problems + _missing_shards(used, _shard_of(reference).count),
    )


def _what_is_missing(saved: Saved, finished: Collection[str]) -> str | None:
    if (cases := saved.info.planned_cases) is not None:
        unanswered = cases - len(_answers(saved))
        return count_text(unanswered, "answer") if unanswered > 0 else None
    missing = [cell_id for cell_id in _shard_of(saved).cells if cell_id not in finished]
    return f"{count_text(len(missing), 'cell')}, such as {missing[0]}" if missing else None


def _shard_of(saved: Saved) -> Shard:
    assert saved.info.shard is not None
    return saved.info.shard


def _plan_of(saved: Saved) -> tuple[str, int, str, bool]:
    return _shard_of(saved).plan, _shard_of(saved).count, saved.info.producer, _is_search(saved)


def _is_search(saved: Saved) -> bool:
    return saved.info.planned_cases is not None


def _answers(saved: Saved) -> Sequence[Fastest]:
    return saved.fastest if isinstance(saved, SavedFastest) else ()


def _reference(folders: Sequence[Saved]) -> Saved:
    """Picks the shard that the others must match: one of the most common plan and commit."""
    shards = [saved for saved in folders if saved.info.shard]
    if not shards:
        raise InputError(
            "none of these folders is a shard; name the --out of each job with --shard"
        )
    plan, _ = Counter(map(_plan_of, shards)).most_common(1)[0]
    shards = [saved for saved in shards if _plan_of(saved) == plan]
    commits = Counter(saved.info.git_commit for saved in shards if saved.info.git_commit)
    return max(shards, key=lambda saved: commits[saved.info.git_commit or ""])


def _plan_mismatch(saved: Saved, reference: Saved) -> str | None:
    """Says why a folder is not a shard of the reference's plan, or returns None if it is."""
    shard, expected = saved.info.shard, _shard_of(reference)
    if shard is None:
        return "is not a shard" if saved.folder.exists() else "does not exist"
    commit, expected_commit = saved.info.git_commit, reference.info.git_commit
    version, expected_version = saved.info.producer, reference.info.producer
    if version != expected_version:
        difference = f"benchcell {version} measured it, not {expected_version}"
    elif _is_search(saved) != _is_search(reference):
        difference = "only one of them is of `fastest`"
    elif shard.count != expected.count:
        difference = f"it is one of {shard.count}, not of {expected.count}"
    elif shard.plan != expected.plan:
        sides = "sides, --build, " if saved.info.in_turns else ""
        difference = f"its {sides}cells, settings or model files differ"
    elif commit and expected_commit and commit != expected_commit:
        difference = f"it ran at commit {commit[:10]}, not {expected_commit[:10]}"
    else:
        return None
    return f"(shard {shard}) is from another plan than {reference.folder}: {difference}"


def _source_mismatch(saved: Saved, others: Iterable[Saved]) -> str | None:
    """Names an imported file that differs from another shard's, or returns None.

    The plan's digest cannot cover these files: what a model imports is known only after it runs.
    """
    for other in others:
        other_digests = other.info.sources or {}
        for path, digest in (saved.info.sources or {}).items():
            if other_digests.get(path, digest) != digest:
                shard = saved.info.shard
                return f"(shard {shard}) is from another plan than {other.folder}: {path} differs"
    return None


def _missing_shards(present: Collection[int], count: int) -> list[str]:
    """Names the first few shards that are missing, and counts the rest."""
    missing = (index for index in range(1, count + 1) if index not in present)
    named = list(itertools.islice(missing, _MOST_MISSING_NAMED))
    problems = [f"shard {index}/{count} is missing" for index in named]
    if more := count - len(present) - len(named):
        problems.append(f"and {count_text(more, 'more shard')} too")
    return problems
