"""Settings from the command line or from Python, which replace the manifest's values."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..errors import InputError
from .reading.text import PathResolver
from .reading.values import CommandLine, Node
from .settings import SETTINGS, Setting


@dataclass(frozen=True)
class Overrides:
    """The settings that replace a manifest's, as the command line has them."""

    # By the setting's name, a word for each use of its flag.
    words: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # Variants that the command knows, so that --fusers may name them without a manifest.
    known_variants: Sequence[Mapping[str, Any]] = ()

    def with_values(self, **values: object) -> Overrides:
        """Adds settings by name. Text is read as a flag's value, and data as a manifest's."""
        words = {name: _words_of(name, value) for name, value in values.items()}
        return replace(self, words={**self.words, **words})

    def as_source(self, paths: PathResolver) -> CommandLine:
        """These settings as a parsed document, to be validated as a manifest is."""
        given = (setting for setting in SETTINGS if self.words.get(setting.name))
        root = {one.name: _node_from_words(self.words[one.name], one) for one in given}
        options = {setting.name: setting.option for setting in SETTINGS}
        return CommandLine("the options", Path.cwd(), Node(root), paths, options)


def _words_of(name: str, value: Any) -> list[str]:
    def as_plain_data(item: object) -> object:
        if isinstance(item, Mapping):
            return dict(item)
        if isinstance(item, Sequence):
            return list(item)
        raise InputError(f"{name}: {item!r} must be a number, text, a list or a mapping")

    items = value if _is_list(value) else [value]
    if any(isinstance(item, Mapping) or _is_list(item) for item in items):
        return [json.dumps(value, default=as_plain_data, ensure_ascii=False)]
    return [str(item) for item in items]


def _is_list(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str)


def _node_from_words(words: Sequence[str], setting: Setting) -> Node:
    """A list takes every word, split at commas. Any other setting takes the last word."""
    if setting.name == "shapes":
        return _shapes_from_words(words)
    if setting.name == "pytest_args":
        return Node(" ".join(words))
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
