"""Checks the shape of a Hugging Face model, so that no key is silently ignored."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .reading.values import Value


def check(given: Mapping[str, Any], defaults: Mapping[str, Any], shape: Value) -> dict[str, str]:
    """Checks one shape. It names no files."""
    if given.get("context") and given.get("task", defaults["task"]) == "forward":
        raise shape.error(
            "`context` counts the tokens in the key-value cache, which the task forward does not "
            "use; set `task` to prefill or decode"
        )
    return {}
