"""Parses YAML or JSON into a tree that keeps each value's line and spelling.

The tree is built from PyYAML's events and not by `yaml.compose`, which recurses without a limit
and so can crash on a deeply nested file.
"""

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
_SURROGATE_PAIR = re.compile(r"(?i)\\ud[89ab]\w\w\\ud[c-f]\w\w")


def parse(text: str, name: str) -> Node:
    """Parses one document. `name` is the file's name, for error messages."""
    if name.lower().endswith(".json"):
        # JSON allows two things that YAML does not: tabs to indent, and surrogate pairs.
        text = _SURROGATE_PAIR.sub(lambda pair: json.loads(f'"{pair[0]}"'), text.replace("\t", " "))
    try:
        return _TreeBuilder(yaml.parse(text, _LOADER), name).document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        line_text = "".join(text.split("\n")[line - 1 : line])
        hint = "; indent with spaces, not tabs" if "\t" in line_text else ""
        if error.context_mark and error.context_mark.line + 1 != line:
            hint += f" ({error.context} that starts on line {error.context_mark.line + 1})"
        raise InputError(f"{name}:{line}: {error.problem}{hint}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, text.find(chr(error.character))) + 1
        raise InputError(f"{name}:{line}: remove the character U+{error.character:04X}") from None


class _TreeBuilder:
    """Builds nodes from YAML events, and enforces the limits on size and depth."""

    def __init__(self, events: Iterator[Any], name: str) -> None:
        self._events, self._name = events, name
        self._anchors: dict[str, Node] = {}
        self._value_count = 0

    def document(self) -> Node:
        """The root of the only document that is not empty."""
        root = None
        for event in self._events:
            if not isinstance(event, yaml.DocumentStartEvent):
                continue
            node = self._node(next(self._events), 0)
            if node.value == "":
                continue
            if root is not None:
                raise self._error(node.line, "a second document starts here; remove the ---")
            root = node
        if root is None:
            raise InputError(f"{self._name} is empty")
        return root

    def _error(self, line: int, problem: str) -> InputError:
        return InputError(f"{self._name}:{line}: {problem}")

    def _count_value(self, depth: int, line: int) -> None:
        self._value_count += 1
        if depth > limits.DEPTH:
            raise self._error(line, f"nested more than {limits.DEPTH} deep")
        if self._value_count > limits.VALUES:
            raise self._error(line, f"more than {limits.VALUES:,} values, with aliases expanded")

    def _count_alias(self, node: Node, depth: int, line: int) -> None:
        """Counts the values behind an alias as if they were written out again."""
        self._count_value(depth, line)
        if not isinstance(node.value, str):
            children = node.value.values() if isinstance(node.value, dict) else node.value
            for child in children:
                self._count_alias(child, depth + 1, line)

    def _node(self, event: Any, depth: int) -> Node:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(line, f"*{event.anchor} names no finished anchor above it")
            self._count_alias(self._anchors[event.anchor], depth, line)
            return self._anchors[event.anchor]
        if event.tag not in (None, *_TEXT_TAGS):
            raise self._error(line, f"the tag {event.tag} is not allowed; write a plain value")
        self._count_value(depth, line)
        if isinstance(event, yaml.ScalarEvent):
            node = Node(event.value, line, quoted=bool(event.style or event.tag))
        elif isinstance(event, yaml.SequenceStartEvent):
            node = Node(list(self._items(depth + 1)), line)
        else:
            node = Node(self._mapping(depth + 1), line)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _items(self, depth: int) -> Iterator[Node]:
        """The items of the current list, or the keys and values of the current mapping in turn."""
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield self._node(event, depth)

    def _mapping(self, depth: int) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        items = self._items(depth)
        for key, value in zip(items, items):  # each step takes two items from the one iterator
            if not isinstance(key.value, str):
                raise self._error(key.line, "a key must be a word, not a list or a mapping")
            name = key.value.strip()
            if name in entries:
                raise self._error(key.line, f"{name!r} is already set on line {entries[name].line}")
            # The value takes its key's line, so that a mistake in a block is reported at its key.
            entries[name] = Node(value.value, key.line, value.quoted)
        if merge := entries.pop("<<", None):
            merged = merge.value if isinstance(merge.value, list) else [merge]
            for other in merged:
                if not isinstance(other.value, dict):
                    raise self._error(merge.line, "<< takes a mapping, or a list of them")
                entries = {**other.value, **entries}
        return entries
