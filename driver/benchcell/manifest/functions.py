"""Reads a function's signature from the user's file, without running the file."""

from __future__ import annotations

import ast
import functools
import importlib.util
import re
import warnings
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from ..errors import nearest
from .reading import text
from .reading.values import Value

_NOT_TEXT = re.compile(r"(bool|int|float|list|tuple|True|False)\b|[-\d(\[]")
_DYNAMIC = (b"globals(", b"vars(", b"locals(", b"setattr(", b"exec(")


@dataclass(frozen=True)
class Signature:
    """The keywords that a function takes, as far as its source shows."""

    keys: tuple[str, ...] | None = None  # None if it might accept any keyword
    required: tuple[str, ...] = ()
    beside_kwargs: tuple[str, ...] = ()  # the named parameters, if it takes `**kwargs` too
    not_text: tuple[str, ...] = ()  # those whose default or annotation is a number or the like


@dataclass(frozen=True)
class _Definitions:
    """What a file's source shows of the names that it defines."""

    functions: dict[str, ast.FunctionDef]  # those at its top level
    bindings: Counter[str | None]  # how often each name is defined, imported or assigned to
    may_define_more: bool  # when it runs


@functools.lru_cache(maxsize=16)
def _parse(source: bytes) -> _Definitions | None:
    """Parses Python source, or returns None if this interpreter cannot."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None  # the cell's interpreter may be newer, and able to parse it
    bindings = Counter(map(_bound_name, ast.walk(tree)))
    return _Definitions(
        {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)},
        bindings,
        "*" in bindings or "__getattr__" in bindings or any(word in source for word in _DYNAMIC),
    )


def inspect_function(path: Path, name: str, reference: Value) -> Signature:
    """Finds a function in a file and returns its signature.

    This raises only if the function is certainly missing. If the file could define or change it
    at run time, the signature accepts any keyword.
    """
    if not path.is_file():
        raise reference.error(text.missing(path))
    try:
        source = path.read_bytes()
        if (defined := _parse(source)) is None:
            importlib.util.decode_source(source)
    except OSError as error:
        raise reference.error(f"cannot read {text.shown(path)}: {error.strerror}") from None
    except (SyntaxError, UnicodeError):
        raise reference.error(
            f"Python cannot decode {text.shown(path)}; save it as UTF-8"
        ) from None
    if defined is None:
        return Signature()
    if name not in defined.bindings and not defined.may_define_more:
        hint = nearest(name, defined.functions)
        raise reference.error(f"{text.shown(path)} has no function {name!r}; {hint}")
    function = defined.functions.get(name)
    if function is None or function.decorator_list or defined.bindings[name] > 1:
        return Signature()
    return _signature(function.args)


def _signature(arguments: ast.arguments) -> Signature:
    # The defaults of positional parameters belong to the last ones.
    positional = ([None] * len(arguments.args) + arguments.defaults)[len(arguments.defaults) :]
    parameters = [*arguments.args, *arguments.kwonlyargs]
    names, required, not_text = tuple(each.arg for each in parameters), [], []
    for parameter, default in zip(parameters, [*positional, *arguments.kw_defaults]):
        if default is None:
            required.append(parameter.arg)
        hint = parameter.annotation or default
        if hint and _NOT_TEXT.match(written := ast.unparse(hint)) and "str" not in written:
            not_text.append(parameter.arg)
    keys, beside_kwargs = (None, names) if arguments.kwarg else (names, ())
    return Signature(keys, tuple(required), beside_kwargs, tuple(not_text))


def _bound_name(node: ast.AST) -> str | None:
    """The name that this node defines, imports or assigns to, if any."""
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
        return node.name
    if isinstance(node, ast.alias):
        return node.asname or node.name
    return node.id if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) else None
