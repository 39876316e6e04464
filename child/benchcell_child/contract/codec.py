"""Converts messages to and from JSON values, and checks each value against its annotation.

The child may depend only on torch, so no validation library can do this. The dataclasses that
are sent must have real types as annotations: their modules use `Optional`, and do not import
`annotations` from `__future__`.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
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
        kind: Any = _TYPES[fields.pop("type")]
        message: Message = _converter(kind)(fields)
    except (KeyError, TypeError) as error:
        raise ValueError(str(error)) from None
    return message


@functools.cache
def _converter(annotation: Any) -> Callable[[Any], Any]:
    """Returns the function that checks a JSON value and converts it to this type.

    The annotation is read only once, because thousands of messages a second are converted.
    """
    origin, arguments = get_origin(annotation), get_args(annotation)
    if annotation is Any:
        return lambda value: value
    if origin is Union:  # only Optional is used
        convert = _converter(arguments[0])
        return lambda value: None if value is None else convert(value)
    if origin in (tuple, list):
        convert = _converter(arguments[0])
        return lambda value: origin(map(convert, _require(list, value)))
    if origin is dict:
        key_of, convert = map(_converter, arguments)
        return lambda value: {key_of(k): convert(v) for k, v in _require(dict, value).items()}
    if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
        types: dict[str, Any] = {field.name: field.type for field in dataclasses.fields(annotation)}
        fields = {name: _converter(kind) for name, kind in types.items()}
        return lambda value: annotation(
            **{name: fields[name](item) for name, item in _require(dict, value).items()}
        )
    if issubclass(annotation, Enum):
        return lambda value: annotation(value)
    if annotation is float:
        return lambda value: value if type(value) is int else _require(float, value)
    return functools.partial(_require, annotation)


def _require(kind: type, value: Any) -> Any:
    if type(value) is not kind:
        raise TypeError(f"expected {kind.__name__}, not {type(value).__name__}")
    return value
