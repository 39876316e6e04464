"""Checks the shape of a table-batched embedding, so that no table or bag is silently dropped."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from ..errors import InputError
from .reading import text
from .reading.values import Value

_SPELLING = "shapes: [{tables: [[1000, 16], [50000, 64]]}]"


def _is_size(value: object) -> bool:
    return type(value) is int and value > 0


def _are_pairs(tables: object) -> bool:
    return (
        isinstance(tables, list)
        and bool(tables)
        and all(isinstance(t, list) and len(t) >= 2 and all(map(_is_size, t[:2])) for t in tables)
    )


def check(given: Mapping[str, Any], defaults: Mapping[str, Any], shape: Value) -> dict[str, str]:
    """Returns the path behind `tables`, if it names a file."""
    full, files = {**defaults, **given}, {}
    tables = full["tables"]
    if isinstance(tables, str):
        path = shape.source.find(tables)
        files[tables] = str(path)
        try:
            tables = json.loads(text.read_text(path, lambda _: None))
        except (InputError, ValueError, RecursionError) as error:
            raise shape.error(f"tables: {text.shown(path)}: {error}") from None
    if not _are_pairs(tables):
        raise shape.error(
            f"tables must be a list of [rows, dim] pairs, not {str(tables)[:60]}. A mapping of "
            f"shapes splits every list, so use the list form, {_SPELLING}"
        )
    bags = full["bags"]
    if bags is not None:
        if "bag" in given:
            raise shape.error("give `bag` (one number for every table) or `bags`, not both")
        if not isinstance(bags, list) or not all(map(_is_size, bags)) or len(bags) != len(tables):
            raise shape.error(
                f"bags must list one size for each of the {len(tables)} tables, not {bags}; "
                "`bag` gives them all the same size"
            )
    if full["pooling"] == "none" and len({table[1] for table in tables}) > 1:
        raise shape.error("with pooling none, every table needs the same dim")
    if full["weighted"] and full["pooling"] != "sum":
        raise shape.error("weighted lookups need pooling sum")
    return files
