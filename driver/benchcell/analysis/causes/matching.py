"""Pairs the lines of two versions of a program, whose numbers and text may both have changed."""

from __future__ import annotations

import difflib
import functools
from collections.abc import Callable, Hashable, Mapping

from benchcell_child.contract.profiles import Part, Place

_LEAST_SIMILARITY = 0.6  # of a line's text to that of its edited version


@functools.lru_cache(maxsize=4)  # it is asked again after each replicate
def pair_places(base: frozenset[Place], head: frozenset[Place]) -> Mapping[Place, Place]:
    """Returns the head's version of each of the base's places that has one."""
    pairs = {place: place for place in base & head if place.part is not Part.LINE}

    def unpaired() -> tuple[list[Place], list[Place]]:
        return _in_order(base - pairs.keys()), _in_order(head - set(pairs.values()))

    # First the lines that stayed in their function, and then those that moved out of it.
    pairs |= _pair_in_order(*unpaired(), lambda place: (place.file, place.function, place.text))
    pairs |= _pair_edited(*unpaired(), lambda a, b: a.text == b.text)
    pairs |= _pair_edited(*unpaired(), lambda a, b: a.function == b.function)
    return pairs


def _in_order(places: frozenset[Place] | set[Place]) -> list[Place]:
    lines = (place for place in places if place.part is Part.LINE)
    return sorted(lines, key=lambda place: (place.file, place.line))


def _pair_in_order(
    base: list[Place], head: list[Place], key: Callable[[Place], Hashable]
) -> dict[Place, Place]:
    """Pairs lines as `diff` does, so that their neighbours tell equal lines apart."""
    matcher = difflib.SequenceMatcher(None, [*map(key, base)], [*map(key, head)], autojunk=False)
    return {
        base[block.a + offset]: head[block.b + offset]
        for block in matcher.get_matching_blocks()
        for offset in range(block.size)
    }


def _pair_edited(
    base: list[Place], head: list[Place], may_pair: Callable[[Place, Place], bool]
) -> dict[Place, Place]:
    """Pairs the most similar lines first."""
    scored = [
        (difflib.SequenceMatcher(None, old.text, new.text).ratio(), old.file == new.file, old, new)
        for old in base
        for new in head
        if may_pair(old, new)
    ]
    pairs: dict[Place, Place] = {}
    for similarity, _, old, new in sorted(scored, key=lambda entry: entry[:2], reverse=True):
        if similarity >= _LEAST_SIMILARITY and old not in pairs and new not in pairs.values():
            pairs[old] = new
    return pairs
