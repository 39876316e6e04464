"""Reads PyTorch's dynamo skip lists, in the old schema and the new."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from .reading import nodes, text
from .reading.values import Node, Value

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
    condition: tuple[str, ...]  # ("always",), ("device", "cpu"), ("test", "training"), ...
    reason: str


@dataclass(frozen=True)
class SkipList:
    name: str
    entries: dict[str, list[Entry]]  # by the model's name
    unused_keys: tuple[str, ...]


def read_skip_list(path_value: Value, notice: text.Notice) -> SkipList:
    path = path_value.source.find(path_value.data)
    if not path.is_file():
        raise path_value.error(text.missing(path))
    content, name = text.read_text(path, notice), text.shown(path)
    root, lines = nodes.parse(content, name), content.split("\n")
    if not isinstance(root.value, dict):
        raise path_value.error(f"{name} is not a skip list: it must be a mapping with the key skip")
    entries: dict[str, list[Entry]] = {}
    unused: dict[str, None] = {}
    for keys, node in _lists(root, ()):
        condition = _condition(tuple(key.lower() for key in keys))
        if condition is None:
            unused[".".join(keys[: 2 if keys[0].lower() == "skip" else 1])] = None
            continue
        for item in _names(node):
            comment = _comment(lines, item.line, node.line)
            reason = f"{name}, {'.'.join(keys)}" + (f": {comment}" if comment else "")
            entries.setdefault(str(item.value).strip(), []).append(Entry(condition, reason))
    return SkipList(name, entries, tuple(unused))


def _lists(node: Node, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Node]]:
    if isinstance(node.value, dict):
        for key, inner in node.value.items():
            yield from _lists(inner, (*keys, key))
    else:
        yield keys, node


def _condition(keys: tuple[str, ...]) -> tuple[str, ...] | None:
    """The old schema has at the top what the new one has under `skip`."""
    kind, *rest = (keys[1:] or ("all",)) if keys[0] == "skip" else keys
    if not rest and kind in (*_ALWAYS, *_EXPORT):
        return ("always",) if kind in _ALWAYS else ("export",)
    if len(rest) == 1 and kind in ("device", "freezing"):
        return kind, rest[0]
    return ("test", _TESTS[rest[0]]) if kind == "test" and rest and rest[0] in _TESTS else None


def _names(node: Node) -> Iterator[Node]:
    if isinstance(node.value, list):  # an alias in a list makes a list in a list
        for item in node.value:
            yield from _names(item)
    elif isinstance(node.value, str) and node.value.lower() not in ("", "~", "null"):
        yield node


def _comment(lines: list[str], line: int, key_line: int) -> str:
    """Beside the entry; or above it, or above its run of entries; or above its key."""
    if beside := re.search(r"\s#+\s*(.+)", lines[line - 1]):
        return beside[1].strip()
    top = line - 1
    while top > 0 and lines[top - 1].lstrip().startswith("-"):
        top -= 1
    return _block_above(lines, top) or _block_above(lines, key_line - 1)


def _block_above(lines: list[str], end: int) -> str:
    start = end
    while start > 0 and lines[start - 1].lstrip().startswith("#"):
        start -= 1
    said = [line.strip().lstrip("#").strip() for line in lines[start:end]]
    return " ".join(line for line in said if not line.startswith("- "))  # not a disabled entry
