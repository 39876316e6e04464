"""What a bisect searches through: a repository's commits, a package's releases, or interpreters."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Protocol

from ...sides.revisions.git import Repository, git
from ...sides.revisions.paths import SideSpec


class History(Protocol):
    """Versions that come one after another. Each is named by a string, such as a commit's hash."""

    noun: str  # what to call a version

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

    noun = "commit"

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


class _Line:
    """Versions in one line, oldest first."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = list(names)

    def suspects(self, good: Sequence[str], bad: str) -> list[str]:
        last_good, first_bad = max(map(self._names.index, good)), self._names.index(bad)
        middle = (last_good + first_bad) / 2
        positions = range(last_good + 1, first_bad + 1)
        nearest_first = sorted(positions, key=lambda position: abs(position - middle))
        return [self._names[position] for position in nearest_first]

    def parent(self, name: str) -> str | None:
        return self._names[self._names.index(name) - 1]

    def contains(self, name: str, earlier: str) -> bool:
        return self._names.index(earlier) <= self._names.index(name)

    def in_order(self, good: str, bad: str) -> list[str]:
        return self._names[self._names.index(good) : self._names.index(bad) + 1]


class Interpreters(_Line):
    """A list of interpreters, each of which runs the working tree."""

    noun = "interpreter"

    def side(self, name: str) -> SideSpec:
        return SideSpec(commit=None, python=name)

    def title(self, name: str) -> str:
        return name


class Releases(_Line):
    """The versions of one package, each laid over the same interpreter to run the working tree."""

    noun = "release"

    def __init__(self, package: str, versions: Sequence[str], python: str) -> None:
        super().__init__(versions)
        self._package, self._python = package, python

    def side(self, name: str) -> SideSpec:
        return SideSpec(None, self._python, (f"{self._package}=={name}",))

    def title(self, name: str) -> str:
        return f"{self._package} {name}"


class Mixes(_Line):
    """Mixes of pins, which a search adds as it goes. Any other version is one of `others`."""

    noun = "pin"

    def __init__(self, names: Sequence[str], others: History | None = None) -> None:
        super().__init__(names)
        self._others, self._sides = others, dict[str, SideSpec]()

    def add(self, name: str, side: SideSpec) -> str:
        self._sides[name] = side
        return name

    def side(self, name: str) -> SideSpec:
        if self._others and name not in self._sides:
            return self._others.side(name)
        return self._sides[name]

    def title(self, name: str) -> str:
        return self._others.title(name) if self._others and name not in self._sides else name
