"""Saves a request as plain data, for run.json, and reads it back."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..errors import InputError
from .commands import BisectRequest, CompareRequest, FastestRequest, LongRequest, RunRequest

SAVED_KINDS: dict[str, type[LongRequest]] = {
    kind.command: kind for kind in (RunRequest, FastestRequest, CompareRequest, BisectRequest)
}


def to_data(request: LongRequest) -> dict[str, Any]:
    """Returns the command's name, and each option that was given by its Python keyword."""
    return {"command": request.command, **request.to_keywords()}


def from_data(data: Mapping[str, Any]) -> LongRequest | None:
    """Returns None for a request that is damaged, or that only a later release can make."""
    keywords = dict(data)
    try:
        return SAVED_KINDS[keywords.pop("command")].from_keywords(keywords)
    except (KeyError, TypeError, InputError):
        return None
