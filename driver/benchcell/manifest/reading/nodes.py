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
from .values import Node

_DEEPEST = 32  # of nested lists and mappings
_MOST_VALUES = 1_000_000  # in one file, with every alias expanded
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TEXT_TAGS = ("!", "tag:yaml.org,2002:str")
_TUPLE_TAG = "tag:yaml.org,2002:python/tuple"  # as `yaml.dump` writes a tuple
_SURROGATE_PAIR = re.compile(r"(?i)\\ud[89ab]\w\w\\ud[c-f]\w\w")


def parse(text: str, name: str) -> Node:
    """Parses one document. `name` is the file's name, for error messages."""
    text = text.replace("\xa0", " ")  # a web page indents with it, and YAML takes it for a letter
    if name.lower().endswith(".json"):
        # JSON allows two things that YAML does not: tabs to indent, and surrogate pairs.
        text = _SURROGATE_PAIR.sub(lambda pair: json.loads(f'"{pair[0]}"'), text.replace("\t", " "))
    try:
        return _TreeBuilder(text, name).document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        line_text = "".join(text.split("\n")[line - 1 : line])
        hint = "; indent with spaces, not tabs" if "\t" in line_text else ""
        if re.search(r"^\s*(//|/\*)", text, re.MULTILINE):
            hint += "; a comment must start with #, not with // or /*"
        if line_text.strip() and not hint:
            hint = f", in {line_text.strip()[:40]!r}"
        if error.context_mark and error.context_mark.line + 1 != line:
            hint += f" ({error.context} that starts on line {error.context_mark.line + 1})"
        raise InputError(f"{name}:{line}: {error.problem}{hint}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, text.find(chr(error.character))) + 1
        raise InputError(f"{name}:{line}: remove the character U+{error.character:04X}") from None


class _TreeBuilder:
    """Builds nodes from YAML events, and enforces the limits on size and depth."""

    def __init__(self, text: str, name: str) -> None:
        self._text, self._name = text, name
        self._events: Iterator[Any] = yaml.parse(text, _LOADER)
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
        if depth > _DEEPEST:
            raise self._error(line, f"nested more than {_DEEPEST} deep")
        if self._value_count > _MOST_VALUES:
            raise self._error(line, f"more than {_MOST_VALUES:,} values, with aliases expanded")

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
        is_list = isinstance(event, yaml.SequenceStartEvent)
        if event.tag not in (None, *_TEXT_TAGS) and not (is_list and event.tag == _TUPLE_TAG):
            raise self._error(line, f"the tag {event.tag} is not allowed; write a plain value")
        self._count_value(depth, line)
        if isinstance(event, yaml.ScalarEvent):
            node = Node(event.value, line, quoted=bool(event.style or event.tag))
        else:
            items = self._items(depth + 1, is_flow=bool(event.flow_style), is_list=is_list)
            node = Node(items if is_list else self._mapping(items), line)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _items(self, depth: int, is_flow: bool, is_list: bool) -> list[Node]:
        """The items of the current list, or the keys and values of the current mapping in turn."""
        items: list[Node] = []
        previous = None
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            items.append(self._node(event, depth))
            if is_flow and isinstance(event, yaml.ScalarEvent) and not event.style:
                self._refuse_cut_off(
                    event, previous if not is_list and len(items) % 2 == 0 else None
                )
            previous = event
        return items

    def _refuse_cut_off(self, word: Any, key: Any) -> None:
        """Raises for `[(3, 224)]` and `{batch: 1,8}`, which YAML splits at the comma."""
        if word.value.count("(") > word.value.count(")"):
            problem = f"{word.value!r} is cut off at a comma; write a list as [3, 224]"
        elif key and ":" not in self._text[key.end_mark.index : word.end_mark.index]:
            written = self._text[key.start_mark.index : key.end_mark.index]
            problem = (
                f"{written!r} is a key without a value; write {{batch: 8}} or {{batch: [1, 8]}}"
            )
        else:
            return
        line = (key or word).start_mark.line + 1
        raise self._error(line, f"{problem}, and put text with a comma in quotes")

    def _mapping(self, keys_and_values: list[Node]) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        for key, value in zip(keys_and_values[::2], keys_and_values[1::2]):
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
