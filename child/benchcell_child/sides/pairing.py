"""Pairs the head's weights or outputs with the base's, though some may have been renamed."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping

# What two names must have in common, from the surest sign to the weakest. A position counts for
# less than the order, because a new layer in a Sequential moves those that follow it.
_LIKENESSES: tuple[Callable[[str], str], ...] = (
    lambda name: re.sub(r"(?<![^.])\d+(?![^.])", "#", name),
    lambda name: name,
    lambda name: name.rpartition(".")[2],
    lambda name: "",
)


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
