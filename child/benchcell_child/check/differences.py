"""Finds the ways in which a result differs from eager's, and puts each into words."""

from __future__ import annotations

import dataclasses
import math
import sys
from collections.abc import Callable
from typing import Any

import torch

from ..state.nested import Opaque
from . import measures
from .allowances import Pair
from .results import Key, Kind, Results, Storage


def mismatch(got: Any, want: Any) -> str | None:
    """Says how two results differ in anything other than a tensor's values."""
    if got is None:
        return "is missing"
    if not isinstance(got, torch.Tensor) or not isinstance(want, torch.Tensor):
        alike = type(got) is type(want) and got == want
        return None if alike else f"is {_brief(got)}, and eager's is {_brief(want)}"
    if got.shape != want.shape:
        return f"has shape {tuple(got.shape)}, and eager's has {tuple(want.shape)}"
    if got.dtype != want.dtype:
        return f"is {got.dtype}, and eager's is {want.dtype}"
    return None


def _brief(value: Any) -> str:
    if isinstance(value, torch.Tensor):
        return "a tensor"
    return f"a {value.type_name}" if isinstance(value, Opaque) else str(value)[:60]


def input_not_written(key: Key) -> str:
    return (
        f"eager changes {key} and the fuser does not; if nothing needs that change, "
        f'set `ignore_outputs: ["{key.path}"]`'
    )


def state_not_changed(key: Key) -> str:
    return f"eager's step changes {key.path}, and the fuser's does not"


def copy_left_undone(key: Key, results: Results, eager: Results) -> str | None:
    """Says so if an output is only a view, where eager spends time on writing its values."""
    got, want = results.storage.get(key.path), eager.storage.get(key.path)
    if got is Storage.EXPANDED and want in (Storage.CONTIGUOUS, Storage.STRIDED):
        view = "an expanded view"
    elif got is Storage.VIEW_OF_INPUT and want is Storage.CONTIGUOUS:
        view = "a non-contiguous view of an input"
    else:
        return None
    return (
        f"{key} is {view}, and eager's is a full tensor; that leaves the copying to whatever "
        "reads it, outside the timer, so call .contiguous() on it"
    )


def in_values(key: Key, pair: Pair, results: Results) -> str:
    """Describes a tensor whose values are too far from eager's."""
    if key.kind is Kind.GRADIENT and key.path in results.without_gradient:
        return (
            f"no gradient reached {key.path}, which gets one in eager; the fuser must use that "
            "tensor itself, and not a copy or a detached one"
        )
    if key.kind is Kind.CHANGE and not pair.got.any():
        return state_not_changed(key)
    if measures.is_inexact(pair.want):
        return (
            f"{key} differs from eager's by up to {pair.distance.largest:.3g}, in values of "
            f"about {measures.rms(pair.want):.3g} (tolerance {pair.relative:g} relative, "
            f"{pair.absolute:.2g} absolute); {where(key, pair)}"
        )
    return f"{key} differs from eager's; {where(key, pair)}"


def not_finite(key: Key, pair: Pair) -> str:
    only_those = dataclasses.replace(pair, absolute=sys.float_info.max, relative=0.0)
    problem = f"{key} has NaN or infinity where eager's has not, or the reverse"
    return f"{problem}; {where(key, only_those)}"


def where(key: Key, pair: Pair) -> str:
    """Says how many elements are out of bounds, the smallest slice that has them, and the worst."""
    marks, farthest = measures.outside(pair.got, pair.want, pair.absolute, pair.relative)
    count, shape = int(marks.sum()), marks.shape
    text = f"{count:,} of {marks.numel():,} elements {'differs' if count == 1 else 'differ'}"
    if not count or not shape or (key.kind.is_from_backward and len(shape) == 1):
        return text  # gradients and changes may be flat samples, whose positions mean nothing
    spans = []
    for dim, size in enumerate(shape):
        hit = marks.movedim(dim, 0).reshape(size, -1).any(1).nonzero().flatten().tolist()
        first, end = hit[0], hit[-1] + 1
        spans.append(":" if end - first == size else f"{first}:{end}" if hit[1:] else str(first))
    if count > 1 and set(spans) != {":"}:
        text += f", all in [{', '.join(spans)}]"
    index = [farthest // math.prod(shape[dim + 1 :]) % size for dim, size in enumerate(shape)]
    return f"{text}, {'most ' * (count > 1)}at {index}"


def input_misused(
    results: Results, eager: Results, is_ignored: Callable[[str], bool]
) -> str | None:
    """Says so if the fuser returns an input's memory or writes to it, where eager does not."""
    shares = "shares its memory with {}, and eager's does not, so a write to one changes the other"
    misuses = [
        (name, f"{path} {shares.format(name)}")
        for path, name in results.aliases.items()
        if Key(Kind.OUTPUT, path) in eager.values and path not in eager.aliases
    ]
    for name in sorted(results.overwritten - eager.overwritten):
        if Key(Kind.WRITTEN_INPUT, name) not in eager.values:
            misuses.append((name, f"the fuser overwrites {name}, and eager does not"))
    for name, misuse in misuses:
        if not is_ignored(name):
            setting = f'`ignore_outputs: ["{name}"]`'
            return f"{misuse}; if nothing needs that input afterwards, set {setting}"
    return None


def hint_about_ties(key: Key, eager: Results) -> str:
    """Suggests `ignore_outputs` for indices, unless that would leave no output to check."""
    outputs = [one for one in eager.values if one.kind is Kind.OUTPUT]
    is_index = eager.values[key].dtype in (torch.int32, torch.int64)
    if not is_index or key not in outputs or len(outputs) == 1:
        return ""
    return (
        "; if they are the indices of tied values, which may come in any order, "
        f'set `ignore_outputs: ["{key.path}"]`'
    )
