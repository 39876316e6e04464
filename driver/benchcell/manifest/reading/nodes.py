"""Parses YAML or JSON into a tree that keeps each value's line and spelling."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

from ...errors import InputError
from . import limits
from .values import Node

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TEXT_TAGS = ("!", "tag:yaml.org,2002:str")


def parse(text: str, name: str) -> Node:
    if name.lower().endswith(".json"):
        # JSON allows two things that YAML does not: tabs to indent, and surrogate pairs.
        text = re.sub(
            r"(?i)\\ud[89ab]\w\w\\ud[c-f]\w\w",
            lambda pair: json.loads(f'"{pair[0]}"'),
            text.replace("\t", " "),
        )
    try:
        return _Builder(yaml.parse(text, _LOADER), name).document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        source = "".join(text.split("\n")[line - 1 : line])
        hint = "; indent with spaces, not tabs" if "\t" in source else ""
        if error.context_mark and error.context_mark.line + 1 != line:
            hint += f" ({error.context} that starts on line {error.context_mark.line + 1})"
        raise InputError(f"{name}:{line}: {error.problem}{hint}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, text.find(chr(error.character))) + 1
        raise InputError(f"{name}:{line}: remove the character U+{error.character:04X}") from None


class _Builder:
    def __init__(self, events: Iterator[Any], name: str) -> None:
        self._events, self._name = events, name
        self._anchors: dict[str, tuple[Node, int, int]] = {}  # with its size and its height
        self._count = self._deepest = 0

    def _refuse(self, line: int, problem: str) -> InputError:
        return InputError(f"{self._name}:{line}: {problem}")

    def document(self) -> Node:
        found = []
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                node = self._node(next(self._events), 0)
                found += [node] if node.value != "" else []
                if len(found) > 1:
                    raise self._refuse(node.line, "a second document starts here; remove the ---")
        if not found:
            raise InputError(f"{self._name} is empty")
        return found[0]

    def _grow(self, values: int, depth: int, line: int) -> None:
        self._count += values
        self._deepest = max(self._deepest, depth)
        if depth > limits.DEPTH:
            raise self._refuse(line, f"nested more than {limits.DEPTH} deep")
        if self._count > limits.VALUES:
            raise self._refuse(line, f"more than {limits.VALUES:,} values, with aliases expanded")

    def _node(self, event: Any, depth: int) -> Node:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._refuse(line, f"*{event.anchor} names no finished anchor above it")
            node, size, height = self._anchors[event.anchor]
            self._grow(size, depth + height, line)
            return node
        if event.tag not in (None, *_TEXT_TAGS):
            raise self._refuse(line, f"the tag {event.tag} is not allowed; write a plain value")
        count, deepest, self._deepest = self._count, self._deepest, 0
        self._grow(1, depth, line)
        if isinstance(event, yaml.ScalarEvent):
            node = Node(event.value, line, bool(event.style or event.tag))
        elif isinstance(event, yaml.SequenceStartEvent):
            node = Node(list(self._items(depth + 1)), line)
        else:
            node = Node(self._mapping(depth + 1), line)
        if event.anchor:
            self._anchors[event.anchor] = (node, self._count - count, self._deepest - depth)
        self._deepest = max(self._deepest, deepest)
        return node

    def _items(self, depth: int) -> Iterator[Node]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield self._node(event, depth)

    def _mapping(self, depth: int) -> dict[str, Node]:
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        lines: dict[str, int] = {}
        items = self._items(depth)
        for key in items:
            value = next(items)
            if not isinstance(key.value, str):
                raise self._refuse(key.line, "a key must be a word, not a list or a mapping")
            name = key.value.strip()
            if name in lines:
                raise self._refuse(key.line, f"{name!r} is already set on line {lines[name]}")
            lines[name] = key.line
            if name != "<<":
                own[name] = value if value.line == key.line else _from_line(value, key.line)
                continue
            for source in value.value if isinstance(value.value, list) else [value]:
                if not isinstance(source.value, dict):
                    raise self._refuse(key.line, "<< takes a mapping, or a list of them")
                merged = {**source.value, **merged}
        return {**merged, **own}


def _from_line(node: Node, line: int) -> Node:
    """A mistake in a block is reported at its key."""
    return Node(node.value, line, node.quoted)
