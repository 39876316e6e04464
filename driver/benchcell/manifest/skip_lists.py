"""Reads PyTorch's dynamo skip lists, in both their old and their new format."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from .reading import nodes, text
from .reading.values import Node, Value, normalized_key

Condition = tuple[str, ...]  # ("always",), ("device", "cpu"), ("test", "training"), ...

_ALWAYS = ("all", "multiprocess")  # benchcell never runs a model in several processes
_EXPORT = ("control_flow", "export_not_supported")
_TESTS = {
    "train": "training",
    "training": "training",
    "eval": "inference",
    "inference": "inference",
}


@dataclass(frozen=True)
class Entry:
    """One mention of a model in a skip list: when to skip it, and why."""

    condition: Condition
    reason: str


@dataclass(frozen=True)
class SkipList:
    """One skip list file."""

    name: str
    entries: dict[str, list[Entry]]  # by the model's name
    unused_keys: tuple[str, ...]  # keys that are not about skipping, such as batch_size


class SkipListReader:
    """Reads each skip list once, however many benchmarks name it."""

    def __init__(self, notice: text.Notice) -> None:
        self._notice = notice
        self._lists: dict[Path, SkipList] = {}

    def read(self, path_value: Value) -> SkipList:
        """Returns the list that one entry of `skip_lists` names."""
        path = path_value.source.find(path_value.data)
        if path not in self._lists:
            self._lists[path] = _read(path, path_value, self._notice)
        return self._lists[path]


def _read(path: Path, path_value: Value, notice: text.Notice) -> SkipList:
    if not path.is_file():
        raise path_value.error(text.missing(path))
    content, name = text.read_text(path, notice), text.shown(path)
    root, lines = nodes.parse(content, name), content.split("\n")
    if not isinstance(root.value, dict):
        raise path_value.error(f"{name} is not a skip list: it must be a mapping with the key skip")
    entries: dict[str, list[Entry]] = {}
    unused: dict[str, None] = {}  # used as a set that keeps its order
    for keys, node in _leaves(root, ()):
        condition = _condition(tuple(map(normalized_key, keys)))
        if condition is None:
            depth = 2 if keys[0].lower() == "skip" else 1
            unused[".".join(keys[:depth])] = None
            continue
        for item in _names(node, name):
            if re.search(r"[,;\s]", str(item.value).strip()):
                notice(
                    f"{name}:{item.line}: {item.value!r} is read as one name; "
                    "start each name with a dash and a space, on a line of its own"
                )
            comment = _comment(lines, item.line, node.line)
            reason = f"{name}, {'.'.join(keys)}" + (f": {comment}" if comment else "")
            entries.setdefault(str(item.value).strip(), []).append(Entry(condition, reason))
    return SkipList(name, entries, tuple(unused))


def _leaves(node: Node, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Node]]:
    """Each value that is not a mapping, with the keys that lead to it."""
    if isinstance(node.value, dict):
        for key, inner in node.value.items():
            yield from _leaves(inner, (*keys, key))
    else:
        yield keys, node


def _condition(keys: tuple[str, ...]) -> Condition | None:
    """The condition that a path of keys stands for, or None if it is not about skipping."""
    if keys[0] == "skip":  # the old format has at the top what the new one has under `skip`
        keys = keys[1:] or ("all",)
    kind, *rest = keys
    if not rest and kind in (*_ALWAYS, *_EXPORT):
        return ("always",) if kind in _ALWAYS else ("export",)
    if len(rest) == 1 and kind in ("device", "freezing"):
        return kind, rest[0]
    if kind == "test" and rest and rest[0] in _TESTS:
        return "test", _TESTS[rest[0]]
    return None


def _names(node: Node, file: str) -> Iterator[Node]:
    """The model names in a list, without the empty entries."""
    if isinstance(node.value, list):  # an alias in a list makes a list in a list
        for item in node.value:
            yield from _names(item, file)
    elif isinstance(node.value, dict):
        raise InputError(
            f"{file}:{node.line}: an entry must be only a model's name; give the reason after a #"
        )
    elif node.value.lower() not in ("", "~", "null"):
        yield node


def _comment(lines: list[str], line: int, key_line: int) -> str:
    """Finds the comment that explains an entry.

    It looks on the entry's line, then above the block of entries that it is in, then above the
    list's key.
    """
    if beside := re.search(r"\s#+\s*(.+)", lines[line - 1]):
        return beside[1].strip()
    top = line - 1
    while top > 0 and lines[top - 1].lstrip().startswith("-"):
        top -= 1
    return _comment_above(lines, top) or _comment_above(lines, key_line - 1)


def _comment_above(lines: list[str], end: int) -> str:
    """The comment lines directly above `lines[end]`, joined into one."""
    start = end
    while start > 0 and lines[start - 1].lstrip().startswith("#"):
        start -= 1
    comments = [line.strip().lstrip("#").strip() for line in lines[start:end]]
    return " ".join(line for line in comments if not line.startswith("- "))  # skip disabled entries
