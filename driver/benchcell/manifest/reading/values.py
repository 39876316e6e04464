"""Values that remember where they were written, so that an error can name the file and line."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...errors import InputError
from .text import PathResolver, locate

Schema = dict[str, Any]  # a JSON Schema
Steps = tuple[str | int, ...]  # the keys and indices that lead from a file's root to a value

MOST_CELLS = 200_000  # more are refused before they can fill the memory


def normalized_key(key: str) -> str:
    """Spells a key as benchcell does: `Memory-Limit` becomes `memory_limit`."""
    return key.lower().replace("-", "_").replace(" ", "_")


@dataclass(slots=True)
class Node:
    """One part of a parsed file. A scalar is still text here; the schema gives it a type later."""

    value: str | list[Node] | dict[str, Node]
    line: int = 0
    quoted: bool = False


@dataclass(frozen=True)
class Source:
    """A parsed file, or the command line."""

    name: str  # as messages show it
    folder: Path  # relative paths in it start here
    root: Node
    paths: PathResolver = field(default_factory=PathResolver)

    def find(self, name: str) -> Path:
        """The absolute path of a file that this source names."""
        return self.paths.file(locate(name, self.folder))

    def place(self, steps: Steps) -> str:
        """Says where a value is, as in `bench.yaml:4: benchmarks[0].modes`."""
        node, path = self.root, ""
        for step in steps:
            if isinstance(node.value, list) and isinstance(step, int):
                node, path = node.value[step], f"{path}[{step}]"
            elif isinstance(node.value, dict) and isinstance(step, str):
                respelt = (item for key, item in node.value.items() if normalized_key(key) == step)
                node, path = node.value.get(step) or next(respelt, node), f"{path}.{step}"
        if not path:
            return f"{self.name}:{node.line}"
        return f"{self.name}:{node.line}: {path.lstrip('.')}"


@dataclass(frozen=True)
class CommandLine(Source):
    """Values from the command line. Their place is the argument that gave them."""

    arguments: dict[str, str] = field(default_factory=dict)  # the argument behind each key

    def place(self, steps: Steps) -> str:
        return self.arguments[str(steps[0])] if steps else self.name


@dataclass(frozen=True)
class Value:
    """Plain data, and where it was written."""

    data: Any
    source: Source
    steps: Steps = ()

    def __getitem__(self, step: str | int) -> Value:
        return Value(self.data[step], self.source, (*self.steps, step))

    def get(self, key: str) -> Value | None:
        return self[key] if key in self.data else None

    def listed(self) -> list[Value]:
        """The items of a list. A single value counts as a list of one."""
        if isinstance(self.data, list):
            return [self[index] for index in range(len(self.data))]
        return [self]

    @property
    def key(self) -> tuple[int, Steps]:
        """Identifies this value in a cache, for as long as its source exists."""
        return id(self.source), self.steps

    @property
    def place(self) -> str:
        return self.source.place(self.steps)

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.place}: {problem}")
