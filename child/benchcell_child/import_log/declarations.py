"""Tells whether the user's code has so far only imported modules and declared names.

Any other statement may change what a later import does: it may set a flag, the default dtype or a
library's constant. No summary of a process's state sees all of those, but the source shows them.
"""

from __future__ import annotations

import ast
import math
import sys
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from types import CodeType, FrameType

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_ACTIONS = (ast.Call, ast.AugAssign, ast.With, ast.For, ast.While, ast.Global)


def has_only_declared(files: Collection[str], is_users: Callable[[FrameType], bool]) -> bool:
    """`files` are the user's modules that have started to run. Unreadable code may do anything."""
    frames, frame = [], sys._getframe()
    while frame.f_back:  # the outermost is benchcell's script
        frames += [frame] if is_users(frame) else []
        frame = frame.f_back
    running = {one.f_code.co_filename for one in frames if one.f_code.co_name == "<module>"}
    try:
        return all(_first_action(_scope(one.f_code)) > one.f_lineno for one in frames) and all(
            _first_action(_parse(path)) == math.inf for path in {*files} - running
        )
    except (OSError, SyntaxError, ValueError):
        return False


def _parse(path: str) -> ast.Module:
    return ast.parse(Path(path).read_bytes())


def _scope(code: CodeType) -> ast.AST:
    """Returns the module or the undecorated function that this code was compiled from."""
    module = _parse(code.co_filename)
    if code.co_name == "<module>":
        return module
    functions = (node for node in ast.walk(module) if isinstance(node, ast.FunctionDef))
    (function,) = (
        f for f in functions if (f.name, f.lineno) == (code.co_name, code.co_firstlineno)
    )
    return ast.Module(function.body, [])


def _first_action(scope: ast.AST) -> float:
    return min(_lines_that_act(scope), default=math.inf)


def _lines_that_act(node: ast.AST) -> Iterator[int]:
    """Yields the lines that call, loop, decorate, or write to an object, when this node is run."""
    if isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
        inside: list[ast.AST] = [*node.orelse]
    else:
        inside = [node.args] if isinstance(node, _FUNCTIONS) else [*ast.iter_child_nodes(node)]
    if isinstance(node, _ACTIONS):
        yield node.lineno
    if isinstance(node, (ast.Attribute, ast.Subscript)) and not isinstance(node.ctx, ast.Load):
        yield node.lineno
    yield from (decorator.lineno for decorator in getattr(node, "decorator_list", ()))
    for child in inside:
        yield from _lines_that_act(child)
