"""Expands `shapes`: a list, a mapping of axes, or a file."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

from ..errors import InputError, nearest
from .models import Model
from .reading import document, nodes, text
from .reading.shape_table import read_table
from .reading.values import MOST_CELLS, Node, Source, Value

Shape = dict[str, Any]

_RANGE_KEYS = ("from", "to", "times", "step")
_WORKBOOKS = (".xlsx", ".xlsm", ".ods", ".numbers")
_JSON_LINES = (".jsonl", ".ndjson")


class ShapeReader:
    """Counts and expands shapes. It reads each file once, however many benchmarks name it."""

    def __init__(self, notice: text.Notice) -> None:
        self._notice = notice
        self._files: dict[tuple[Path, tuple[str, ...]], list[Value]] = {}

    def count(self, shapes: Value, model: Model) -> int:
        """How many shapes the setting describes, without making their combinations."""
        if isinstance(shapes.data, dict):
            return math.prod(map(len, _axes(shapes)))
        return len(shapes.data if isinstance(shapes.data, list) else self._file(shapes, model))

    def expand(self, shapes: Value, model: Model) -> list[Shape]:
        """Every shape that the setting describes, each checked against the model."""
        checked, doubted = [], set()
        for shape in self._unchecked(shapes, model):
            if not isinstance(shape.data, dict):
                raise shape.error("a shape must be a mapping such as {batch: 8}")
            checked.append(model.check_shape(shape))
            for key, doubt in model.doubts(checked[-1]):
                if key not in doubted:
                    doubted.add(key)
                    self._notice(f"{shape.place}: {doubt}")
        return checked

    def _unchecked(self, shapes: Value, model: Model) -> Iterator[Value]:
        if isinstance(shapes.data, str):
            yield from self._file(shapes, model)
        elif isinstance(shapes.data, list):
            yield from shapes.listed()
        else:
            for values in itertools.product(*_axes(shapes)):
                yield Value(dict(zip(shapes.data, values)), shapes.source, shapes.steps)

    def _file(self, shapes: Value, model: Model) -> list[Value]:
        path, keys = shapes.source.find(shapes.data), model.signature.keys or ()
        if not path.exists():
            problem = text.missing(path)
            if "=" in shapes.data:
                problem += "; write the values themselves as a mapping: {batch: [1, 8]}"
            raise shapes.error(problem)
        if (path, keys) not in self._files:
            self._files[path, keys] = _read_file(path, keys, self._notice)
        return self._files[path, keys]


def _read_file(path: Path, keys: Collection[str], notice: text.Notice) -> list[Value]:
    name, suffix = text.shown(path), path.suffix.lower()
    if suffix in _WORKBOOKS:
        raise InputError(f"{name} is a spreadsheet; save its sheet of shapes as CSV")
    content = text.read_text(path, notice)
    if suffix in (".json", *_JSON_LINES):
        content = _lines_as_list(content, fewest=1 if suffix in _JSON_LINES else 2)
    if suffix in (".json", ".yaml", ".yml", *_JSON_LINES):
        listed = document.read(Source(name, path.parent, nodes.parse(content, name)), {}, notice)
        if not isinstance(listed.data, list) or not listed.data:
            problem = 'it must be a list of shapes, such as [{"batch": 8}]'
            if suffix == ".json" and isinstance(listed.data, dict):
                problem += '; from pandas, save it with orient="records"'
            raise listed.error(problem)
        return listed.listed()
    rows = read_table(content, name, keys, notice)
    return [Value(shape, Source(name, path.parent, Node("", line))) for line, shape in rows]


def _lines_as_list(content: str, fewest: int) -> str:
    """Turns one JSON object on each line into a YAML list, with each shape still on its line."""
    lines = [line.strip() for line in content.split("\n")]
    filled = list(filter(None, lines))
    if len(filled) < fewest or not all(line[0] + line[-1] == "{}" for line in filled):
        return content
    return "\n".join(line and f"- {line}" for line in lines)


def _axes(shapes: Value) -> list[Sequence[Any]]:
    """The values of each key of a mapping. It raises as soon as they make too many shapes."""
    axes, count = [], 1
    for key in shapes.data:
        axes.append(_axis_values(shapes[key]))
        count *= len(axes[-1])
        if count > MOST_CELLS:
            more = "" if len(axes) == len(shapes.data) else " or more"
            raise shapes.error(f"{count:,} shapes{more} is over the limit of {MOST_CELLS:,} cells")
    return axes


def _axis_values(axis: Value) -> Sequence[Any]:
    """The values of one shape key, which are given as a range, a list or a single value."""
    if isinstance(axis.data, dict) and any(key.lower() in ("from", "to") for key in axis.data):
        return _range_values(axis)
    if axis.data == []:
        raise axis.error("an empty axis would drop every shape; write [[]] for an empty list")
    return axis.data if isinstance(axis.data, list) else [axis.data]


def _range_values(axis: Value) -> Sequence[Any]:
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
    too_long = axis.error(f"this range is over the limit of {MOST_CELLS:,} cells")
    if step and (given["to"] - value) / step >= MOST_CELLS:
        raise too_long
    if step and is_whole:
        return range(int(value), math.floor(given["to"]) + 1, int(step))
    values: list[Any] = []
    while value <= given["to"]:
        values.append(int(value) if is_whole else float(value))
        value = value * times + step
        if not is_whole:  # round, or repeated multiplying would make the fraction ever longer
            value = Fraction(f"{float(value):.15g}")
        if len(values) > MOST_CELLS:
            raise too_long
    return values
