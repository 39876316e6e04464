"""Turns a parsed file into plain data that is valid under a JSON Schema.

The schema also decides what type a scalar has: `no` is false where a boolean is expected, and
`1.10` stays text where text is expected.
"""

from __future__ import annotations

import re
from typing import Any

from jsonschema import Draft7Validator, ValidationError

from ...errors import InputError, nearest
from .scalars import YES_NO, Ambiguous, read_scalar
from .text import Notice
from .values import Node, Schema, Source, Steps, Value, normalized_key

_JSON_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean"}
_NULLS = ("", "~", "null")


def read(source: Source, schema: Schema, notice: Notice) -> Value:
    """Converts and validates a source. The first mistake is raised, with its file and line."""
    data = _Converter(source, notice).data(source.root, schema, ())
    for error in Draft7Validator(schema).iter_errors(data):
        raise _explain(error, source)
    return Value(data, source)


def may_be_empty(schema: Schema) -> bool:
    """Whether this is a list or a mapping whose entries may all be commented out."""
    mapping = _form_for(schema, "object")
    is_free_mapping = mapping is schema and "properties" not in mapping
    return is_free_mapping or _form_for(schema, "array").get("minItems") == 0


def _allowed_types(schema: Schema) -> list[str]:
    if "anyOf" in schema:
        return [name for form in schema["anyOf"] for name in _allowed_types(form)]
    names = schema.get("type", [])
    return [names] if isinstance(names, str) else list(names)


def _form_for(schema: Schema, json_type: str) -> Schema:
    """The schema's alternative for values of this type, or an empty schema if it has none."""
    forms = schema.get("anyOf", [schema])
    return next((form for form in forms if json_type in _allowed_types(form)), {})


class _Converter:
    """Turns the nodes of one source into plain data."""

    def __init__(self, source: Source, notice: Notice) -> None:
        self._source, self._notice = source, notice

    def data(self, node: Node, schema: Schema, steps: Steps) -> Any:
        if isinstance(node.value, dict):
            return self._mapping(node.value, _form_for(schema, "object"), steps)
        if isinstance(node.value, list):
            items = _form_for(schema, "array").get("items", {})
            return [self.data(item, items, (*steps, i)) for i, item in enumerate(node.value)]
        if not schema and not node.quoted and not node.value:
            self._notice(f"{self._source.place(steps)}: it has no value, so it is read as null")
        try:
            return _to_scalar(node.value, node.quoted, schema)
        except Ambiguous as error:
            raise InputError(f"{self._source.place(steps)}: {error}") from None

    def _mapping(self, items: dict[str, Node], schema: Schema, steps: Steps) -> dict[str, Any]:
        known = schema.get("properties", {})
        data: dict[str, Any] = {}
        for written, item in items.items():
            key = normalized_key(written) if normalized_key(written) in known else written
            if key in data:
                raise InputError(f"{self._source.place((*steps, written))}: {key!r} is set twice")
            if any(re.search(pattern, key) for pattern in schema.get("patternProperties", ())):
                continue  # it only holds anchors, which the parser has already followed
            if key in known and _is_empty(item) and may_be_empty(known[key]):
                continue
            if schema.get("additionalProperties") and isinstance(item.value, str):
                data[key] = item.value  # an environment variable keeps its exact spelling
            elif known and key not in known:
                data[key] = None  # validation will report the unknown key
            else:
                data[key] = self.data(item, known.get(key, {}), (*steps, key))
        return data


def _is_empty(node: Node) -> bool:
    """Whether a file leaves a value out. An option has no line, and must have a value."""
    is_word = isinstance(node.value, str) and not node.quoted
    return is_word and node.line > 0 and str(node.value).lower() in _NULLS


def _to_scalar(text: str, quoted: bool, schema: Schema) -> Any:
    types = set(_allowed_types(schema))
    if not types:
        return text if quoted else read_scalar(text)
    text = text.strip()
    if "boolean" in types and text.lower() in YES_NO:
        return YES_NO[text.lower()]
    value = read_scalar(text) if types & {"integer", "number", "boolean"} else text
    if isinstance(value, float) and "integer" in types and value.is_integer():
        return int(value)
    choices = _form_for(schema, "string").get("enum")
    if choices and isinstance(value, str):
        return _respelt(value, choices)
    if not quoted and text.lower() in _NULLS:
        return None
    return value


def _respelt(written: str, choices: list[str]) -> str:
    """Accepts `torch.Float16` for `float16`, and `amp_bfloat16` for `amp-bfloat16`."""
    word = written.lower().removeprefix("torch.")
    hyphenated = word.replace("_", "-")
    return hyphenated if word not in choices and hyphenated in choices else word


def _explain(error: ValidationError, source: Source) -> InputError:
    """Rewrites jsonschema's error as one line that gives the place, the problem and the fix."""
    schema: Any = error.schema
    value, steps = error.instance, tuple(error.absolute_path)
    json_type = _JSON_TYPES.get(type(value), "integer")
    # Where several forms are allowed, explain the one that has the value's type. A form that is
    # a single word, as in `threads: all`, would hide the other forms from the user.
    for inner in error.context or ():
        form = schema["anyOf"][inner.relative_schema_path[0]]
        if json_type in _allowed_types(form) and len(form.get("enum", ())) != 1:
            return _explain(inner, source)
    if isinstance(value, dict) and "properties" in schema:
        if unknown := [key for key in value if key not in schema["properties"]]:
            hint = nearest(normalized_key(unknown[0]), schema["properties"])
            return InputError(f"{source.place((*steps, unknown[0]))}: unknown key; {hint}")
        key = next(key for key in schema["required"] if key not in value)
        problem = f"{key!r} is missing; it must be {schema['properties'][key]['description']}"
    elif error.validator == "enum" and "," in str(value):
        problem = f"{value!r} is one word; write a list with brackets, as [{value}]"
    elif error.validator == "enum":
        problem = f"{value!r} is not known; {nearest(str(value), schema['enum'])}"
    elif value in (None, "", []):
        problem = "it is empty; give it a value, or remove it"
    else:
        given = {"object": "a mapping", "array": "a list"}.get(json_type, repr(value)[:60])
        problem = f"it must be {schema['description']}, not {given}"
    return InputError(f"{source.place(steps)}: {problem}")
