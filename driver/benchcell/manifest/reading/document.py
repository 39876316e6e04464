"""A parsed file, read as its schema directs, that can name the place of any value."""

from __future__ import annotations

from typing import Any

from jsonschema import Draft7Validator, ValidationError

from ...errors import InputError, nearest
from .scalars import YES_NO, Ambiguous, read_scalar
from .values import Node, Schema, Source, Steps, Value, normalized_key

_JSON_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean"}


def read(source: Source, schema: Schema) -> Value:
    data = _plain(source.root, schema, source, ())
    for error in Draft7Validator(schema).iter_errors(data):
        raise _explain(error, source)
    return Value(data, source)


def _types(schema: Schema) -> list[str]:
    if "anyOf" in schema:
        return [kind for form in schema["anyOf"] for kind in _types(form)]
    kinds = schema.get("type", [])
    return [kinds] if isinstance(kinds, str) else list(kinds)


def _form(schema: Schema, kind: str) -> Schema:
    return next((f for f in schema.get("anyOf", [schema]) if kind in _types(f)), {})


def _plain(node: Node, schema: Schema, source: Source, steps: Steps) -> Any:
    if isinstance(node.value, list):
        items = _form(schema, "array").get("items", {})
        return [_plain(item, items, source, (*steps, i)) for i, item in enumerate(node.value)]
    if isinstance(node.value, str):
        try:
            return _scalar(node.value, node.quoted, schema)
        except Ambiguous as error:
            raise InputError(f"{source.place(steps)}: {error}") from None
    form = _form(schema, "object")
    data: dict[str, Any] = {}
    for written, item in node.value.items():
        key = (
            normalized_key(written)
            if normalized_key(written) in form.get("properties", ())
            else written
        )
        if key in data:
            raise InputError(f"{source.place((*steps, written))}: {key!r} is set twice")
        if form.get("additionalProperties") and isinstance(item.value, str):
            data[key] = item.value  # a variable's value is text, exactly as it was written
        elif "properties" in form and key not in form["properties"]:
            data[key] = None  # validation will name it
        else:
            data[key] = _plain(item, form.get("properties", {}).get(key, {}), source, (*steps, key))
    return data


def _scalar(text: str, quoted: bool, schema: Schema) -> Any:
    kinds = set(_types(schema))
    if not kinds:
        return text if quoted else read_scalar(text)
    text = text.strip()
    if "boolean" in kinds and text.lower() in YES_NO:
        return YES_NO[text.lower()]
    value = read_scalar(text) if kinds & {"integer", "number", "boolean"} else text
    if isinstance(value, float) and "integer" in kinds and value.is_integer():
        return int(value)
    if "enum" in _form(schema, "string") and isinstance(value, str):
        word, words = value.lower().removeprefix("torch."), _form(schema, "string")["enum"]
        return (
            word if word in words or word.replace("_", "-") not in words else word.replace("_", "-")
        )
    return None if not quoted and text.lower() in ("", "~", "null") else value


def _explain(error: ValidationError, source: Source) -> InputError:
    schema: Any = error.schema
    value, steps = error.instance, tuple(error.absolute_path)
    kind = _JSON_TYPES.get(type(value), "integer")
    for inner in error.context or ():  # of the forms allowed, the one that the user meant
        form = schema["anyOf"][inner.relative_schema_path[0]]
        if kind in _types(form) and form.get("enum") != ["all"]:
            return _explain(inner, source)
    if isinstance(value, dict) and "properties" in schema:
        if unknown := [key for key in value if key not in schema["properties"]]:
            hint = nearest(normalized_key(unknown[0]), schema["properties"])
            return InputError(f"{source.place((*steps, unknown[0]))}: unknown key; {hint}")
        key = next(key for key in schema["required"] if key not in value)
        problem = f"{key!r} is missing; it must be {schema['properties'][key]['description']}"
    elif error.validator == "enum":
        problem = f"{value!r} is not known; {nearest(str(value), schema['enum'])}"
    elif value in (None, "", []):
        problem = "it is empty; give it a value, or remove it"
    else:
        found = {"object": "a mapping", "array": "a list"}.get(kind, repr(value)[:60])
        problem = f"it must be {schema['description']}, not {found}"
    return InputError(f"{source.place(steps)}: {problem}")
