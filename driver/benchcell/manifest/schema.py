"""The manifest's JSON Schema. `make schema` writes it to manifests/, for editors.

A description finishes the sentence "It must be ...", which is how errors use it.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from benchcell_child.contract import catalogue
from benchcell_child.contract.model_catalogue import MODELS

Schema = dict[str, Any]


def _text(description: str, **more: Any) -> Schema:
    return {"type": "string", "minLength": 1, "description": description, **more}


def _word(words: Iterable[str]) -> Schema:
    return {"type": "string", "enum": list(words), "description": f"one of {', '.join(words)}"}


def _either(*forms: Schema) -> Schema:
    return {"anyOf": list(forms), "description": " or ".join(f["description"] for f in forms)}


def _list(item: Schema, fewest: int = 1) -> Schema:
    """A single value stands for a list of one."""
    many = {"type": "array", "items": item, "minItems": fewest, "description": "a list of them"}
    return _either(*item.get("anyOf", [item]), many)


def _mapping(description: str, properties: Schema, *required: str) -> Schema:
    return {
        "type": "object",
        "description": description,
        "properties": properties,
        "required": list(required),
        "additionalProperties": False,
    }


def _quantity(description: str) -> Schema:
    return {"type": ["string", "number"], "description": description}


_FLAG = {"type": "boolean", "description": "true or false"}
_FREE = {"type": "object", "description": "a mapping"}
_DURATION = _quantity("a duration such as 90s or 5m")
_SHARE = _quantity("a percentage such as 2%")
_ENV = {
    "type": "object",
    "description": "a mapping of variables to their values",
    "additionalProperties": {"type": ["string", "number", "boolean"], "description": "text"},
}
_MODE = _word(catalogue.MODES)
_DTYPE = _word([*catalogue.DTYPES, *catalogue.DTYPE_ALIASES])
_DEVICE = _text("a device such as cpu, cuda or cuda:1", examples=list(catalogue.DEVICES))
_THREADS = _either(
    {"type": "integer", "minimum": 1, "maximum": 4096, "description": "a number from 1 to 4096"},
    {**_word(["all"]), "description": "all"},
)
_DYNAMIC = _word(catalogue.DYNAMIC)
_FUSER_NAME = _text(
    "a fuser's name, dynamo:BACKEND or FILE.py:FUNCTION", examples=list(catalogue.FUSERS)
)
_VARIANT = _mapping(
    "a variant such as {name: frozen, use: inductor, options: {freezing: true}}",
    {
        "name": _text("the variant's name in results"),
        "use": _FUSER_NAME,
        "options": _FREE,
        "compile_mode": _word(catalogue.COMPILE_MODES),
        "fullgraph": _FLAG,
        "quantize": _word(catalogue.SCHEMES),
        "env": _ENV,
        "python": _text("an interpreter"),
    },
    "name",
    "use",
)
_SKIP = _mapping(
    "a rule such as {fuser: te, reason: tracing drops its control flow}",
    {
        "benchmark": _list(_text("a benchmark's name")),
        "shape": {**_FREE, "description": "a mapping such as {batch: 64}"},
        "fuser": _list(_text("a fuser's name")),
        "mode": _list(_MODE),
        "dtype": _list(_DTYPE),
        "device": _list(_DEVICE),
        "threads": _list(_THREADS),
        "dynamic": _list(_DYNAMIC),
        "reason": _text("a few words that say why"),
    },
    "reason",
)
_SHAPES = _either(
    {"type": "array", "minItems": 1, "description": "a list of shapes"},
    {"type": "object", "description": "a mapping of axes"},
    _text("the path of a CSV or JSON file"),
)

SETTINGS: Schema = {
    "shapes": _SHAPES,
    "fusers": _list(_either(_FUSER_NAME, _VARIANT)),
    "modes": _list(_MODE),
    "dtypes": _list(_DTYPE),
    "devices": _list(_DEVICE),
    "threads": _list(_THREADS),
    "dynamic": _list(_DYNAMIC),
    "timeout": _DURATION,
    "memory_limit": _quantity("a size such as 2GB"),
    "precision": _SHARE,
    "budget": _DURATION,
    "threshold": _SHARE,
    "check": _FLAG,
    "tolerance": {"type": "number", "minimum": 0, "description": "a number such as 1e-3"},
    "min_snr_db": {"type": "number", "description": "a number of decibels"},
    "allocator": _word(["steady", "system"]),
    "env": _ENV,
    "pythonpath": _list(_text("a folder"), fewest=0),
    "preload": _list(_text("a module's name", pattern=r"^[^\W\d][\w.]*$"), fewest=0),
    "seed": {
        "type": "integer",
        "minimum": 0,
        "maximum": 2**32 - 1,
        "description": "a whole number from 0 to 4294967295",
    },
    "skip": _list(_SKIP, fewest=0),
    "skip_lists": _list(_text("the path of a skip list of PyTorch's"), fewest=0),
}
_MODEL = _text(
    "a built-in model, FAMILY:NAME, FILE.py:FUNCTION or py:MODULE:FUNCTION", examples=list(MODELS)
)
_BENCHMARK = _mapping(
    "a benchmark such as {model: mlp}",
    {"model": _MODEL, "name": _text("the benchmark's name in results"), **SETTINGS},
    "model",
)
OVERRIDES = _mapping("settings", SETTINGS)
MANIFEST: Schema = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "title": "benchcell manifest",
    **_mapping(
        "a mapping with the key benchmarks",
        {"$schema": _text("a schema's address"), "benchmarks": _list(_BENCHMARK), **SETTINGS},
        "benchmarks",
    ),
}
