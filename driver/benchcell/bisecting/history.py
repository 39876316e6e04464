"""What a bisect walks through: commits, or a list of interpreters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from ..comparing.sides import Point
from ..revisions.git import Repository


class History(Protocol):
    def suspects(self, good: Sequence[str], bad: str) -> list[str]:
        """Those that may be the first bad one, the best to try first. `bad` is among them."""

    def parent(self, name: str) -> str | None: ...

    def holds(self, name: str, earlier: str) -> bool: ...

    def point(self, name: str) -> Point: ...

    def title(self, name: str) -> str: ...


class Commits:
    def __init__(self, repository: Repository, python: str) -> None:
        self._repository, self._python = repository, python

    def suspects(self, good: Sequence[str], bad: str) -> list[str]:
        return self._repository.suspects(good, bad)

    def parent(self, name: str) -> str | None:
        return self._repository.find(f"{name}^")

    def holds(self, name: str, earlier: str) -> bool:
        return self._repository.is_ancestor(earlier, name)

    def point(self, name: str) -> Point:
        return Point(name, self._python)

    def title(self, name: str) -> str:
        return self._repository.title(name)


class Interpreters:
    def __init__(self, pythons: Sequence[str]) -> None:
        self._pythons = list(pythons)

    def suspects(self, good: Sequence[str], bad: str) -> list[str]:
        first, last = max(map(self._pythons.index, good)) + 1, self._pythons.index(bad)
        places = sorted(range(first, last + 1), key=lambda i: abs(2 * i + 1 - first - last))
        return [self._pythons[i] for i in places]

    def parent(self, name: str) -> str | None:
        return self._pythons[self._pythons.index(name) - 1]

    def holds(self, name: str, earlier: str) -> bool:
        return self._pythons.index(earlier) <= self._pythons.index(name)

    def point(self, name: str) -> Point:
        return Point(None, name)

    def title(self, name: str) -> str:
        return name
