"""Converts messages to and from JSON values, and checks each value against its annotation.

The child may depend only on torch, so no validation library can do this. The dataclasses that
are sent must have real types as annotations: their modules use `Optional`, and do not import
`annotations` from `__future__`.
"""

from __future__ import annotations

import dataclasses
from enum import Enum
from typing import Any, Union, get_args, get_origin


class Message:
    """The base of everything that is sent over a pipe. Its class name is its type in JSON."""

    def __init_subclass__(cls) -> None:
        assert cls.__name__ not in _TYPES, f"two messages are called {cls.__name__}"
        _TYPES[cls.__name__] = cls


_TYPES: dict[str, type[Message]] = {}


def message_from_json(data: Any) -> Message:
    """Rebuilds a message. Raises ValueError if `data` is not exactly one of the declared ones."""
    try:
        fields = dict(data)
        message: Message = _convert(_TYPES[fields.pop("type")], fields)
    except (KeyError, TypeError) as error:
        raise ValueError(str(error)) from None
    return message


def _convert(annotation: Any, value: Any) -> Any:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if annotation is Any:
        return value
    if origin is Union:  # only Optional is used
        return None if value is None else _convert(arguments[0], value)
    if origin in (tuple, list):
        return origin(_convert(arguments[0], item) for item in _require(list, value))
    if origin is dict:
        items = _require(dict, value).items()
        return {_convert(arguments[0], key): _convert(arguments[1], item) for key, item in items}
    if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
        types = {field.name: field.type for field in dataclasses.fields(annotation)}
        items = _require(dict, value).items()
        return annotation(**{name: _convert(types[name], item) for name, item in items})
    if issubclass(annotation, Enum):
        return annotation(value)
    if annotation is float and type(value) is int:
        return value
    return _require(annotation, value)


def _require(kind: type, value: Any) -> Any:
    if type(value) is not kind:
        raise TypeError(f"expected {kind.__name__}, not {type(value).__name__}")
    return value
