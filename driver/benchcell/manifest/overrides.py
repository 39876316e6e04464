"""Settings from the command line or from Python, which replace the manifest's values."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import InputError
from .reading.text import PathResolver
from .reading.values import CommandLine, Node
from .settings import SETTINGS, Setting


@dataclass(frozen=True)
class Overrides:
    """The settings that replace a manifest's. Each mapping is keyed by the setting's name."""

    words: Mapping[str, Sequence[str]] = field(default_factory=dict)  # one for each use of a flag
    data: Mapping[str, Any] = field(default_factory=dict)  # as a manifest would have it
    # Variants that the command knows, so that --fusers may name them without a manifest.
    known_variants: Sequence[Mapping[str, Any]] = ()

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Overrides:
        """Reads settings by their Python keywords. Text is read as a flag's value."""
        names = {setting.keyword: setting.name for setting in SETTINGS}
        words, data = {}, {}
        for keyword, value in keywords.items():
            items = value if _is_list(value) else [value]
            if not items:
                raise InputError(f"{keyword} is empty; give it a value, or leave it out")
            if any(isinstance(item, Mapping) or _is_list(item) for item in items):
                data[names[keyword]] = value
            else:
                words[names[keyword]] = [str(item) for item in items]
        return cls(words, data)

    def to_keywords(self) -> dict[str, list[str]]:
        """Returns the values that each setting's flag would need, by the setting's keyword."""
        as_json = {name: [json.dumps(value, default=dict)] for name, value in self.data.items()}
        words = {**self.words, **as_json}
        return {row.keyword: list(words[row.name]) for row in SETTINGS if row.name in words}

    def __contains__(self, name: str) -> bool:
        return name in self.words or name in self.data

    def as_source(self, paths: PathResolver) -> CommandLine:
        """These settings as a parsed document, to be validated as a manifest is."""
        root = {}
        for setting in SETTINGS:
            if setting.name in self.data:
                root[setting.name] = _node_from_data(self.data[setting.name], setting)
            elif words := self.words.get(setting.name):
                root[setting.name] = _node_from_words(words, setting)
        options = {setting.name: setting.option for setting in SETTINGS}
        return CommandLine("the options", Path.cwd(), Node(root), paths, options)


def _is_list(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str)


def _node_from_data(data: Any, setting: Setting) -> Node:
    if isinstance(data, Mapping):
        return Node({str(key).strip(): _node_from_data(data[key], setting) for key in data})
    if isinstance(data, str):
        return Node(data, quoted=True)
    if _is_list(data):
        return Node([_node_from_data(item, setting) for item in data])
    if data is None or isinstance(data, (int, float)):
        return Node(json.dumps(data))
    raise InputError(f"{setting.keyword}: {data!r} must be a number, text, a list or a mapping")


def _node_from_words(words: Sequence[str], setting: Setting) -> Node:
    """A list takes every word, split at commas. Any other setting takes the last word."""
    if setting.name == "shapes":
        return _shapes_from_words(words)
    forms = setting.kind.schema.get("anyOf", ())
    if not any(form["type"] == "array" for form in forms):
        return Node(words[-1])
    items = []
    for word in words:
        if word.startswith(("{", "[")):
            parsed = _parse_yaml(word, setting.option)
            items += parsed.value if isinstance(parsed.value, list) else [parsed]
        else:
            items += [Node(item) for item in word.split(",")]
    return Node(items)


def _shapes_from_words(words: Sequence[str]) -> Node:
    """Reads `batch=1,8 seq=128`, in one word or several, as {batch: [1, 8], seq: 128}.

    A single word may instead be inline YAML or JSON, or the path of a file.
    """
    if len(words) == 1 and words[0].startswith(("{", "[")):
        return _parse_yaml(words[0], "--shape")
    if len(words) == 1 and "=" not in words[0] and Path(words[0]).suffix:
        return Node(words[0])
    axes: dict[str, Node] = {}
    for word in words:
        before_first_key, *parts = re.split(r"(?:^|[,\s]+)([^\W\d]\w*)\s*=", word.strip())
        if before_first_key or not parts:
            raise InputError(f"--shape: {word!r} must be KEY=VALUES, as in batch=1,8")
        for key, values in zip(parts[::2], parts[1::2]):
            if key in axes:
                raise InputError(f"--shape: {key} is given twice; write {key}=1,8")
            axes[key] = _parse_yaml(f"[{values}]", f"--shape {key}")
    return Node(axes)


def _parse_yaml(text: str, name: str) -> Node:
    from .reading import nodes  # imports yaml, which --help must not wait for

    return nodes.parse(text, name)
