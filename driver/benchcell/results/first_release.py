"""Works out the fields that the records of benchcell 0.1.0 do not have.

This is the only code that may look inside an id, a reason, a header or a fuser's name, because
those folders have the facts nowhere else.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import unquote

from benchcell_child.contract.catalogue import FUNCTION_PREFIX, FUSERS, split_file_reference
from benchcell_child.contract.outcomes import ReasonCode

from ..cells import FuserKind
from .sides import SavedSide

_SIDE_LINE = re.compile(
    r"(base|head): (?:the working tree|.*? \(([0-9a-f]{4,64}) .*\))(?:, with (.*))?", re.DOTALL
)


def missing_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the fields to add to a record's `fields`. A later release's record needs none.

    An id is `BENCHMARK/SHAPE/FUSER`, followed by `/AXIS=VALUE` parts.
    """
    if fields.get("group"):
        return {}
    parts = fields["id"].split("/")
    axes = {}
    for part in parts[3:]:
        axis, _, value = part.partition("=")
        axes[axis] = value
    missing: dict[str, Any] = {"group": "/".join(parts[:2] + parts[3:]), "axes": axes}
    baseline_parts = (fields["baseline"] or "").split("/")
    if len(baseline_parts) > 2:
        missing["baseline_fuser"] = unquote(baseline_parts[2])
    if (fields["reason"] or "").startswith("not found:"):
        missing["reason_code"] = ReasonCode.NOT_FOUND.value
    if kind := _kind_from_name(fields["fuser"]):
        missing["fuser_kind"] = kind.value
    return missing


def _kind_from_name(name: str) -> FuserKind | None:
    """Returns None for a variant, whose name can be anything."""
    if name == "eager":
        return FuserKind.EAGER
    if name.startswith(FUNCTION_PREFIX):
        return FuserKind.FUNCTION
    if name in FUSERS or name.startswith("dynamo:"):
        return FuserKind.COMPILER
    if split_file_reference(name):
        return FuserKind.USER
    return None


def sides_in_header(header: Sequence[str], git_commit: str | None) -> tuple[SavedSide, SavedSide]:
    """Returns a comparison's base and head, from lines such as `base: v1 (591ed59 A subject)`."""
    sides = {"base": SavedSide(), "head": SavedSide(commit=git_commit)}
    for match in filter(None, map(_SIDE_LINE.fullmatch, header)):
        name, commit, python = match.groups()
        sides[name] = SavedSide(commit=commit or git_commit, python=python)
    return sides["base"], sides["head"]
