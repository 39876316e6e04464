"""Reads a function's signature from the user's file, without running the file."""

from __future__ import annotations

import ast
import functools
import warnings
from dataclasses import dataclass
from pathlib import Path

from ..errors import nearest
from .reading import text
from .reading.values import Value


@dataclass(frozen=True)
class Signature:
    """The keywords that a function takes, as far as its source shows."""

    keys: tuple[str, ...] | None = None  # None if it might accept any keyword
    required: tuple[str, ...] = ()


@functools.lru_cache(maxsize=16)
def _parse(source: bytes) -> ast.Module | None:
    """Parses Python source, or returns None if this interpreter cannot."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None  # the cell's interpreter may be newer, and able to parse it


def inspect_function(path: Path, name: str, reference: Value) -> Signature:
    """Finds a function in a file and returns its signature.

    This raises only if the function is certainly missing. If the file could define or change it
    at run time, the signature accepts any keyword.
    """
    if not path.is_file():
        raise reference.error(text.missing(path))
    try:
        source = path.read_bytes()
    except OSError as error:
        raise reference.error(f"cannot read {text.shown(path)}: {error.strerror}") from None
    tree = _parse(source)
    if tree is None:
        return Signature()
    defined = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    bound_names = [_bound_name(node) for node in ast.walk(tree)]
    defines_names_at_run_time = "*" in bound_names or any(
        word in source for word in (b"globals(", b"vars(", b"locals(", b"setattr(", b"exec(")
    )
    if (
        name not in bound_names
        and "__getattr__" not in bound_names
        and not defines_names_at_run_time
    ):
        hint = nearest(name, [node.name for node in defined])
        raise reference.error(f"{text.shown(path)} has no function {name!r}; {hint}")
    function = next((node for node in defined if node.name == name), None)
    if function is None or function.decorator_list or bound_names.count(name) > 1:
        return Signature()
    return _signature(function.args)


def _signature(arguments: ast.arguments) -> Signature:
    positional = [argument.arg for argument in arguments.args]
    keyword_only = [argument.arg for argument in arguments.kwonlyargs]
    # The defaults of positional parameters belong to the last ones.
    without_default = max(0, len(positional) - len(arguments.defaults))
    required = positional[:without_default]
    for name, default in zip(keyword_only, arguments.kw_defaults):
        if default is None:
            required.append(name)
    if arguments.kwarg:
        return Signature(None, tuple(required))
    return Signature((*positional, *keyword_only), tuple(required))


def _bound_name(node: ast.AST) -> str | None:
    """The name that this node defines, imports or assigns to, if any."""
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
        return node.name
    if isinstance(node, ast.alias):
        return node.asname or node.name
    return node.id if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) else None
