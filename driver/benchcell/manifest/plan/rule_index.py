"""Finds the skip rules that match a cell, without trying each rule in turn.

A set of rules is an integer with one bit for each. Every field of a cell gives the set of rules
that accept its value, and the rules that match are the intersection of those sets.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

from ..kinds import SkipRule


class _Field:
    """The rules that name one axis or shape key, by the values that they accept."""

    def __init__(self) -> None:
        self._naming = 0
        self._accepting: dict[Hashable, int] = defaultdict(int)

    def add(self, bit: int, values: Iterable[Any]) -> None:
        self._naming |= bit
        for value in values:
            self._accepting[_hashable(value)] |= bit

    def narrowed(self, rules: int, values: Iterable[Any]) -> int:
        """Removes the rules that name this field, and accept none of these values."""
        allowed = ~self._naming
        for value in values:
            allowed |= self._accepting.get(_hashable(value), 0)
        return rules & allowed


class RuleIndex:
    """One list of rules. It remembers which of them have matched a cell."""

    def __init__(self, rules: Sequence[SkipRule]) -> None:
        self._rules = rules
        self._axes: dict[str, _Field] = defaultdict(_Field)
        self._shape_keys: dict[str, _Field] = defaultdict(_Field)
        self._used = 0
        for position, rule in enumerate(rules):
            bit = 1 << position
            for axis, values in rule.axes.items():
                lower_case = [value.lower() for value in values if isinstance(value, str)]
                self._axes[axis].add(bit, [*values, *lower_case])
            for key, wanted in rule.shape.items():
                # A list matches that same list, and also each of its items.
                items = wanted if isinstance(wanted, list) else []
                self._shape_keys[key].add(bit, [wanted, *items])

    def first_match(self, identity: Mapping[str, Any], shape: Mapping[str, Any]) -> SkipRule | None:
        """Returns the first rule that accepts the cell on every axis and shape key it names."""
        rules = (1 << len(self._rules)) - 1
        for axis, field in self._axes.items():
            values = [identity[axis]]
            if axis == "device":  # cuda also means cuda:1
                values.append(identity[axis].partition(":")[0])
            rules = field.narrowed(rules, values)
        if rules and self._shape_keys:
            lower_case_shape = {key.lower(): value for key, value in shape.items()}
            for key, field in self._shape_keys.items():
                if key.lower() in lower_case_shape:
                    rules = field.narrowed(rules, [shape.get(key, lower_case_shape[key.lower()])])
                else:
                    rules = field.narrowed(rules, [])
        self._used |= rules
        lowest_bit = rules & -rules
        return self._rules[lowest_bit.bit_length() - 1] if rules else None

    def unused(self) -> list[SkipRule]:
        """Returns the rules that have matched no cell so far."""
        return [rule for position, rule in enumerate(self._rules) if not self._used >> position & 1]


def _hashable(value: Any) -> Hashable:
    if isinstance(value, list):
        return tuple(map(_hashable, value))
    if isinstance(value, dict):
        return frozenset((key, _hashable(item)) for key, item in value.items())
    hashable: Hashable = value
    return hashable
