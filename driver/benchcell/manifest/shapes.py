"""Expands `shapes`: a list, a mapping of axes, or a file."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from ..errors import nearest
from .models import Model
from .reading import document, limits, nodes, text
from .reading.shape_table import read_table
from .reading.values import Node, Source, Value

Shape = dict[str, Any]

_RANGE_KEYS = ("from", "to", "times", "step")


def expand(shapes: Value, model: Model, notice: text.Notice) -> list[Shape]:
    """Every shape that the setting describes, each checked against the model."""
    checked = []
    for shape in _unchecked_shapes(shapes, model, notice):
        if not isinstance(shape.data, dict):
            raise shape.error("a shape must be a mapping such as {batch: 8}")
        checked.append(model.check_shape(shape))
    return checked


def _unchecked_shapes(shapes: Value, model: Model, notice: text.Notice) -> Iterator[Value]:
    if isinstance(shapes.data, str):
        yield from _from_file(shapes, model, notice)
    elif isinstance(shapes.data, list):
        yield from shapes.listed()
    else:
        axes = [_axis_values(shapes[key]) for key in shapes.data]
        if (count := math.prod(map(len, axes))) > limits.CELLS:
            raise shapes.error(f"{count:,} shapes is over the limit of {limits.CELLS:,} cells")
        for values in itertools.product(*axes):
            yield Value(dict(zip(shapes.data, values)), shapes.source, shapes.steps)


def _from_file(shapes: Value, model: Model, notice: text.Notice) -> Iterator[Value]:
    path = shapes.source.find(shapes.data)
    if not path.exists():
        raise shapes.error(text.missing(path))
    content, name = text.read_text(path, notice), text.shown(path)
    if path.suffix.lower() in (".json", ".yaml", ".yml"):
        listed = document.read(Source(name, path.parent, nodes.parse(content, name)), {})
        if not isinstance(listed.data, list) or not listed.data:
            raise listed.error('it must be a list of shapes, such as [{"batch": 8}]')
        yield from listed.listed()
    else:
        for line, shape in read_table(content, name, model.keys or (), notice):
            yield Value(shape, Source(name, path.parent, Node("", line)))


def _axis_values(axis: Value) -> list[Any]:
    """The values of one shape key, which are given as a range, a list or a single value."""
    if isinstance(axis.data, dict) and any(key.lower() in ("from", "to") for key in axis.data):
        return _range_values(axis)
    if axis.data == []:
        raise axis.error("an empty axis would drop every shape; write [[]] for an empty list")
    return axis.data if isinstance(axis.data, list) else [axis.data]


def _range_values(axis: Value) -> list[Any]:
    """Expands {from, to, times} or {from, to, step}, in fractions so that 0.1 + 0.2 is 0.3."""
    given = {}
    for key, number in axis.data.items():
        if key.lower() not in _RANGE_KEYS or key.lower() in given:
            raise axis[key].error(f"unknown or repeated key; {nearest(key, _RANGE_KEYS)}")
        if type(number) not in (int, float):
            raise axis[key].error(f"it must be a number, not {number!r}")
        given[key.lower()] = Fraction(str(number))
    if set(given) not in ({"from", "to", "times"}, {"from", "to", "step"}):
        raise axis.error("a range has from, to, and either times or step")
    value, times, step = given["from"], given.get("times", 1), given.get("step", 0)
    rises = times >= 1 and value * times + step > value
    if value > given["to"] or not rises:
        raise axis.error("a range must rise: from at most to, and times above 1 or step above 0")
    is_whole = all(number.denominator == 1 for key, number in given.items() if key != "to")
    values: list[Any] = []
    while value <= given["to"]:
        values.append(int(value) if is_whole else float(value))
        value = value * times + step
        if not is_whole:  # round, or repeated multiplying would make the fraction ever longer
            value = Fraction(f"{float(value):.15g}")
        if len(values) > limits.CELLS:
            raise axis.error(f"this range is over the limit of {limits.CELLS:,} cells")
    return values
