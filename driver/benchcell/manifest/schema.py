"""The JSON Schema of a manifest, built from the table of settings."""

from __future__ import annotations

from typing import Any

from benchcell_child.contract.model_catalogue import MODELS

from .kinds import SHARED_SCHEMAS, list_schema, mapping_schema, text_schema
from .reading.document import may_be_empty
from .reading.values import Schema
from .settings import SETTINGS

_SETTINGS = {
    setting.name: {"title": setting.description, **setting.kind.schema} for setting in SETTINGS
}
_MODEL = text_schema(
    "a built-in model, FAMILY:NAME, FILE.py:FUNCTION, py:MODULE:FUNCTION or pytest:PATH",
    examples=list(MODELS),
)
_DESCRIPTION = {"type": ["string", "null"], "description": "free text, which benchcell ignores"}
_EXTENSIONS = {"patternProperties": {"^[xX]-": {"description": "anything, such as YAML anchors"}}}
_BENCHMARK = _EXTENSIONS | mapping_schema(
    "a benchmark such as {model: mlp}",
    {
        "model": _MODEL,
        "name": text_schema("the benchmark's name in results"),
        "description": _DESCRIPTION,
        **_SETTINGS,
    },
    "model",
)

# The two schemas that benchcell reads with. They contain no $ref, so they are easy to walk.
OVERRIDES = mapping_schema("settings", _SETTINGS)
MANIFEST = _EXTENSIONS | mapping_schema(
    "a mapping with the key benchmarks",
    {
        "$schema": text_schema("a schema's address"),
        "description": _DESCRIPTION,
        "benchmarks": list_schema(_BENCHMARK),
        **_SETTINGS,
    },
    "benchmarks",
)


def published() -> Schema:
    """The manifest's schema for editors, with $ref for repeated parts. `make schema` saves it."""
    definitions = {"benchmark": _BENCHMARK, **_SETTINGS, **SHARED_SCHEMAS}

    def shortened(part: Any) -> Any:
        for name, definition in definitions.items():
            if part is definition:
                return {"$ref": f"#/definitions/{name}"}
        if isinstance(part, list):
            return [shortened(item) for item in part]
        return with_references(part) if isinstance(part, dict) else part

    def with_references(schema: Schema) -> Schema:
        return {key: shortened(part) for key, part in schema.items()}

    def definition_of(name: str, schema: Schema) -> Schema:
        written = with_references(schema)
        if name in _SETTINGS and may_be_empty(schema):
            return {"title": written.pop("title"), "anyOf": [written, {"type": "null"}]}
        return written

    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "benchcell manifest",
        **with_references(MANIFEST),
        "definitions": {name: definition_of(name, schema) for name, schema in definitions.items()},
    }
