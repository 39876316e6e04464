"""Writes the commands that look into a change, from the command that measured its night."""

from __future__ import annotations

import itertools
import math
import re
import shlex
from collections.abc import Sequence

from ...metrics import GATE_METRICS
from .changes import Change, Kind
from .nights import Night, Version
from .tracks import OUTPUTS

_SIDE_OPTIONS = tuple(
    f"--{side}{part}" for side in ("base", "head") for part in ("", "-python", "-with")
)
_ONE_CELL_OPTIONS = ("--precision", "--threshold", "--gate", "-k", "-x")
_SWITCHES = ("--quick", "--profile", "--strict", "--self")
_HASH = 12
_PIN = re.compile(r"([\w.-]+) ?== ?([\w.+!]+)")


def for_change(change: Change, night: Night) -> str | None:
    """Returns the command that finds a step's commit, or else one that measures it again."""
    cell, name = change.baseline or change.cell, change.track.name
    # A speed-up that its baseline raised means that the baseline got slower.
    is_worse = change.is_worse != bool(change.baseline)
    is_metric = name in GATE_METRICS
    options = []
    if not change.track.is_count:
        # A bisect ignores a gap that is not clearly over the threshold.
        half = f"{min(math.expm1(abs(change.size) / 2), _usual_threshold(name)) * 100:.2g}%"
        options = ["--gate", f"{name}={half}"] if is_metric else ["--threshold", half]
    if change.kind is not Kind.CREEP and (is_worse or not is_metric or change.track is OUTPUTS):
        goal = name if is_metric else "slower" if is_worse else "faster"
        return bisect(night, change.good, change.bad, cell, goal, options)
    if change.kind is Kind.CREEP and not is_metric and is_worse:
        options.append("--profile")
    words = _shared_words(night, _ONE_CELL_OPTIONS)
    return _compare(words, change.good, change.bad, [*_cell_words(cell), *options])


def _usual_threshold(name: str) -> float:
    return (GATE_METRICS[name].threshold or 0.0) if name in GATE_METRICS else 0.05


def bisect(
    night: Night, good: Version, bad: Version, cell: str, goal: str, options: Sequence[str] = ()
) -> str | None:
    """Returns None if the two versions are not the ends of any range that `bisect` can search."""
    if good.commit and bad.commit and good.commit != bad.commit:
        ends = ["--good", good.commit[:_HASH], "--bad", bad.commit[:_HASH]]
        ends += ["--python", bad.python] if bad.python else []
    elif good.python and bad.python and good.python != bad.python:
        ends = ["--pythons", good.python, bad.python]
    elif releases := _releases(good, bad):
        ends = ["--package", releases[0], "--good", releases[1], "--bad", releases[2]]
    else:
        return None
    words = _shared_words(night, [*_ONE_CELL_OPTIONS, *(["--python"] if bad.python else [])])
    goal_words = [] if goal == "slower" else ["--for", goal]
    return shlex.join(
        ["benchcell", "bisect", *words, *ends, *goal_words, *_cell_words(cell), *options]
    )


def _releases(good: Version, bad: Version) -> tuple[str, str, str] | None:
    """Returns a package and its two releases, if each version only pins that package."""
    old, new = (_PIN.fullmatch(" ".join(version.requirements)) for version in (good, bad))
    if old and new and old[1] == new[1] and old[2] != new[2]:
        return old[1], old[2], new[2]
    return None


def link(night: Night, old_base: Version, new_base: Version) -> str | None:
    """Returns the comparison that ties the nights of a new base to those of the old one."""
    return _compare(_shared_words(night, ()), old_base, new_base, [])


def _compare(words: list[str], base: Version, head: Version, options: list[str]) -> str | None:
    # A working tree's changes, or what an interpreter held on some night, cannot be named.
    if base.uncommitted or head.uncommitted:
        return None
    sides = []
    for name, version in (("base", base), ("head", head)):
        sides += [f"--{name}", version.commit[:_HASH]] if version.commit else []
        sides += [f"--{name}-python", version.python] if version.python else []
        for requirement in version.requirements:
            sides += [f"--{name}-with", requirement]
    if len({(v.commit, v.python, v.requirements) for v in (base, head)}) == 1:
        return None
    return shlex.join(["benchcell", "compare", *words, *sides, *options])


def _cell_words(cell: str) -> list[str]:
    return [f"--cell={cell}"] if cell.startswith("-") else ["--cell", cell]


def _shared_words(night: Night, dropped: Sequence[str]) -> list[str]:
    """Returns the night's targets and options, without its sides and the options in `dropped`."""
    words, kept = itertools.islice(night.folders[0].info.rerun or (), 2, None), []
    for word in words:
        option, has_value, _ = word.partition("=")
        if option in _SIDE_OPTIONS or option in dropped:
            if not has_value:
                next(words, None)
        elif word not in _SWITCHES:
            kept.append(word)
    return kept
