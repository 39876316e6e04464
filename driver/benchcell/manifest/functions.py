"""Looks at a function in the user's file without running the file."""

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
    keys: tuple[str, ...] | None = None  # None where any keyword may be accepted
    required: tuple[str, ...] = ()


@functools.lru_cache(maxsize=16)
def _parse(source: bytes) -> ast.Module | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None  # the cell's own interpreter, which may be newer, has the last word


def inspect_function(path: Path, name: str, reference: Value) -> Signature:
    """Raises only for what is certainly a mistake."""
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
    bound = [_bound_name(node) for node in ast.walk(tree)]
    makes_names = "*" in bound or any(
        word in source for word in (b"globals(", b"vars(", b"locals(", b"setattr(", b"exec(")
    )
    if name not in bound and "__getattr__" not in bound and not makes_names:
        hint = nearest(name, [node.name for node in defined])
        raise reference.error(f"{text.shown(path)} has no function {name!r}; {hint}")
    function = next((node for node in defined if node.name == name), None)
    if function is None or function.decorator_list or bound.count(name) > 1:
        return Signature()
    given = function.args
    required = given.args[: max(0, len(given.args) - len(given.defaults))]
    required += [arg for arg, default in zip(given.kwonlyargs, given.kw_defaults) if not default]
    keys = None if given.kwarg else tuple(arg.arg for arg in (*given.args, *given.kwonlyargs))
    return Signature(keys, tuple(arg.arg for arg in required))


def _bound_name(node: ast.AST) -> str | None:
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
        return node.name
    if isinstance(node, ast.alias):
        return node.asname or node.name
    return node.id if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) else None
