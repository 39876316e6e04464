"""Removes the differences that a refactoring makes to a call's results without changing an answer.

These are the names of weights, the containers that hold the outputs, added outputs, which inputs
are used as scratch space, and the folder or address that a text mentions.
"""

from __future__ import annotations

import dataclasses
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import torch

from ..check import measures
from ..check.results import WEIGHTS, Key, Kind, Results

# Where Linux maps memory. Two forks can agree on an address, so only its size gives it away.
_ADDRESSES = range(1 << 46, 1 << 48)


# What two names must have in common, from the surest sign to the weakest. A position counts for
# less than the order, because a new layer in a Sequential moves those that follow it.
_LIKENESSES: tuple[Callable[[str], str], ...] = (
    lambda name: re.sub(r"(?<![^.])\d+(?![^.])", "#", name),
    lambda name: name,
    lambda name: name.rpartition(".")[2],
    lambda name: "",
)


def portable(results: Results, folders: Sequence[str]) -> Results:
    """Returns the results without the sides' folders, objects' addresses and memory layouts."""
    paths = map(re.escape, sorted(folders, key=len, reverse=True))
    places = re.compile("|".join([*paths, r"(?<= at )0x[0-9a-f]+", r"\b0x[4-9a-f][0-9a-f]{11}\b"]))

    def plain(value: Any) -> Any:
        if isinstance(value, torch.Tensor) and value.dtype is torch.int64 and not value.dim():
            return "an address" if int(value) in _ADDRESSES else value
        return places.sub("...", value) if isinstance(value, str) else value

    values = {key._replace(path=plain(key.path)): plain(x) for key, x in results.values.items()}
    return dataclasses.replace(
        results, values=values, custom_types=set(), storage={}, aliases={}, overwritten=set()
    )


def with_weights_renamed(results: Results, names: Mapping[str, str]) -> Results:
    """Gives gradients and changes their tensors' other names."""
    values, taken = {}, set(names.values())
    for key, value in results.values.items():
        if key.kind.is_from_backward:
            # An optimiser's state is named after its weight.
            state, word, name = key.path.rpartition("` for ")
            if name in names:
                family = names[name] if key.family == name != WEIGHTS else key.family
                key = Key(key.kind, state + word + names[name], family)
            elif name in taken:
                continue
        values[key] = value
    without_gradient = {names[name] for name in results.without_gradient if name in names}
    return dataclasses.replace(results, values=values, without_gradient=without_gradient)


def with_outputs_renamed(head: Results, base: Results) -> Results:
    """Gives the head's outputs the paths of the base's. Those that it has added are left out."""
    old, new = outputs(base), outputs(head)
    by_field = {base.named_paths.get(path, path): path for path in old}
    paths = {path: path for path in new if path in old}
    for path in new.keys() - paths.keys():
        if (same := by_field.get(head.named_paths.get(path, path))) and same not in new:
            paths[path] = same
    taken = set(paths.values())
    paths |= pair_names(
        {path: _shape(x) for path, x in old.items() if path not in taken},
        {path: _shape(x) for path, x in new.items() if path not in paths},
    )
    # Beside a new output of the same shape, the one that moved can be told only by its place.
    for path in (path for path in old if path not in paths.values()):
        alike = [one for one in new if one not in paths and _shape(new[one]) == _shape(old[path])]
        paths.update(dict.fromkeys(alike[:1], path))
    values = {key: x for key, x in head.values.items() if key.kind is not Kind.OUTPUT}
    values |= {Key(Kind.OUTPUT, paths[path]): new[path] for path in paths}
    return dataclasses.replace(head, values=values)


def what_both_have(base: Results, head: Results) -> Results:
    """Leaves out those of the base's results that the head need not have."""
    needed = (Kind.OUTPUT,) if outputs(base) else (Kind.OUTPUT, Kind.WRITTEN_INPUT)
    values = {key: x for key, x in base.values.items() if key in head.values or key.kind in needed}
    return dataclasses.replace(base, values=values)


def outputs(results: Results) -> dict[str, Any]:
    return {key.path: x for key, x in results.values.items() if key.kind is Kind.OUTPUT}


def loss_terms(results: Results) -> set[str]:
    """Returns the paths of the outputs from which a backward pass may start."""
    tensors = {path: x for path, x in outputs(results).items() if isinstance(x, torch.Tensor)}
    paths = {path for path, x in tensors.items() if measures.is_inexact(x)}
    return paths & {"output.loss"} or paths


def is_finite(value: Any) -> bool:
    return not isinstance(value, torch.Tensor) or measures.finite_share(value) == 1


def _shape(value: Any) -> torch.Size | None:
    return value.shape if isinstance(value, torch.Tensor) else None


def pair_names(base: Mapping[str, Hashable], head: Mapping[str, Hashable]) -> dict[str, str]:
    """Returns the base's name for each of the head's that has one. The values are shapes.

    Names that are alike and have one shape are paired in order, if each side has equally many.
    """
    pairs: dict[str, str] = {}
    for likeness in _LIKENESSES:
        groups: dict[Hashable, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for side, (shapes, taken) in enumerate([(base, set(pairs.values())), (head, set(pairs))]):
            for name, shape in shapes.items():
                if name not in taken:
                    groups[likeness(name), shape][side].append(name)
        for old, new in groups.values():
            if set(old) == set(new):
                pairs.update(zip(new, new))
            elif len(old) == len(new):
                pairs.update(zip(new, old))
    return pairs
