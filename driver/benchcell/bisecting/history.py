"""What a bisect searches through: a repository's commits, or a list of interpreters."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Protocol

from ..revisions.git import Repository, git
from ..revisions.side_spec import SideSpec


class History(Protocol):
    """Versions that come one after another. Each is named by a string, such as a commit's hash."""

    def suspects(self, good: Sequence[str], bad: str) -> list[str]:
        """Returns the versions that may be the first bad one, including `bad` itself.

        Those that split the others most evenly come first, as they are the best to try.
        """

    def parent(self, name: str) -> str | None:
        """Returns the version just before this one. For a merge, that is its first parent."""

    def contains(self, name: str, earlier: str) -> bool:
        """Whether the version `name` includes the change that `earlier` made."""

    def side(self, name: str) -> SideSpec:
        """Returns what to run in order to measure this version."""

    def title(self, name: str) -> str:
        """Returns the text that shows this version to the user."""

    def in_order(self, good: str, bad: str) -> list[str]:
        """Returns `good` and the versions after it up to `bad`, each after those it contains."""


class Commits:
    """The history of a git repository, with every commit run by the same interpreter."""

    def __init__(self, repository: Repository, python: str) -> None:
        self._repository, self._python = repository, python
        # A search goes over its earlier steps again before each new one.
        self._suspects = functools.cache(repository.suspects)

    def suspects(self, good: Sequence[str], bad: str) -> list[str]:
        return self._suspects(tuple(good), bad)

    def parent(self, name: str) -> str | None:
        return self._repository.find(f"{name}^")

    def contains(self, name: str, earlier: str) -> bool:
        return self._repository.is_ancestor(earlier, name)

    def side(self, name: str) -> SideSpec:
        return SideSpec(commit=name, python=self._python)

    def title(self, name: str) -> str:
        return self._repository.title(name)

    def in_order(self, good: str, bad: str) -> list[str]:
        words = ("rev-list", "--topo-order", "--reverse", bad, "--not", good, "--")
        return [good, *git(self._repository.root, *words).split()]


class Interpreters:
    """A list of interpreters, oldest first, each of which runs the working tree."""

    def __init__(self, pythons: Sequence[str]) -> None:
        self._pythons = list(pythons)

    def suspects(self, good: Sequence[str], bad: str) -> list[str]:
        last_good, first_bad = max(map(self._pythons.index, good)), self._pythons.index(bad)
        middle = (last_good + first_bad) / 2
        positions = range(last_good + 1, first_bad + 1)
        nearest_first = sorted(positions, key=lambda position: abs(position - middle))
        return [self._pythons[position] for position in nearest_first]

    def parent(self, name: str) -> str | None:
        return self._pythons[self._pythons.index(name) - 1]

    def contains(self, name: str, earlier: str) -> bool:
        return self._pythons.index(earlier) <= self._pythons.index(name)

    def side(self, name: str) -> SideSpec:
        return SideSpec(commit=None, python=name)

    def title(self, name: str) -> str:
        return name

    def in_order(self, good: str, bad: str) -> list[str]:
        return self._pythons[self._pythons.index(good) : self._pythons.index(bad) + 1]
