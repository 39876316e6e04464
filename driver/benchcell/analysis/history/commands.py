"""Writes the commands that look into a change, from the command that measured its night."""

from __future__ import annotations

import dataclasses
import math
import re
import shlex
from collections.abc import Mapping
from typing import Any, TypeVar

from ...manifest.overrides import Overrides
from ...metrics import GATE_METRICS
from ...requests.commands import BisectRequest, CompareRequest, TwoSidedRequest
from .changes import Change, Kind
from .nights import Night, Version
from .tracks import OUTPUTS

_TwoSided = TypeVar("_TwoSided", bound=TwoSidedRequest)
_ABOUT_ALL_CELLS = ("precision", "threshold", "gate")  # settings that do not suit one cell's change
_HASH = 12
_PIN = re.compile(r"([\w.-]+) ?== ?([\w.+!]+)")


def for_change(change: Change, night: Night) -> str | None:
    """Returns the command that finds a step's commit, or else one that measures it again."""
    cell, name = change.cell, change.track.name
    is_worse, is_metric = change.is_worse, name in GATE_METRICS
    settings = {}
    if not change.track.is_count:
        # A bisect ignores a gap that is not clearly over the threshold.
        half = f"{min(math.expm1(abs(change.size) / 2), _usual_threshold(name)) * 100:.2g}%"
        settings = {"gate": f"{name}={half}"} if is_metric else {"threshold": half}
    if change.kind is not Kind.CREEP and (is_worse or not is_metric or change.track is OUTPUTS):
        goal = name if is_metric else "slower" if is_worse else "faster"
        return bisect(night, change.good, change.bad, cell, goal, settings)
    request = _for_one_cell(_like(night, CompareRequest), cell, settings)
    profile = change.kind is Kind.CREEP and not is_metric and is_worse
    return _compare(dataclasses.replace(request, profile=profile), change.good, change.bad)


def _usual_threshold(name: str) -> float:
    return (GATE_METRICS[name].threshold or 0.0) if name in GATE_METRICS else 0.05


def bisect(
    night: Night,
    good: Version,
    bad: Version,
    cell: str,
    goal: str,
    settings: Mapping[str, str] | None = None,
) -> str | None:
    """Returns None if the two versions are not the ends of any range that `bisect` can search."""
    request = _for_one_cell(_like(night, BisectRequest), cell, settings or {})
    ends: dict[str, Any] = {"python": bad.python or request.python}
    if good.commit and bad.commit and good.commit != bad.commit:
        ends |= {"good": good.commit[:_HASH], "bad": bad.commit[:_HASH]}
    elif good.python and bad.python and good.python != bad.python:
        ends = {"pythons": (good.python, bad.python), "python": None}
    elif releases := _releases(good, bad):
        ends |= dict(zip(("package", "good", "bad"), releases))
    else:
        return None
    return _command(request, regression=goal, **ends)


def _releases(good: Version, bad: Version) -> tuple[str, str, str] | None:
    """Returns a package and its two releases, if each version only pins that package."""
    old, new = (_PIN.fullmatch(" ".join(version.requirements)) for version in (good, bad))
    if old and new and old[1] == new[1] and old[2] != new[2]:
        return old[1], old[2], new[2]
    return None


def link(night: Night, old_base: Version, new_base: Version) -> str | None:
    """Returns the comparison that ties the nights of a new base to those of the old one."""
    return _compare(_like(night, CompareRequest), old_base, new_base)


def _compare(request: CompareRequest, base: Version, head: Version) -> str | None:
    # A working tree's changes, or what an interpreter held on some night, cannot be named.
    if base.uncommitted or head.uncommitted:
        return None
    if len({(v.commit, v.python, v.requirements) for v in (base, head)}) == 1:
        return None
    return _command(
        request,
        base=base.commit and base.commit[:_HASH],
        base_python=base.python,
        base_with=base.requirements,
        head=head.commit and head.commit[:_HASH],
        head_python=head.python,
        head_with=head.requirements,
    )


def _like(night: Night, kind: type[_TwoSided]) -> _TwoSided:
    """Returns a request with the night's cells and its way of measuring them, but not its sides."""
    saved = night.folders[0].info.saved_request()
    shared = {field.name for field in dataclasses.fields(TwoSidedRequest)} - {"out"}
    return kind(**{name: getattr(saved, name) for name in shared if hasattr(saved, name)})


def _for_one_cell(request: _TwoSided, cell: str, settings: Mapping[str, str]) -> _TwoSided:
    words = {
        key: value for key, value in request.overrides.words.items() if key not in _ABOUT_ALL_CELLS
    }
    return request.repeated(cells=(cell,), overrides=Overrides(words).with_values(**settings))


def _command(request: TwoSidedRequest, **changes: Any) -> str:
    return shlex.join(["benchcell", *dataclasses.replace(request, **changes).to_words()])
