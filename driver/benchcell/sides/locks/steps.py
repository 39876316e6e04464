"""Orders changed pins so that every mix on the way from the old ones to the new can install."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from ..releases.commands import Release


@dataclass(frozen=True)
class Step:
    """Packages that must move together. Any others depend on the first."""

    names: tuple[str, ...]
    after: frozenset[str]  # these must have moved already


def steps_between(
    names: Sequence[str],
    old: Mapping[str, Release],
    new: Mapping[str, Release],
    markers: Mapping[str, str],
) -> list[Step]:
    """Returns the steps in an order in which each comes after those that it needs."""
    needs, users = {name: {name} for name in names}, dict.fromkeys(names, 0)
    for name in names:
        for other in _refused(new.get(name), old, names, markers):
            needs[name].add(other)
            users[other] += 1
        for other in _refused(old.get(name), new, names, markers):
            needs[other].add(name)
    for between in names:
        for own in needs.values():
            own |= needs[between] if between in own else set()
    steps = {}
    for name in sorted(names, key=lambda name: (len(needs[name]), name)):
        together = sorted(other for other in needs[name] if name in needs[other])
        together.sort(key=lambda other: -users[other])
        steps[together[0]] = Step(tuple(together), frozenset(needs[name] - {*together}))
    return list(steps.values())


def _refused(
    release: Release | None,
    others: Mapping[str, Release],
    names: Sequence[str],
    markers: Mapping[str, str],
) -> set[str]:
    """Returns those of `names` that a release needs, and cannot take as they are in `others`."""
    refused = set[str]()
    for text in release.requires if release else ():
        try:
            wanted = Requirement(text)
        except InvalidRequirement:
            continue
        name = canonicalize_name(wanted.name)
        if name in names and (
            not wanted.marker or wanted.marker.evaluate({**markers, "extra": ""})
        ):
            other = others.get(name)
            if not (other and wanted.specifier.contains(other.version, prereleases=True)):
                refused.add(name)
    return refused
