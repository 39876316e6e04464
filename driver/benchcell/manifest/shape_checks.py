"""Checks a whole shape, for the built-in models whose keys depend on each other."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from ..errors import InputError
from .reading import text
from .reading.values import Value

LIST_KEYS = ("tables", "bags")  # the shape keys whose values are lists, which `_tbe` checks
_EXAMPLE = "shapes: [{tables: [[1000, 16], [50000, 64]]}]"


def _is_size(value: object) -> bool:
    return type(value) is int and value > 0


def _is_table(table: object) -> bool:
    """Whether this is a list that starts with a number of rows and a dimension."""
    return isinstance(table, list) and len(table) >= 2 and all(map(_is_size, table[:2]))


def _tbe(given: Mapping[str, Any], defaults: Mapping[str, Any], shape: Value) -> dict[str, str]:
    """Checks a table-batched embedding, so that no table or bag is silently dropped."""
    values, files = {**defaults, **given}, {}
    tables = values["tables"]
    if isinstance(tables, str):
        path = shape.source.find(tables)
        files[tables] = str(path)
        try:
            tables = json.loads(text.read_text(path, lambda _: None))
        except InputError as error:
            raise shape.error(f"tables: {error}") from None
        except (ValueError, RecursionError) as error:
            raise shape.error(f"tables: {text.shown(path)} is not JSON: {error}") from None
    if not isinstance(tables, list) or not tables or not all(map(_is_table, tables)):
        raise shape.error(
            f"tables must be a list of [rows, dim] pairs, not {str(tables)[:60]}. A mapping of "
            f"shapes splits every list, so use the list form, {_EXAMPLE}"
        )
    bags = values["bags"]
    if bags is not None:
        if "bag" in given:
            raise shape.error("give `bag` (one number for every table) or `bags`, not both")
        if not isinstance(bags, list) or not all(map(_is_size, bags)) or len(bags) != len(tables):
            raise shape.error(
                f"bags must list one size for each of the {len(tables)} tables, not {bags}; "
                "`bag` gives them all the same size"
            )
    if values["pooling"] == "none" and len({table[1] for table in tables}) > 1:
        raise shape.error("with pooling none, every table needs the same dim")
    if values["weighted"] and values["pooling"] != "sum":
        raise shape.error("weighted lookups need pooling sum")
    return files


def _hf(given: Mapping[str, Any], defaults: Mapping[str, Any], shape: Value) -> dict[str, str]:
    """Checks a Hugging Face model, so that no key is silently ignored."""
    task = given.get("task", defaults["task"])
    if given.get("context") and task not in ("prefill", "decode"):
        raise shape.error(
            f"`context` counts the tokens in the key-value cache, which the task {task} does not "
            "use; set `task` to prefill or decode"
        )
    if "new" in given and task != "generate":
        raise shape.error("`new` counts the tokens of a generation; set `task` to generate")
    if "texts" not in given:
        return {}
    if task not in ("forward", "generate"):
        raise shape.error(f"the task {task} takes no `texts`; set `task` to forward or generate")
    return {given["texts"]: str(shape.source.find(given["texts"]))}


# A check returns the files that the shape names, each with its absolute path.
BY_FAMILY = {"tbe": _tbe, "hf": _hf}
